"""Maps the anchor-free detector's layers to checkpoint keys, which are the same as RetinaNet's."""

from dataclasses import replace

from object_detection._src.models.anchor_free.model import AnchorFreeNetwork
from object_detection._src.models.parts.keras_layouts import (
    backbone_layers,
    numbered,
    pyramid,
    shared_heads,
)
from object_detection._src.weights.layout import Layout, Part

MASK_HEAD = "_prototype_mask_head"
KEYPOINT_HEAD = "_keypoint_head"


def anchor_free_layout(model: AnchorFreeNetwork) -> Layout:
    """Returns each layer that has weights, paired with the layer's keys in a checkpoint."""
    *heads, class_output = shared_heads(model.heads)
    section = model.backbone, "_feature_extractor/classification_backbone"
    layout = [
        *backbone_layers(model.backbone, section),
        *pyramid(model.neck, "_feature_extractor/_"),
        *heads,
        replace(class_output, first_class=0),
    ]
    for head, path in ((model.mask_head, MASK_HEAD), (model.keypoint_head, KEYPOINT_HEAD)):
        if head:
            layout += numbered(head, Part.HEADS, path)
    return layout
