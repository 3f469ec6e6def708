"""Defines the `Family` subclass that builds a model from a config's `model.detr`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from object_detection._src.base.findings import Findings
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.detr import presets
from object_detection._src.models.family import Family, nms_limits
from object_detection._src.models.fitting.budget import Budget

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.weights.conversion import Converter
    from object_detection._src.weights.layout import Layout


class DetrFamily(Family):
    """Builds and configures DETR models, which the original Object Detection API lacks."""

    name = "detr"
    fixed_limits = ("num_queries",)  # The queries are pretrained embeddings.
    one_stage_models = ("DETR",)
    trains_in_bfloat16 = True
    predicts_in_bfloat16 = True
    min_batch_on_gpu = 8
    export_size = (800, 1056)

    def feature_types(self) -> dict[str, FeatureType]:
        from object_detection._src.models.detr.builder import feature_types

        return dict(feature_types())

    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        from object_detection._src.models.detr.builder import build_detr

        return build_detr(block, channels)

    def converter(self) -> Converter:
        from object_detection._src.models.detr.published import convert
        from object_detection._src.weights.conversion import Converter

        return Converter(convert)

    def adapt_config(
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        presets.adapt_config(config, images, budget, findings)

    def drop_pretraining(self, block: Any) -> None:
        block.frozen_stages = 0
        block.feature_extractor.freeze_batchnorm = False

    def detection_limits(self, block: Any) -> list[tuple[Any, str]]:
        return [(block, "num_queries"), *nms_limits(block)]
