"""Where upstream keeps an SSD's weights, in both generations. We write the TF2 layout.

Many TF2 edges are positions in a list of Keras layers, which also held layers without weights:
an activation after each batch norm, and padding or dropout where the config asked for it.
"""

from collections.abc import Iterator, Sequence

from object_detection.checkpoints.layout import Layout, Part, StoredLayer
from object_detection.models.necks import FeaturePyramid, SsdNeck
from object_detection.models.ssd.heads import SeparateHeads, SharedHeads
from object_detection.models.ssd.model import Ssd
from slim.layers import Block, layers_of
from slim.mobilenet import MobileNetV1

BACKBONE_PATH = "_feature_extractor/classification_backbone"
_BOXES, _CLASSES = "box_encodings", "class_predictions_with_background"
_BLOCK_LENGTH = 3  # Convolution, batch norm, activation.


def ssd_layout(model: Ssd) -> Layout:
    layout = list(_backbone(model))
    if isinstance(model.neck, SsdNeck):
        private = "_" if isinstance(model.backbone, MobileNetV1) else ""
        layout += _ssd_neck(model.neck, f"_feature_extractor/{private}feature_map_generator")
    elif isinstance(model.neck, FeaturePyramid):
        layout += _pyramid(model.neck)
    if isinstance(model.heads, SeparateHeads):
        layout += _separate_heads(model.heads)
    elif isinstance(model.heads, SharedHeads):
        layout += _shared_heads(model.heads)
    return layout


def _backbone(model: Ssd) -> Iterator[StoredLayer]:
    blocks = layers_of(model.backbone, Block)
    layers = [layer for block in blocks for layer in (block.conv, block.norm) if layer]
    for index, layer in enumerate(layers):
        path = f"{BACKBONE_PATH}/layer_with_weights-{index}"
        yield StoredLayer(layer, Part.BACKBONE, [path], layer.scope)


def _listed(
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
        index += _BLOCK_LENGTH


def _ssd_neck(neck: SsdNeck, path: str) -> Iterator[StoredLayer]:
    for index, blocks in enumerate(neck.extras, start=len(neck.levels)):
        yield from _listed(blocks, Part.NECK, f"{path}/convolutions/{index}")


def _pyramid(neck: FeaturePyramid) -> Iterator[StoredLayer]:
    generator = "_feature_extractor/_fpn_features_generator"
    top, *lower = reversed(neck.projections)
    yield StoredLayer(top, Part.NECK, [f"{generator}/top_layers/0"], top.scope)
    for index, (conv, block) in enumerate(zip(lower, reversed(neck.smoothing), strict=True)):
        yield StoredLayer(conv, Part.NECK, [f"{generator}/residual_blocks/{index}/0"], conv.scope)
        yield from _listed([block], Part.NECK, f"{generator}/conv_layers/{index}")
    for index, block in enumerate(neck.coarse):
        yield from _listed([block], Part.NECK, f"_feature_extractor/_coarse_feature_layers/{index}")


def _separate_heads(heads: SeparateHeads) -> Iterator[StoredLayer]:
    root = "_box_predictor/_prediction_heads"
    for index, hidden in enumerate(heads.hidden):
        scope = f"BoxPredictor_{index}"
        yield from _listed(hidden, Part.HEADS, f"_box_predictor/_shared_nets/{index}", 0, scope)
        for output, path, first in (
            (heads.box_outputs[index], f"{root}/{_BOXES}/{index}/_box_encoder_layers", 0),
            (
                heads.class_outputs[index],
                f"{root}/{_CLASSES}/{index}/_class_predictor_layers",
                int(heads.options.has_dropout),
            ),
        ):
            yield from _listed(output.before, Part.HEADS, path, first, scope)
            position = first + _BLOCK_LENGTH * len(output.before)
            name = output.conv.scope.rpartition("/")[2]
            yield StoredLayer(output.conv, Part.HEADS, [f"{path}/{position}"], f"{scope}/{name}")


def _shared_heads(heads: SharedHeads) -> Iterator[StoredLayer]:
    for tower, head in zip(heads.towers, (_BOXES, _CLASSES), strict=False):
        name = tower.scope.rpartition("/")[2]
        levels = [
            f"_box_predictor/_base_tower_layers_for_heads/{head}/{level}"
            for level in range(len(tower.levels))
        ]
        for index, conv in enumerate(tower.convs):
            norms = [blocks[index].norm for blocks in tower.levels]
            position = index * (_BLOCK_LENGTH if norms[0] else _BLOCK_LENGTH - 1)
            paths = [f"_box_predictor/_head_scope_conv_layers/{name}/{index}"]
            paths += [f"{level}/{position}" for level in levels]
            yield StoredLayer(conv, Part.HEADS, paths, conv.scope)
            for level, norm in zip(levels, norms, strict=True):
                if norm:
                    yield StoredLayer(norm, Part.HEADS, [f"{level}/{position + 1}"], norm.scope)
    path = "_box_predictor/_box_prediction_head/_box_encoder_layers/0"
    yield StoredLayer(heads.box_output, Part.HEADS, [path], f"{heads.SCOPE}/BoxPredictor")
    position = int(heads.options.has_dropout)
    path = f"_box_predictor/_prediction_heads/{_CLASSES}/_class_predictor_layers/{position}"
    yield StoredLayer(heads.class_output, Part.HEADS, [path], f"{heads.SCOPE}/ClassPredictor")
