"""Fits the DETR preset to a data set and a budget."""

import math
from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.models.budget import Budget
from object_detection._src.models.freezing_plan import FreezingChoice, choose_freezing
from object_detection._src.models.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

# Its features are 32 pixels apart, and it places a box well that spans a few of them.
_OBJECT_PIXELS = {0.1: 64, 0.5: 128}
_CPU_SIDES, _GPU_SIDES = (320, 512), (640, 800)
# A forward pass's GFLOP for each megapixel. The decoder's hardly depend on the size.
_STEM, _BACKBONE, _ENCODER, _DECODER_GFLOP = 32, 163, 17, 2.0
_BACKBONE_PASSES = 8  # The budget must be worth so many over the data, at the size that is chosen.


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    model, (least, most) = config.model.detr, _GPU_SIDES if budget.has_gpu else _CPU_SIDES
    # It is more accurate on a larger input, which is worth having while that leaves time to train.
    affordable = 1000 * math.sqrt(budget.cpu_gflop / len(images) / (_BACKBONE_PASSES * _BACKBONE))
    method = model.image_resizer.keep_aspect_ratio_resizer.resize_method
    size = model.image_resizer.fixed_shape_resizer
    wanted, size.resize_method = side_for_objects(images, _OBJECT_PIXELS), method
    floor = max(least, min(affordable, most))
    size.height, size.width = budget.input_size or input_size(
        images, wanted, least=floor, most=most
    )
    megapixels, cells = size.height * size.width / 1e6, size.height * size.width / 32**2
    stem, backbone, encoder = (megapixels * cost for cost in (_STEM, _BACKBONE, _ENCODER))
    transformer = encoder + _DECODER_GFLOP
    choices = [
        FreezingChoice(2, "all but the stem", stem, backbone - stem + transformer, min_epochs=20),
        FreezingChoice(5, "the transformer and the heads", backbone, transformer, 5, 8192 * cells),
        FreezingChoice(
            6, "the decoder and the heads", backbone + encoder, _DECODER_GFLOP, 3, 1024 * cells
        ),
        FreezingChoice(7, "the heads", backbone + transformer, 0.03, 0, 1024 * model.num_queries),
    ]
    choose_freezing(
        config, model, choices, num_images=len(images), budget=budget, findings=findings
    )
