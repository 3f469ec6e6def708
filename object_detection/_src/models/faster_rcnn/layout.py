"""Maps a Faster R-CNN's layers to their names in upstream's TF1 and TF2 checkpoints.

Checkpoints are always written with the TF2 names.
"""

from collections.abc import Iterable, Iterator

from object_detection._src.models.faster_rcnn.heads import CropHead, MaskHead
from object_detection._src.models.faster_rcnn.model import FasterRcnn
from object_detection._src.models.faster_rcnn.position_sensitive import PositionSensitiveHead
from object_detection._src.models.parts.keras_layouts import (
    BLOCK_LENGTH,
    backbone_layers,
    listed,
    numbered,
    pyramid,
    separate_heads,
)
from object_detection._src.models.parts.necks import FeaturePyramid
from object_detection._src.weights.layout import Layout, Part, StoredLayer

_FIRST_STAGE = "_feature_extractor_for_proposal_features"
_SECOND_STAGE = "_feature_extractor_for_box_classifier_features"
_PREDICTOR = "_mask_rcnn_box_predictor"


def faster_rcnn_layout(model: FasterRcnn) -> Layout:
    """Returns each layer of both stages and the mask head, paired with its checkpoint keys."""
    backbone = model.backbone
    head = model.region_head
    assert isinstance(head, CropHead | PositionSensitiveHead)
    second_stage = head.features if isinstance(head, CropHead) else head.layers
    if isinstance(model.neck, FeaturePyramid):
        backbone_path = f"{_FIRST_STAGE}/classification_backbone"
        layout = list(backbone_layers(backbone, (backbone, backbone_path)))
        layout += pyramid(model.neck, f"{_FIRST_STAGE}/")
        layout += numbered(second_stage, Part.NECK, _SECOND_STAGE)
    else:
        # Without an FPN, the second stage's layers are the backbone's last stage.
        layout = list(
            backbone_layers(backbone, (backbone, _FIRST_STAGE), (second_stage, _SECOND_STAGE))
        )
    layout += numbered(model.proposals.hidden, Part.HEADS, "_first_stage_box_predictor_first_conv")
    num_levels = len(model.neck.channels)
    if num_levels > 1:
        scopes = [f"FirstStageBoxPredictor_{level}" for level in range(num_levels)]
    else:
        scopes = ["FirstStageBoxPredictor"]
    layout += separate_heads(model.proposals.heads, "_first_stage_box_predictor", scopes)
    if isinstance(head, CropHead):
        layout += _box_head_layers(head)
    else:
        layout += _position_sensitive_layers(head)
    if model.mask_head is not None:
        layout += _mask_head_layers(model.mask_head)
    return layout


def has_mask_head(keys: Iterable[str]) -> bool:
    """Returns whether a TF1 or TF2 checkpoint with these keys has Mask R-CNN's mask head."""
    substrings = ("/mask_predictions/", "SecondStageBoxPredictor/Conv")
    return any(substring in key for key in keys for substring in substrings)


def _box_head_layers(head: CropHead) -> Iterator[StoredLayer]:
    """Yields the second stage's box and class output layers with their checkpoint paths."""
    position = 1
    if head.keep_probability is not None:
        position += 1  # Upstream's list has a dropout layer here.
    for layer, path in (
        (head.boxes, "_box_prediction_head/_box_encoder_layers"),
        (head.classes, "_class_prediction_head/_class_predictor_layers"),
    ):
        yield StoredLayer(layer, Part.HEADS, [f"{_PREDICTOR}/{path}/{position}"], layer.scope)


def _position_sensitive_layers(head: PositionSensitiveHead) -> Iterator[StoredLayer]:
    """Yields the layers that compute R-FCN's score maps, with their checkpoint paths."""
    root = "_rfcn_box_predictor"
    yield from listed([head.reduce], Part.HEADS, f"{root}/_shared_conv_layers")
    for layer, path in (
        (head.boxes, "_box_encoder_layers"),
        (head.classes, "_class_predictor_layers"),
    ):
        yield StoredLayer(layer, Part.HEADS, [f"{root}/{path}/0"], layer.scope)


def _mask_head_layers(head: MaskHead) -> Iterator[StoredLayer]:
    """Yields the mask head's layers with their checkpoint paths."""
    path = f"{_PREDICTOR}/_third_stage_heads/mask_predictions/_mask_predictor_layers"
    # With `enlarge_late`, upstream's list has an upsampling layer before the last hidden block.
    upsampling_layers = int(head.enlarge_late)
    num_early = len(head.hidden) - upsampling_layers
    yield from listed(head.hidden[:num_early], Part.HEADS, path)
    yield from listed(head.hidden[num_early:], Part.HEADS, path, first=BLOCK_LENGTH * num_early + 1)
    position = BLOCK_LENGTH * len(head.hidden) + upsampling_layers
    yield StoredLayer(head.output, Part.HEADS, [f"{path}/{position}"], head.output.scope)
