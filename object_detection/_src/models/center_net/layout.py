"""Where upstream keeps a CenterNet's weights. It exists in TF2 only."""

from collections.abc import Iterator

from object_detection._src.models.center_net import hourglass
from object_detection._src.models.center_net.model import CenterNet
from object_detection._src.models.keras_layouts import backbone_layers, numbered
from object_detection._src.weights.layout import ESCAPED_SLASH, Layout, Part, StoredLayer
from slim.layers import Block
from slim.weights import layers_of

# The edges to a residual unit's layers, by the ends of their scopes.
_UNIT_EDGES = {"/conv1": "/conv_block", "/conv2": "", "/shortcut": "/skip"}


def center_net_layout(model: CenterNet) -> Layout:
    backbone, neck = model.backbone, model.neck
    if isinstance(neck, hourglass.StackedHourglasses):
        layout = list(_hourglass_layers(layers_of([backbone, neck], Block)))
    else:
        layout = list(backbone_layers(backbone, (backbone, "_feature_extractor/_base_model")))
        layout += numbered(neck, Part.NECK, "_feature_extractor/_feature_extractor_model", first=1)
    for name, stacks in model.heads.items():
        for number, head in enumerate(stacks):
            path = f"_prediction_head_dict/{name.replace('/', ESCAPED_SLASH)}/{number}"
            layout += numbered(head, Part.HEADS, path)
    return layout


def _hourglass_layers(blocks: list[Block]) -> Iterator[StoredLayer]:
    """All of it is the backbone, as ExtremeNet's published checkpoint holds it."""
    for block in blocks:
        path = block.conv.scope.removeprefix(hourglass.SCOPE)
        for end, edge in _UNIT_EDGES.items():
            path = path.removesuffix(end) + edge * path.endswith(end)
        for layer, edge in ((block.conv, "conv"), (block.norm, "norm")):
            assert layer is not None
            own, alone = (
                f"{root}{path}/{edge}"
                for root in ("_feature_extractor/_network", "feature_extractor")
            )
            yield StoredLayer(layer, Part.BACKBONE, [own], layer.scope, alone)
