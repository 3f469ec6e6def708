"""Chooses the DETR preset's input size and frozen layers for a data set and a time budget."""

import math
from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.freezing_plan import FreezingChoice, choose_freezing
from object_detection._src.models.fitting.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

# The wanted object size in pixels, by quantile of the classes. DETR's feature map has a stride of
# 32 pixels, and DETR localizes a box well if the box spans a few cells.
_OBJECT_PIXELS = {0.1: 64, 0.5: 128}
# The smallest and the largest side of a square with the input's area, in pixels.
_CPU_SIDES = (320, 512)
_GPU_SIDES = (640, 800)
# The cost of a forward pass. The backbone's cost includes the stem's.
_STEM_GFLOP_PER_MEGAPIXEL = 32
_BACKBONE_GFLOP_PER_MEGAPIXEL = 163
_ENCODER_GFLOP_PER_MEGAPIXEL = 17
_DECODER_GFLOP = 2.0  # The decoder's cost hardly depends on the input size.
# Spare budget enlarges the input only while it covers this many backbone passes over the data set.
_BACKBONE_PASSES = 8
# DETR has 100 queries, each for its own region, and is accurate only on a large enough input.
_MAX_OBJECTS = 30
_MIN_ACCURATE_SIDE = 448


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    """Sets the input size and the number of frozen stages in `config`, in place."""
    model = config.model.detr
    min_side: float
    if budget.has_gpu:
        min_side, max_side = _GPU_SIDES
    else:
        min_side, max_side = _CPU_SIDES
    resize_method = model.image_resizer.keep_aspect_ratio_resizer.resize_method
    resizer = model.image_resizer.fixed_shape_resizer
    wanted_side = side_for_objects(images, _OBJECT_PIXELS)
    resizer.resize_method = resize_method
    # DETR is more accurate on a larger input, so enlarge the input while that leaves time to train.
    min_side = max(min_side, min(_affordable_side(len(images), budget), max_side))
    resizer.height, resizer.width = budget.input_size or input_size(
        images, wanted_side, least=min_side, most=max_side
    )

    megapixels = resizer.height * resizer.width / 1e6
    cells = resizer.height * resizer.width / 32**2
    stem_gflop = megapixels * _STEM_GFLOP_PER_MEGAPIXEL
    backbone_gflop = megapixels * _BACKBONE_GFLOP_PER_MEGAPIXEL
    encoder_gflop = megapixels * _ENCODER_GFLOP_PER_MEGAPIXEL
    transformer_gflop = encoder_gflop + _DECODER_GFLOP
    choices = [
        FreezingChoice(
            frozen_stages=2,
            trains="all but the stem",
            frozen_gflop=stem_gflop,
            trained_gflop=backbone_gflop - stem_gflop + transformer_gflop,
            min_epochs=20,
        ),
        FreezingChoice(
            frozen_stages=5,
            trains="the transformer and the heads",
            frozen_gflop=backbone_gflop,
            trained_gflop=transformer_gflop,
            min_epochs=5,
            feature_bytes=8192 * cells,
        ),
        FreezingChoice(
            frozen_stages=6,
            trains="the decoder and the heads",
            frozen_gflop=backbone_gflop + encoder_gflop,
            trained_gflop=_DECODER_GFLOP,
            min_epochs=3,
            feature_bytes=1024 * cells,
        ),
        FreezingChoice(
            frozen_stages=7,
            trains="the heads",
            frozen_gflop=backbone_gflop + transformer_gflop,
            trained_gflop=0.03,
            min_epochs=0,
            feature_bytes=1024 * model.num_queries,
        ),
    ]
    choose_freezing(
        config, model, choices, num_images=len(images), budget=budget, findings=findings
    )


def suits(images: Sequence[CheckedSample], budget: Budget) -> bool:
    """Returns whether DETR is a good choice of model for this data set, when training on a CPU.

    The result is True if the objects are large, no image has more than `_MAX_OBJECTS` of them, and
    the time budget allows an input side of at least `_MIN_ACCURATE_SIDE` pixels.
    """
    _, max_side = _CPU_SIDES
    return (
        side_for_objects(images, _OBJECT_PIXELS) <= max_side
        and max(len(image.shapes) for image in images) <= _MAX_OBJECTS
        and _affordable_side(len(images), budget) >= _MIN_ACCURATE_SIDE
    )


def _affordable_side(num_images: int, budget: Budget) -> float:
    """Returns the side, in pixels, of the largest square input that the CPU time budget allows.

    The budget must cover `_BACKBONE_PASSES` forward passes of the backbone over all the images.
    """
    gflop_per_image = budget.cpu_gflop / num_images
    megapixels = gflop_per_image / (_BACKBONE_PASSES * _BACKBONE_GFLOP_PER_MEGAPIXEL)
    return 1000 * math.sqrt(megapixels)
