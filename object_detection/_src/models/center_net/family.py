"""The family of `model.center_net`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from object_detection._src.config.support import (
    KEYPOINTS,
    SAME_RESULT,
    UNREAD,
    FieldSupport,
    by_field,
)
from object_detection._src.models.family import Family

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.models.prediction_dicts import DictAdapter
    from object_detection._src.weights.layout import Layout

_BOXES_ONLY = "CenterNet is trained for boxes only. Mask R-CNN has masks"
_REFUSED = {
    "Remove it.": """
        CenterNet.ObjectCenterParams.use_labeled_classes
        CenterNet.ObjectCenterParams.keypoint_weights_for_center""",
}
_IGNORED = {
    SAME_RESULT: "CenterNet.compute_heatmap_sparse",
    KEYPOINTS: """
        CenterNet.keypoint_estimation_task CenterNet.keypoint_label_map_path""",
    _BOXES_ONLY: """
        CenterNet.mask_estimation_task CenterNet.densepose_estimation_task
        CenterNet.track_estimation_task CenterNet.temporal_offset_task
        CenterNet.deepmac_mask_estimation""",
    UNREAD: "CenterNet.output_prediction_dict",
}


class CenterNetFamily(Family):
    """CenterNet, for boxes."""

    name = "center_net"
    one_stage_models = ("CenterNet",)
    meta_arch = "CenterNetMetaArch"
    support = FieldSupport(
        refused=by_field(_REFUSED),
        ignored=by_field(_IGNORED),
        changes_results=frozenset({_BOXES_ONLY}),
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
