"""The TensorFlow Object Detection API on current TensorFlow, with the same files and flags.

Example:
    import object_detection

    detector = object_detection.fit("photos", "runs/first", time_budget="10m")
    detector.predict("new.jpg").draw().save("found.jpg")
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.upstream_paths import MissingModules

if TYPE_CHECKING:
    from object_detection._src.api.comparison import compare
    from object_detection._src.api.conversion import convert
    from object_detection._src.api.datasets.dataset import Dataset
    from object_detection._src.api.datasets.sample import Sample
    from object_detection._src.api.detector import Detector, load
    from object_detection._src.api.inspection import Inspection, inspect
    from object_detection._src.api.predicting.file_prediction import PredictedFiles
    from object_detection._src.api.predicting.labelling import LabelledFiles
    from object_detection._src.api.predicting.tracking import Tracks
    from object_detection._src.api.training.fit import fit
    from object_detection._src.engine.callbacks.interface import Callback
    from object_detection._src.inference.detections import Detections
    from object_detection._src.inference.image_files import read_image
    from object_detection._src.loader.custom.training_sample import TrainingSample
    from object_detection._src.models.registered.registry import register_backbone

__all__ = [
    "Callback",
    "Dataset",
    "Detections",
    "Detector",
    "Inspection",
    "LabelledFiles",
    "PredictedFiles",
    "RunError",
    "Sample",
    "Tracks",
    "TrainingSample",
    "UserError",
    "compare",
    "convert",
    "fit",
    "inspect",
    "load",
    "read_image",
    "register_backbone",
]
__version__ = "0.3.0"

# The module that defines each lazily imported name.
_LAZY_MODULES = {
    "Callback": "_src.engine.callbacks.interface",
    "Dataset": "_src.api.datasets.dataset",
    "Detections": "_src.inference.detections",
    "Detector": "_src.api.detector",
    "Inspection": "_src.api.inspection",
    "LabelledFiles": "_src.api.predicting.labelling",
    "PredictedFiles": "_src.api.predicting.file_prediction",
    "Sample": "_src.api.datasets.sample",
    "Tracks": "_src.api.predicting.tracking",
    "TrainingSample": "_src.loader.custom.training_sample",
    "compare": "_src.api.comparison",
    "convert": "_src.api.conversion",
    "fit": "_src.api.training.fit",
    "inspect": "_src.api.inspection",
    "load": "_src.api.detector",
    "read_image": "_src.inference.image_files",
    "register_backbone": "_src.models.registered.registry",
}
sys.meta_path.append(MissingModules())


def __getattr__(name: str) -> Any:
    """Imports a public name on first use.

    The import is deferred because importing TensorFlow takes seconds, and many programs do not need
    TensorFlow at all.
    """
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
