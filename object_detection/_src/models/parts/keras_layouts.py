"""Maps the layers of common backbones, necks and heads to paths in upstream's TF2 checkpoints.

Such a path often contains the layer's index in one of upstream's Python lists of Keras layers.
Those lists also hold layers without weights: an activation after each batch norm, and padding or
dropout layers if the config asks for them. This module skips the indices of those layers.
"""

from collections.abc import Iterator, Sequence

import tensorflow as tf

from object_detection._src.models.parts.heads import SeparateHeads, SharedHeads
from object_detection._src.models.parts.necks import FeaturePyramid
from object_detection._src.weights.layout import Part, StoredLayer
from slim.backbone import Backbone
from slim.branches import Branches
from slim.layers import Block
from slim.resnet import ResidualUnit
from slim.weights import layers_of, weighted_layers

BOXES = "box_encodings"
CLASSES = "class_predictions_with_background"
BLOCK_LENGTH = 3  # The Keras layers in a block: convolution, batch norm and activation.


def in_keras_order(module: tf.Module) -> list[tf.Module]:
    """Returns a module's layers that have weights, in the order in which Keras numbers them.

    Keras sorts layers by their distance from the output, which interleaves parallel branches.
    """
    layers: list[tf.Module] = weighted_layers(module)
    for unit in layers_of(module, ResidualUnit):
        if unit.shortcut is not None and unit.shortcut.norm is not None:
            index = layers.index(unit.shortcut.norm)
            layers[index], layers[index + 1] = layers[index + 1], layers[index]
    for mixed in layers_of(module, Branches):
        # Inception-ResNet is the only network with branches that upstream has in Keras.
        if "InceptionResnet" in mixed.scope:
            interleaved = _interleave_branches(mixed)
            start = min(map(layers.index, interleaved))
            layers[start : start + len(interleaved)] = interleaved
    return layers


def _interleave_branches(mixed: Branches) -> list[tf.Module]:
    """Returns the layers with weights in an Inception block's branches, in Keras's order.

    Keras sorts layers by their distance from the block's output, with the farthest first.
    """
    branches = [weighted_layers(layers) for layers in mixed.rows]
    longest = max(map(len, branches))
    interleaved = []
    for distance in range(longest, 0, -1):
        for branch in branches:
            if len(branch) >= distance:
                interleaved.append(branch[-distance])
    return interleaved


def numbered(module: tf.Module, part: Part, path: str, first: int = 0) -> Iterator[StoredLayer]:
    """Yields each layer of `module` that has weights, with its path in a Keras checkpoint.

    The checkpoint path is `<path>/layer_with_weights-<n>`, where n counts up from `first`. `part`
    says whether the layers belong to the backbone, the neck or the heads.
    """
    for index, layer in enumerate(in_keras_order(module), start=first):
        yield StoredLayer(layer, part, [f"{path}/layer_with_weights-{index}"], layer.scope)


def backbone_layers(backbone: Backbone, *sections: tuple[tf.Module, str]) -> Iterator[StoredLayer]:
    """Yields each layer of a backbone, with its paths in detector and ImageNet checkpoints.

    Both paths end in `layer_with_weights-<n>`. A detector's checkpoint may split the backbone into
    sections, and counts n from 0 in each section. An ImageNet classifier's checkpoint counts n
    through the whole backbone.

    Args:
        backbone: The backbone, whose `key_prefix` is part of every path.
        *sections: For each section in order, a pair: the module that holds the section's layers,
            and the section's path in a detector's checkpoint.
    """
    key_prefix = backbone.key_prefix
    entries = []
    for module, path in sections:
        for index, layer in enumerate(in_keras_order(module)):
            entries.append((path, index, layer))
    for overall_index, (path, index, layer) in enumerate(entries):
        yield StoredLayer(
            layer,
            Part.BACKBONE,
            [f"{path}/{key_prefix}layer_with_weights-{index}"],
            layer.scope,
            f"feature_extractor/{key_prefix}layer_with_weights-{overall_index}",
            # ImageNet's Inception-ResNet is one network, whose third `Repeat` scope has block8.
            tf1_imagenet_scope=layer.scope.replace("/Repeat/block8_", "/Repeat_2/block8_"),
        )


def listed(
    blocks: Sequence[Block], part: Part, path: str, first: int = 0, tf1_parent: str | None = None
) -> Iterator[StoredLayer]:
    """Yields each convolution and batch norm of `blocks`, paired with its checkpoint path.

    The original Object Detection API stores a sequence of blocks as one flat list of Keras layers:
    convolution, batch norm, activation, next convolution, and so on. In its TF2 checkpoints, a
    layer's path is therefore `<path>/<index>`, with the layer's index in that list.

    Args:
        blocks: The blocks in order, each a convolution with an optional batch norm.
        part: Whether the blocks belong to the backbone, the neck or the heads.
        path: The path of the list of Keras layers in a TF2 checkpoint.
        first: The number of Keras layers that come before the first block in that list.
        tf1_parent: If given, a convolution's name in a TF1 checkpoint is `<tf1_parent>/<name>`,
            where `<name>` is the last component of its `scope`. By default, it is the whole
            `scope`.
    """
    index = first
    for block in blocks:
        conv = block.conv
        if part is Part.NECK and conv.explicit_padding and conv.size > 1:
            index += 1  # Upstream's list has a padding layer here.
        scope = conv.scope
        if tf1_parent:
            name = conv.scope.rpartition("/")[2]
            scope = f"{tf1_parent}/{name}"
        yield StoredLayer(conv, part, [f"{path}/{index}"], scope)
        if block.norm:
            yield StoredLayer(block.norm, part, [f"{path}/{index + 1}"], f"{scope}/BatchNorm")
        index += BLOCK_LENGTH


def pyramid(neck: FeaturePyramid, prefix: str) -> Iterator[StoredLayer]:
    """Yields an FPN's layers with their checkpoint paths, which all start with `prefix`."""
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
    """Yields the layers of SSD-style heads with their checkpoint paths.

    Args:
        heads: The heads, which have separate weights for each feature map.
        owner: The box predictor's path in a TF2 checkpoint.
        scopes: The TF1 scope of each feature map's heads.
    """
    root = f"{owner}/_prediction_heads"
    for index, (hidden, scope) in enumerate(zip(heads.hidden, scopes, strict=True)):
        yield from listed(hidden, Part.HEADS, f"{owner}/_shared_nets/{index}", 0, scope)
        box_path = f"{root}/{BOXES}/{index}/_box_encoder_layers"
        class_path = f"{root}/{CLASSES}/{index}/_class_predictor_layers"
        dropout_layers = int(heads.options.has_dropout)
        for output, path, first in (
            (heads.box_outputs[index], box_path, 0),
            (heads.class_outputs[index], class_path, dropout_layers),
        ):
            yield from listed(output.before, Part.HEADS, path, first, scope)
            position = first + BLOCK_LENGTH * len(output.before)
            name = output.conv.scope.rpartition("/")[2]
            yield StoredLayer(output.conv, Part.HEADS, [f"{path}/{position}"], f"{scope}/{name}")


def shared_heads(heads: SharedHeads) -> Iterator[StoredLayer]:
    """Yields the layers of RetinaNet-style heads with their checkpoint paths.

    The layer that outputs the class logits comes last.
    """
    for tower, head in zip(heads.towers, (BOXES, CLASSES), strict=False):
        name = tower.scope.rpartition("/")[2]
        level_paths = [
            f"_box_predictor/_base_tower_layers_for_heads/{head}/{level}"
            for level in range(len(tower.levels))
        ]
        for index, conv in enumerate(tower.convs):
            norms = [blocks[index].norm for blocks in tower.levels]
            block_length = BLOCK_LENGTH
            if not norms[0]:
                block_length -= 1
            position = index * block_length
            paths = [f"_box_predictor/_head_scope_conv_layers/{name}/{index}"]
            paths += [f"{level_path}/{position}" for level_path in level_paths]
            yield StoredLayer(conv, Part.HEADS, paths, conv.scope)
            for level_path, norm in zip(level_paths, norms, strict=True):
                if norm:
                    norm_path = f"{level_path}/{position + 1}"
                    yield StoredLayer(norm, Part.HEADS, [norm_path], norm.scope)
    path = "_box_predictor/_box_prediction_head/_box_encoder_layers/0"
    yield StoredLayer(heads.box_output, Part.HEADS, [path], f"{heads.SCOPE}/BoxPredictor")
    dropout_layers = int(heads.options.has_dropout)
    path = f"_box_predictor/_prediction_heads/{CLASSES}/_class_predictor_layers/{dropout_layers}"
    yield StoredLayer(heads.class_output, Part.HEADS, [path], f"{heads.SCOPE}/ClassPredictor")
