"""Describes a model's own non-maximum suppression (NMS), and the changes that a user asks for."""

from dataclasses import dataclass, replace

from object_detection._src.artifacts.card import ModelCard, Suppression
from object_detection._src.config.model_block import block_of
from object_detection._src.config.thresholds import CROP_REFINER_IOU


@dataclass(frozen=True)
class NmsChanges:
    """A user's overrides of a model's NMS settings. A field at its default overrides nothing."""

    iou_threshold: float | None = None  # Also replaces Soft-NMS with ordinary NMS.
    max_detections: int | None = None  # The limit for an image, and for each class in it.
    class_ids: tuple[int, ...] | None = None  # The classes to keep before NMS, or None for all.
    is_per_class: bool = False  # Whether to turn off the config's class-agnostic NMS.

    def applied_to(self, limits: Suppression) -> Suppression:
        """Returns a copy of the NMS settings `limits` with these overrides applied.

        This is for an export whose graph has no NMS. Its NMS runs in NumPy, so the settings can
        still be changed.
        """
        if self.iou_threshold is not None:
            limits = replace(limits, iou_threshold=self.iou_threshold)
        if self.max_detections is not None:
            limits = replace(
                limits, max_per_class=self.max_detections, max_total=self.max_detections
            )
        return replace(limits, class_ids=self.class_ids)


@dataclass(frozen=True)
class OwnNms:
    """The NMS settings in a model's config.

    The maximum numbers of detections apply to each image, or to each tile of a tiled image.
    """

    iou_threshold: float  # 1 if the model suppresses nothing.
    max_per_class: int
    max_total: int
    is_agnostic: bool = False
    num_candidates: int | None = None  # The number of object queries or region proposals, if any.
    # The fixed IoU above which the network lowers a duplicate box's score, whatever its class.
    network_iou: float = 1.0
    has_one_class_per_candidate: bool = False

    @property
    def can_reach_limit(self) -> bool:
        """Whether the model can produce more than `max_total` detections for one image."""
        if self.num_candidates and self.has_one_class_per_candidate:
            return self.num_candidates > self.max_total
        return True


def own_nms(card: ModelCard) -> OwnNms | None:
    """Returns the NMS settings in a model's config, or None if they are unknown."""
    if card.pipeline is None:
        return None
    model = card.pipeline.config.model
    if model.WhichOneof("model") in (None, "experimental_model"):
        return None
    block = block_of(card.pipeline.config)
    num_candidates = getattr(block, "num_queries", None)
    if model.HasField("faster_rcnn"):
        nms = block.second_stage_post_processing.batch_non_max_suppression
        num_candidates = block.first_stage_max_proposals
    elif model.HasField("ssd") or model.HasField("center_net"):
        nms = block.post_processing.batch_non_max_suppression
    else:
        nms = block.batch_non_max_suppression
    max_total = nms.max_total_detections
    if model.HasField("center_net"):
        num_peaks = block.object_center_params.max_box_predictions
        if not block.HasField("post_processing"):
            return OwnNms(iou_threshold=1.0, max_per_class=num_peaks, max_total=num_peaks)
        max_total = min(max_total, num_peaks)
    network_iou = 1.0
    if model.owl_vit.HasField("crop_refiner"):
        network_iou = CROP_REFINER_IOU
    return OwnNms(
        iou_threshold=round(nms.iou_threshold, 6),  # The config's float32 holds 0.6 as 0.60000002.
        max_per_class=min(nms.max_detections_per_class, max_total),
        max_total=max_total,
        is_agnostic=nms.use_class_agnostic_nms,
        num_candidates=num_candidates,
        network_iou=network_iou,
        has_one_class_per_candidate=hasattr(block, "num_queries"),
    )
