"""Where upstream keeps a CenterNet's weights. It exists in TF2 only."""

from object_detection._src.models.center_net.model import HEADS, CenterNet
from object_detection._src.models.keras_layouts import backbone_layers, numbered
from object_detection._src.weights.layout import ESCAPED_SLASH, Layout, Part


def center_net_layout(model: CenterNet) -> Layout:
    layout = list(
        backbone_layers(model.backbone, (model.backbone, "_feature_extractor/_base_model"))
    )
    layout += numbered(
        model.neck, Part.NECK, "_feature_extractor/_feature_extractor_model", first=1
    )
    for name, head in zip(HEADS, model.heads, strict=True):
        path = f"_prediction_head_dict/{name.replace('/', ESCAPED_SLASH)}/0"
        layout += numbered(head, Part.HEADS, path)
    return layout
