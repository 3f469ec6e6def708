"""Where upstream's TF2 models keep the parts that several detectors share.

Many edges are positions in a list of Keras layers, which also held layers without weights: an
activation after each batch norm, and padding or dropout where the config asked for it.
"""

from collections.abc import Iterator, Sequence

import tensorflow as tf

from object_detection._src.models.heads import SeparateHeads, SharedHeads
from object_detection._src.models.necks import FeaturePyramid
from object_detection._src.weights.layout import Part, StoredLayer
from slim.backbone import Backbone
from slim.branches import Branches
from slim.layers import Block
from slim.resnet import ResidualUnit
from slim.weights import layers_of, weighted_layers

BOXES, CLASSES = "box_encodings", "class_predictions_with_background"
BLOCK_LENGTH = 3  # Convolution, batch norm, activation.


def in_keras_order(module: tf.Module) -> list[tf.Module]:
    """Keras numbers layers by their distance from the output, which interleaves two branches."""
    layers: list[tf.Module] = weighted_layers(module)
    for unit in layers_of(module, ResidualUnit):
        if unit.shortcut is not None and unit.shortcut.norm is not None:
            index = layers.index(unit.shortcut.norm)
            layers[index], layers[index + 1] = layers[index + 1], layers[index]
    for mixed in layers_of(module, Branches):
        if "InceptionResnet" in mixed.scope:  # Of networks with branches, the only one in Keras.
            own = _by_depth(mixed)
            start = min(map(layers.index, own))
            layers[start : start + len(own)] = own
    return layers


def _by_depth(mixed: Branches) -> list[tf.Module]:
    rows = [weighted_layers(layers) for layers in mixed.rows]
    return [row[-n] for n in range(max(map(len, rows)), 0, -1) for row in rows if len(row) >= n]


def numbered(module: tf.Module, part: Part, path: str, first: int = 0) -> Iterator[StoredLayer]:
    for index, layer in enumerate(in_keras_order(module), start=first):
        yield StoredLayer(layer, part, [f"{path}/layer_with_weights-{index}"], layer.scope)


def backbone_layers(backbone: Backbone, *sections: tuple[tf.Module, str]) -> Iterator[StoredLayer]:
    """Lays out a backbone's sections, each at its path, and as one network for ImageNet's sake."""
    edge = backbone.key_prefix
    own = [(path, *item) for module, path in sections for item in enumerate(in_keras_order(module))]
    for overall, (path, index, layer) in enumerate(own):
        yield StoredLayer(
            layer,
            Part.BACKBONE,
            [f"{path}/{edge}layer_with_weights-{index}"],
            layer.scope,
            f"feature_extractor/{edge}layer_with_weights-{overall}",
            # ImageNet's Inception-ResNet is one network, where this is the third such scope.
            tf1_imagenet_scope=layer.scope.replace("/Repeat/block8_", "/Repeat_2/block8_"),
        )


def listed(
    blocks: Sequence[Block], part: Part, path: str, first: int = 0, tf1_parent: str | None = None
) -> Iterator[StoredLayer]:
    """Lays blocks out as one list. Their TF1 scope is their own, unless its parent is given."""
    index = first
    for block in blocks:
        conv = block.conv
        if part is Part.NECK and conv.explicit_padding and conv.size > 1:
            index += 1
        scope = f"{tf1_parent}/{conv.scope.rpartition('/')[2]}" if tf1_parent else conv.scope
        yield StoredLayer(conv, part, [f"{path}/{index}"], scope)
        if block.norm:
            yield StoredLayer(block.norm, part, [f"{path}/{index + 1}"], f"{scope}/BatchNorm")
        index += BLOCK_LENGTH


def pyramid(neck: FeaturePyramid, prefix: str) -> Iterator[StoredLayer]:
    generator = f"{prefix}fpn_features_generator"
    top, *lower = reversed(neck.projections)
    yield StoredLayer(top, Part.NECK, [f"{generator}/top_layers/0"], top.scope)
    for index, (conv, block) in enumerate(zip(lower, reversed(neck.smoothing), strict=True)):
        yield StoredLayer(conv, Part.NECK, [f"{generator}/residual_blocks/{index}/0"], conv.scope)
        yield from listed([block], Part.NECK, f"{generator}/conv_layers/{index}")
    for index, block in enumerate(neck.coarse):
        yield from listed([block], Part.NECK, f"{prefix}coarse_feature_layers/{index}")


def separate_heads(
    heads: SeparateHeads, owner: str, scopes: Sequence[str]
) -> Iterator[StoredLayer]:
    """`scopes` holds each feature map's TF1 scope."""
    root = f"{owner}/_prediction_heads"
    for index, (hidden, scope) in enumerate(zip(heads.hidden, scopes, strict=True)):
        yield from listed(hidden, Part.HEADS, f"{owner}/_shared_nets/{index}", 0, scope)
        for output, path, first in (
            (heads.box_outputs[index], f"{root}/{BOXES}/{index}/_box_encoder_layers", 0),
            (
                heads.class_outputs[index],
                f"{root}/{CLASSES}/{index}/_class_predictor_layers",
                int(heads.options.has_dropout),
            ),
        ):
            yield from listed(output.before, Part.HEADS, path, first, scope)
            position = first + BLOCK_LENGTH * len(output.before)
            name = output.conv.scope.rpartition("/")[2]
            yield StoredLayer(output.conv, Part.HEADS, [f"{path}/{position}"], f"{scope}/{name}")


def shared_heads(heads: SharedHeads) -> Iterator[StoredLayer]:
    for tower, head in zip(heads.towers, (BOXES, CLASSES), strict=False):
        name = tower.scope.rpartition("/")[2]
        levels = [
            f"_box_predictor/_base_tower_layers_for_heads/{head}/{level}"
            for level in range(len(tower.levels))
        ]
        for index, conv in enumerate(tower.convs):
            norms = [blocks[index].norm for blocks in tower.levels]
            position = index * (BLOCK_LENGTH if norms[0] else BLOCK_LENGTH - 1)
            paths = [f"_box_predictor/_head_scope_conv_layers/{name}/{index}"]
            paths += [f"{level}/{position}" for level in levels]
            yield StoredLayer(conv, Part.HEADS, paths, conv.scope)
            for level, norm in zip(levels, norms, strict=True):
                if norm:
                    yield StoredLayer(norm, Part.HEADS, [f"{level}/{position + 1}"], norm.scope)
    path = "_box_predictor/_box_prediction_head/_box_encoder_layers/0"
    yield StoredLayer(heads.box_output, Part.HEADS, [path], f"{heads.SCOPE}/BoxPredictor")
    position = int(heads.options.has_dropout)
    path = f"_box_predictor/_prediction_heads/{CLASSES}/_class_predictor_layers/{position}"
    yield StoredLayer(heads.class_output, Part.HEADS, [path], f"{heads.SCOPE}/ClassPredictor")
