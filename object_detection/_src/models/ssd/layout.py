"""Where upstream keeps an SSD's weights, in both generations. We write the TF2 layout."""

from collections.abc import Iterator
from dataclasses import replace

from object_detection._src.models.bifpn import BiFpn
from object_detection._src.models.heads import SeparateHeads, SharedHeads
from object_detection._src.models.keras_layouts import (
    backbone_layers,
    in_keras_order,
    listed,
    pyramid,
    separate_heads,
    shared_heads,
)
from object_detection._src.models.necks import FeaturePyramid, PoolingPyramid, SsdNeck
from object_detection._src.models.ssd.model import Ssd
from object_detection._src.weights.layout import Layout, Part, StoredLayer
from slim.mobilenet import MobileNetV1

_BACKBONE = "classification_backbone"


def ssd_layout(model: Ssd) -> Layout:
    backbone, neck, heads = model.backbone, model.neck, model.heads
    layout = list(backbone_layers(backbone, (backbone, f"_feature_extractor/{_BACKBONE}")))
    if isinstance(neck, SsdNeck):
        private = "_" if isinstance(backbone, MobileNetV1) else ""
        path = f"_feature_extractor/{private}feature_map_generator/convolutions"
        for index, blocks in enumerate(neck.extras, start=len(neck.levels)):
            layout += listed(blocks, Part.NECK, f"{path}/{index}")
    elif isinstance(neck, PoolingPyramid) and neck.base:
        layout += listed([neck.base], Part.NECK, "_feature_extractor/base")
    elif isinstance(neck, FeaturePyramid):
        layout += pyramid(neck, "_feature_extractor/_")
    elif isinstance(neck, BiFpn):
        # The part of the classifier that is in use has a second name, which its keys spell.
        for index, stored in enumerate(layout[: len(in_keras_order(backbone.stages))]):
            paths = [stored.paths[0].replace(_BACKBONE, "_efficientnet"), *stored.paths]
            layout[index] = replace(stored, paths=paths)
        layout += _bifpn(neck)
    if isinstance(heads, SeparateHeads):
        scopes = [f"BoxPredictor_{index}" for index in range(len(neck.channels))]
        layout += separate_heads(heads, "_box_predictor", scopes)
    elif isinstance(heads, SharedHeads):
        layout += shared_heads(heads)
    return layout


def _bifpn(neck: BiFpn) -> Iterator[StoredLayer]:
    root = "_feature_extractor/_bifpn_stage"
    for index, node in enumerate(neck.nodes):
        for place, block in enumerate(node.projections):
            if block is not None:
                yield from listed([block], Part.NECK, f"{root}/node_input_blocks/{index}/{place}/1")
        if node.mix is not None and node.smoothing is not None:
            yield StoredLayer(
                node.mix, Part.NECK, [f"{root}/node_combine_op/{index}"], node.mix.scope
            )
            path = f"{root}/node_post_combine_block/{index}"
            yield from listed([node.smoothing], Part.NECK, path, first=1)
