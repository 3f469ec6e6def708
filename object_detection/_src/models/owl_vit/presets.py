"""Fits the OWL-ViT preset to a data set and a budget."""

from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.models.budget import Budget
from object_detection._src.models.freezing_plan import FreezingChoice, choose_freezing
from object_detection._src.models.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_OBJECT_PIXELS = {0.1: 48, 0.5: 96}
_CPU_SIDES, _GPU_SIDES = (448, 768), (768, 768)
_LAYER_GFLOP, _HEADS_GFLOP = 0.015, 0.0032  # Of a forward pass, for each patch.


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    model, (least, most) = config.model.owl_vit, _GPU_SIDES if budget.has_gpu else _CPU_SIDES
    size, features = model.image_resizer.fixed_shape_resizer, model.feature_extractor
    wanted = side_for_objects(images, _OBJECT_PIXELS)
    size.height, size.width = input_size(images, wanted, least=least, most=most)
    patches, layers = size.height * size.width / features.patch_size**2, features.num_layers

    def with_last(count: int, trains: str, min_epochs: int) -> FreezingChoice:
        return FreezingChoice(
            frozen_stages=1 + layers - count,
            trains=trains,
            frozen_gflop=patches * _LAYER_GFLOP * (layers - count),
            trained_gflop=patches * (_LAYER_GFLOP * count + _HEADS_GFLOP),
            min_epochs=min_epochs,
            feature_bytes=4 * features.hidden_size * patches,
        )

    choices = [
        with_last(6, "the last six layers and the heads", min_epochs=20),
        with_last(1, "the last layer and the heads", min_epochs=20),
        with_last(0, "the heads", min_epochs=0),
    ]
    choose_freezing(
        config, model, choices, num_images=len(images), budget=budget, findings=findings
    )
