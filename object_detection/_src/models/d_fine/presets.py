"""Chooses the D-FINE preset's input size and augmentation for a data set."""

from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.config.augmentations import add_color_jitter, set_zoom
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

# The wanted object size in pixels, by quantile of the classes.
_OBJECT_PIXELS = {0.1: 32, 0.5: 64}
# The smallest and the largest side of a square with the input's area, in pixels.
_CPU_SIDES = (320, 640)
_GPU_SIDES = (640, 960)
# The authors pad an image to up to 4 times its side, and then crop down to 0.3 of that. Most of the
# magnifications that result lie in this range.
_GPU_ZOOM = (0.4, 2.0)


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    """Sets the model's input size and the augmentation in `config`, in place.

    Smaller objects get a larger input. A run on a GPU gets a larger input than a run on a CPU. Only
    a GPU run gets the strong zoom and colour jitter of D-FINE's published recipe, because that
    augmentation needs more epochs than a CPU can afford.
    """
    if budget.has_gpu:
        min_side, max_side = _GPU_SIDES
        set_zoom(config.train_config, *_GPU_ZOOM)
        add_color_jitter(config.train_config)
    else:
        min_side, max_side = _CPU_SIDES
    resizer = config.model.d_fine.image_resizer.fixed_shape_resizer
    wanted_side = side_for_objects(images, _OBJECT_PIXELS)
    resizer.height, resizer.width = input_size(images, wanted_side, least=min_side, most=max_side)
