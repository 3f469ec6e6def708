"""Chooses the D-FINE preset's input size for a data set."""

from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

# The wanted object size in pixels, by quantile of the classes.
_OBJECT_PIXELS = {0.1: 32, 0.5: 64}
# The smallest and the largest side of a square with the input's area, in pixels.
_CPU_SIDES = (320, 640)
_GPU_SIDES = (640, 960)


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    """Sets the model's input size in `config`, in place.

    Smaller objects get a larger input. The allowed range of sizes is higher on a GPU than on a CPU.
    """
    if budget.has_gpu:
        min_side, max_side = _GPU_SIDES
    else:
        min_side, max_side = _CPU_SIDES
    resizer = config.model.d_fine.image_resizer.fixed_shape_resizer
    wanted_side = side_for_objects(images, _OBJECT_PIXELS)
    resizer.height, resizer.width = input_size(images, wanted_side, least=min_side, most=max_side)
