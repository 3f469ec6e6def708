"""Defines the `Family` subclass that builds a model from a config's `model.center_net`."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from object_detection._src.base.findings import Findings
from object_detection._src.config.support import (
    SAME_RESULT,
    UNREAD,
    FieldSupport,
    by_field,
)
from object_detection._src.models.center_net import tasks
from object_detection._src.models.family import Family

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.models.prediction_dicts import DictAdapter
    from object_detection._src.weights.layout import Layout

_NOT_BUILT = "CenterNet's tracking, keypoint depth and rescoring are not supported"
_REFUSED = {
    "Remove it.": """
        CenterNet.ObjectCenterParams.use_labeled_classes
        CenterNet.ObjectCenterParams.keypoint_weights_for_center""",
    "It configures DeepMAC. For masks, use mask_estimation_task or a Mask R-CNN.": """
        CenterNet.deepmac_mask_estimation""",
    "It configures DensePose. Remove it.": "CenterNet.densepose_estimation_task",
}
_IGNORED = {
    SAME_RESULT: "CenterNet.compute_heatmap_sparse",
    _NOT_BUILT: """
        CenterNet.track_estimation_task CenterNet.temporal_offset_task
        CenterNet.KeypointEstimation.predict_depth CenterNet.KeypointEstimation.rescore_instances
        CenterNet.KeypointEstimation.argmax_postprocessing""",
    UNREAD: "CenterNet.output_prediction_dict",
}


class CenterNetFamily(Family):
    """Builds and configures CenterNet models, which predict boxes, masks and keypoints."""

    name = "center_net"
    one_stage_models = ("CenterNet",)
    meta_arch = "CenterNetMetaArch"
    trains_in_bfloat16 = True
    support = FieldSupport(
        refused=by_field(_REFUSED),
        ignored=by_field(_IGNORED),
        changes_results=frozenset({_NOT_BUILT}),
    )

    def feature_types(self) -> dict[str, FeatureType]:
        from object_detection._src.models.center_net.feature_types import feature_types

        return dict(feature_types())

    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        from object_detection._src.models.center_net.builder import build_center_net
        from object_detection._src.models.center_net.layout import center_net_layout

        network = build_center_net(block, channels)
        return network, center_net_layout(network)

    def dict_adapter(self) -> type[DictAdapter[Any, Any]]:
        from object_detection._src.models.center_net.prediction_dicts import CenterNetAdapter

        return CenterNetAdapter

    def settle(self, block: Any, keys: Collection[str] | None, findings: Findings) -> None:
        tasks.drop_unusable_tasks(block, keys, findings)

    def has_mask_head(self, keys: Collection[str]) -> bool:
        return tasks.has_heads(keys, "mask_estimation_task")

    def detection_limits(self, block: Any) -> list[tuple[Any, str]]:
        return [(block.object_center_params, "max_box_predictions")]
