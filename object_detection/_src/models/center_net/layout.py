"""Maps a CenterNet's layers to their keys in upstream's TF2 checkpoints. TF1 has no CenterNet."""

from collections.abc import Iterator

from object_detection._src.models.center_net import hourglass
from object_detection._src.models.center_net.model import CenterNet
from object_detection._src.models.parts.keras_layouts import backbone_layers, numbered
from object_detection._src.weights.layout import ESCAPED_SLASH, Layout, Part, StoredLayer
from slim.layers import Block
from slim.weights import layers_of

# For each block of a residual unit: the suffix of its scope, and the suffix of its checkpoint path.
_UNIT_SUFFIXES = {"/conv1": "/conv_block", "/conv2": "", "/shortcut": "/skip"}


def center_net_layout(model: CenterNet) -> Layout:
    """Returns each layer of the backbone, neck and heads, paired with its checkpoint keys."""
    backbone = model.backbone
    neck = model.neck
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
    """Yields each layer of an hourglass network, including its stem, with its checkpoint path.

    The model runs the hourglasses as its neck, but their layers are marked as `Part.BACKBONE` here.
    The reason is that the pretrained backbone weights, which are the published ExtremeNet
    checkpoint, include these layers.
    """
    for block in blocks:
        path = block.conv.scope.removeprefix(hourglass.SCOPE)
        for scope_suffix, path_suffix in _UNIT_SUFFIXES.items():
            if path.endswith(scope_suffix):
                path = path.removesuffix(scope_suffix) + path_suffix
        for layer, edge in ((block.conv, "conv"), (block.norm, "norm")):
            assert layer is not None
            detector_path = f"_feature_extractor/_network{path}/{edge}"
            backbone_only_path = f"feature_extractor{path}/{edge}"
            yield StoredLayer(
                layer, Part.BACKBONE, [detector_path], layer.scope, backbone_only_path
            )
