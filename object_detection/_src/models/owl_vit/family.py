"""Defines the `Family` subclass that builds a model from a config's `model.owl_vit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from object_detection._src.base.findings import Findings
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.family import Family
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.owl_vit import presets

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.weights.class_weights import ClassWeights
    from object_detection._src.weights.conversion import Converter
    from object_detection._src.weights.layout import Layout
    from object_detection._src.weights.reader import Checkpoint


class OwlVitFamily(Family):
    """Builds and configures OWL-ViT models, which the original Object Detection API lacks."""

    name = "owl_vit"
    one_stage_models = ("OWL-ViT",)
    trains_in_bfloat16 = True
    predicts_in_bfloat16 = True
    min_batch_on_gpu = 8

    def feature_types(self) -> dict[str, FeatureType]:
        from object_detection._src.models.owl_vit.builder import feature_types

        return dict(feature_types())

    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        from object_detection._src.models.owl_vit.builder import build_owl_vit

        return build_owl_vit(block, channels)

    def converter(self) -> Converter:
        from object_detection._src.models.owl_vit.published import convert
        from object_detection._src.weights.conversion import Converter

        return Converter(convert, side_files=("vocab.json", "merges.txt"))

    def adapt_config(
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        presets.adapt_config(config, images, budget, findings)

    def drop_pretraining(self, block: Any) -> None:
        block.frozen_stages = 0
        block.ClearField("crop_refiner")

    def class_weights(
        self, checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
    ) -> ClassWeights | None:
        """Returns initial class embeddings, computed from the class names by the text encoder.

        If the checkpoint has no usable text encoder, each class instead copies the weights of the
        checkpoint's class with the same name.
        """
        from object_detection._src.models.owl_vit import words

        from_text = words.from_text_embeddings(checkpoint, layout, names)
        return from_text or super().class_weights(checkpoint, layout, names)
