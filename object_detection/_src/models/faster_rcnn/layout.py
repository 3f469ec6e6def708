"""Where upstream keeps a Faster R-CNN's weights. We write the TF2 layout."""

from collections.abc import Iterable, Iterator

from object_detection._src.models.faster_rcnn.heads import CropHead, MaskHead
from object_detection._src.models.faster_rcnn.model import FasterRcnn
from object_detection._src.models.faster_rcnn.position_sensitive import PositionSensitiveHead
from object_detection._src.models.keras_layouts import (
    BLOCK_LENGTH,
    backbone_layers,
    listed,
    numbered,
    pyramid,
    separate_heads,
)
from object_detection._src.models.necks import FeaturePyramid
from object_detection._src.weights.layout import Layout, Part, StoredLayer

_FIRST = "_feature_extractor_for_proposal_features"
_SECOND = "_feature_extractor_for_box_classifier_features"
_PREDICTOR = "_mask_rcnn_box_predictor"


def faster_rcnn_layout(model: FasterRcnn) -> Layout:
    backbone, head = model.backbone, model.region_head
    assert isinstance(head, CropHead | PositionSensitiveHead)
    second = head.features if isinstance(head, CropHead) else head.layers
    if isinstance(model.neck, FeaturePyramid):
        layout = list(backbone_layers(backbone, (backbone, f"{_FIRST}/classification_backbone")))
        layout += pyramid(model.neck, f"{_FIRST}/")
        layout += numbered(second, Part.NECK, _SECOND)
    else:
        layout = list(backbone_layers(backbone, (backbone, _FIRST), (second, _SECOND)))
    layout += numbered(model.proposals.hidden, Part.HEADS, "_first_stage_box_predictor_first_conv")
    levels = range(len(model.neck.channels))
    stem = "FirstStageBoxPredictor"
    scopes = [f"{stem}_{level}" for level in levels] if len(levels) > 1 else [stem]
    layout += separate_heads(model.proposals.heads, "_first_stage_box_predictor", scopes)
    layout += _box_head(head) if isinstance(head, CropHead) else _score_maps(head)
    if model.mask_head is not None:
        layout += _mask_head(model.mask_head)
    return layout


def has_mask_head(keys: Iterable[str]) -> bool:
    """Looks among a checkpoint's keys for the mask head's TF2 path, or for its TF1 scope."""
    traces = ("/mask_predictions/", "SecondStageBoxPredictor/Conv")
    return any(trace in key for key in keys for trace in traces)


def _box_head(head: CropHead) -> Iterator[StoredLayer]:
    position = 1 if head.keep_probability is None else 2
    for layer, path in (
        (head.boxes, "_box_prediction_head/_box_encoder_layers"),
        (head.classes, "_class_prediction_head/_class_predictor_layers"),
    ):
        yield StoredLayer(layer, Part.HEADS, [f"{_PREDICTOR}/{path}/{position}"], layer.scope)


def _score_maps(head: PositionSensitiveHead) -> Iterator[StoredLayer]:
    root = "_rfcn_box_predictor"
    yield from listed([head.reduce], Part.HEADS, f"{root}/_shared_conv_layers")
    for layer, path in (
        (head.boxes, "_box_encoder_layers"),
        (head.classes, "_class_predictor_layers"),
    ):
        yield StoredLayer(layer, Part.HEADS, [f"{root}/{path}/0"], layer.scope)


def _mask_head(head: MaskHead) -> Iterator[StoredLayer]:
    path = f"{_PREDICTOR}/_third_stage_heads/mask_predictions/_mask_predictor_layers"
    early = len(head.hidden) - head.enlarge_late
    yield from listed(head.hidden[:early], Part.HEADS, path)
    yield from listed(head.hidden[early:], Part.HEADS, path, first=BLOCK_LENGTH * early + 1)
    position = BLOCK_LENGTH * len(head.hidden) + head.enlarge_late
    yield StoredLayer(head.output, Part.HEADS, [f"{path}/{position}"], head.output.scope)
