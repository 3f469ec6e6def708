"""Defines the `Family` subclass that builds a model from a config's `model.faster_rcnn`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from object_detection._src.base.findings import Findings
from object_detection._src.config.support import (
    SAME_RESULT,
    UNREAD,
    FieldSupport,
    by_field,
)
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.family import Family, nms_limits
from object_detection._src.models.fitting.anchor_fitting import fit_anchors
from object_detection._src.models.fitting.budget import Budget

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.models.prediction_dicts import DictAdapter
    from object_detection._src.weights.layout import Layout

_REFUSED = {
    "It configures Context R-CNN. Remove it to use Faster R-CNN.": "FasterRcnn.context_config",
    "Remove it.": "FasterRcnn.hard_example_miner",
}
_IGNORED = {
    SAME_RESULT: """
        FasterRcnn.inplace_batchnorm_update FasterRcnn.use_matmul_gather_in_matcher
        FasterRcnn.use_static_balanced_label_sampler FasterRcnn.use_static_shapes
        FasterRcnn.use_static_shapes_for_eval FasterRcnn.use_partitioned_nms_in_first_stage
        FasterRcnn.use_combined_nms_in_first_stage FasterRcnn.resize_masks""",
    UNREAD: """
        FasterRcnn.return_raw_detections_during_predict FasterRcnn.output_final_box_features
        FasterRcnn.output_final_box_rpn_features""",
}


class FasterRcnnFamily(Family):
    """Builds and configures Faster R-CNN, Mask R-CNN and R-FCN models."""

    name = "faster_rcnn"
    meta_arch = "FasterRCNNMetaArch"
    trains_in_bfloat16 = True
    learns_merged_labels = True
    support = FieldSupport(refused=by_field(_REFUSED), ignored=by_field(_IGNORED))

    def feature_types(self) -> dict[str, FeatureType]:
        from object_detection._src.models.faster_rcnn.feature_types import feature_types

        return dict(feature_types())

    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        from object_detection._src.models.faster_rcnn.builder import build_faster_rcnn
        from object_detection._src.models.faster_rcnn.layout import faster_rcnn_layout

        network = build_faster_rcnn(block, channels)
        return network, faster_rcnn_layout(network)

    def dict_adapter(self) -> type[DictAdapter[Any, Any]]:
        from object_detection._src.models.faster_rcnn.prediction_dicts import FasterRcnnAdapter

        return FasterRcnnAdapter

    def adapt_config(
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        block = config.model.faster_rcnn
        fit_anchors(block.first_stage_anchor_generator, block.image_resizer, images, findings)

    def has_mask_head(self, keys: Collection[str]) -> bool:
        from object_detection._src.models.faster_rcnn.layout import has_mask_head

        return has_mask_head(keys)

    def detection_limits(self, block: Any) -> list[tuple[Any, str]]:
        return [
            (block, "first_stage_max_proposals"),
            *nms_limits(block.second_stage_post_processing),
        ]
