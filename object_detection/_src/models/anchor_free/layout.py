"""Where checkpoints keep the anchor-free detector's weights: under a RetinaNet's keys."""

from object_detection._src.models.anchor_free.model import AnchorFreeNetwork
from object_detection._src.models.heads import SharedHeads
from object_detection._src.models.keras_layouts import backbone_layers, pyramid, shared_heads
from object_detection._src.models.necks import FeaturePyramid
from object_detection._src.weights.layout import Layout


def anchor_free_layout(model: AnchorFreeNetwork) -> Layout:
    backbone, neck, heads = model.backbone, model.neck, model.heads
    assert isinstance(neck, FeaturePyramid) and isinstance(heads, SharedHeads)
    return [
        *backbone_layers(backbone, (backbone, "_feature_extractor/classification_backbone")),
        *pyramid(neck, "_feature_extractor/_"),
        *shared_heads(heads),
    ]
