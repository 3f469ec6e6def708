"""Defines the `Family` subclass that builds a model from a config's `model.anchor_free`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from object_detection._src.base.findings import Findings
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.anchor_free import presets
from object_detection._src.models.family import Family
from object_detection._src.models.fitting.budget import Budget

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.models.prediction_dicts import DictAdapter
    from object_detection._src.weights.layout import Layout


class AnchorFreeFamily(Family):
    """Builds and configures the anchor-free detector.

    This is the architecture of ready-made model configs (presets) such as `small`. The original
    Object Detection API has no such model.
    """

    name = "anchor_free"
    has_choice_of_task = True
    has_adjustable_input = True
    takes_registered_backbones = True
    one_stage_models = ("anchor_free",)
    meta_arch = "SSDMetaArch"
    trains_in_bfloat16 = True
    predicts_in_bfloat16 = True
    min_batch_on_gpu = 16

    def feature_types(self) -> dict[str, FeatureType]:
        from object_detection._src.models.anchor_free.feature_types import feature_types

        return dict(feature_types())

    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        from object_detection._src.models.anchor_free.builder import build_anchor_free
        from object_detection._src.models.anchor_free.layout import anchor_free_layout

        network = build_anchor_free(block, channels)
        return network, anchor_free_layout(network)

    def dict_adapter(self) -> type[DictAdapter[Any, Any]]:
        from object_detection._src.models.prediction_dicts import DenseAdapter

        return DenseAdapter

    def has_mask_head(self, keys: Collection[str]) -> bool:
        from object_detection._src.models.anchor_free.layout import MASK_HEAD

        return any(f"/{MASK_HEAD}/" in key for key in keys)

    def adapt_config(
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        presets.adapt_config(config, images, budget, findings)

    def drop_pretraining(self, block: Any) -> None:
        block.feature_extractor.frozen_stages = 0

    def set_task(self, block: Any, task: str, keypoint_names: Sequence[str]) -> None:
        block.ClearField("mask_head")
        block.ClearField("keypoint_head")
        if task == "masks":
            block.mask_head.SetInParent()
        if task == "keypoints":
            block.keypoint_head.names.extend(keypoint_names)
