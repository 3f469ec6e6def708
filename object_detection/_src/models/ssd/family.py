"""Defines the `Family` subclass that builds a model from a config's `model.ssd`."""

from __future__ import annotations

from collections.abc import Sequence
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
    "Remove it.": """
        Ssd.explicit_background_class Ssd.use_confidences_as_targets Ssd.mask_head_config""",
}
_IGNORED = {
    SAME_RESULT: "Ssd.inplace_batchnorm_update",
    UNREAD: """
        Ssd.implicit_example_weight SsdFeatureExtractor.spaghettinet_arch_name
        SsdFeatureExtractor.use_hardswish
        SsdFeatureExtractor.replace_preprocessor_with_placeholder
        Ssd.return_raw_detections_during_predict""",
}


class SsdFamily(Family):
    """Builds and configures SSD, RetinaNet and EfficientDet models."""

    name = "ssd"
    one_stage_models = ("SSD", "EfficientDet")
    meta_arch = "SSDMetaArch"
    trains_in_bfloat16 = True
    learns_merged_labels = True
    support = FieldSupport(refused=by_field(_REFUSED), ignored=by_field(_IGNORED))

    def feature_types(self) -> dict[str, FeatureType]:
        from object_detection._src.models.ssd.feature_types import feature_types

        return dict(feature_types())

    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        from object_detection._src.models.ssd.builder import build_ssd
        from object_detection._src.models.ssd.layout import ssd_layout

        network = build_ssd(block, channels)
        return network, ssd_layout(network)

    def quantize(self, network: Any, layout: Layout, channels: int) -> Layout | None:
        from object_detection._src.models.ssd.quantization import quantize

        return quantize(network, layout, channels)

    def dict_adapter(self) -> type[DictAdapter[Any, Any]]:
        from object_detection._src.models.prediction_dicts import DenseAdapter

        return DenseAdapter

    def adapt_config(
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        block = config.model.ssd
        fit_anchors(block.anchor_generator, block.image_resizer, images, findings)

    def detection_limits(self, block: Any) -> list[tuple[Any, str]]:
        return nms_limits(block.post_processing)
