"""Fits a D-FINE preset to a data set."""

from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.models.budget import Budget
from object_detection._src.models.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_OBJECT_PIXELS = {0.1: 32, 0.5: 64}
_CPU_SIDES, _GPU_SIDES = (320, 640), (640, 960)


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    model, (least, most) = config.model.d_fine, _GPU_SIDES if budget.has_gpu else _CPU_SIDES
    size, wanted = model.image_resizer.fixed_shape_resizer, side_for_objects(images, _OBJECT_PIXELS)
    size.height, size.width = input_size(images, wanted, least=least, most=most)
