"""Maps an SSD's layers to their names in upstream's TF1 and TF2 checkpoints.

Checkpoints are always written with the TF2 names.
"""

from collections.abc import Iterator
from dataclasses import replace

from object_detection._src.models.parts.bifpn import BiFpn
from object_detection._src.models.parts.heads import SeparateHeads, SharedHeads
from object_detection._src.models.parts.keras_layouts import (
    backbone_layers,
    in_keras_order,
    listed,
    pyramid,
    separate_heads,
    shared_heads,
)
from object_detection._src.models.parts.necks import FeaturePyramid, PoolingPyramid, SsdNeck
from object_detection._src.models.ssd.model import Ssd
from object_detection._src.weights.layout import Layout, Part, StoredLayer
from slim.mobilenet import MobileNetV1

_BACKBONE = "classification_backbone"


def ssd_layout(model: Ssd) -> Layout:
    """Returns each layer of the backbone, neck and heads, paired with its checkpoint keys."""
    backbone = model.backbone
    neck = model.neck
    heads = model.heads
    layout = list(backbone_layers(backbone, (backbone, f"_feature_extractor/{_BACKBONE}")))
    if isinstance(neck, SsdNeck):
        if isinstance(backbone, MobileNetV1):
            path = "_feature_extractor/_feature_map_generator/convolutions"
        else:
            path = "_feature_extractor/feature_map_generator/convolutions"
        for index, blocks in enumerate(neck.extras, start=len(neck.levels)):
            layout += listed(blocks, Part.NECK, f"{path}/{index}")
    elif isinstance(neck, PoolingPyramid) and neck.base:
        layout += listed([neck.base], Part.NECK, "_feature_extractor/base")
    elif isinstance(neck, FeaturePyramid):
        layout += pyramid(neck, "_feature_extractor/_")
    elif isinstance(neck, BiFpn):
        # Upstream also reaches the backbone layers that the detector uses through `_efficientnet`,
        # and its checkpoint keys use that path.
        num_used_layers = len(in_keras_order(backbone.stages))
        for index, stored in enumerate(layout[:num_used_layers]):
            paths = [stored.paths[0].replace(_BACKBONE, "_efficientnet"), *stored.paths]
            layout[index] = replace(stored, paths=paths)
        layout += _bifpn_layers(neck)
    if isinstance(heads, SeparateHeads):
        scopes = [f"BoxPredictor_{index}" for index in range(len(neck.channels))]
        layout += separate_heads(heads, "_box_predictor", scopes)
    elif isinstance(heads, SharedHeads):
        layout += shared_heads(heads)
    return layout


def _bifpn_layers(neck: BiFpn) -> Iterator[StoredLayer]:
    """Yields a BiFPN's layers with their checkpoint paths."""
    root = "_feature_extractor/_bifpn_stage"
    for index, node in enumerate(neck.nodes):
        for input_index, block in enumerate(node.projections):
            if block is not None:
                path = f"{root}/node_input_blocks/{index}/{input_index}/1"
                yield from listed([block], Part.NECK, path)
        if node.mix is not None and node.smoothing is not None:
            yield StoredLayer(
                node.mix, Part.NECK, [f"{root}/node_combine_op/{index}"], node.mix.scope
            )
            path = f"{root}/node_post_combine_block/{index}"
            yield from listed([node.smoothing], Part.NECK, path, first=1)
