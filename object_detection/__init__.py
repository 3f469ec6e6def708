"""The TensorFlow Object Detection API's files and flags, on current TensorFlow.

Example:
    import object_detection

    detector = object_detection.fit("photos", "runs/first", time_budget="10m")
    detector.predict("new.jpg").draw().save("found.jpg")
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from object_detection._src.base.errors import UserError
from object_detection._src.base.upstream_paths import MissingModules

if TYPE_CHECKING:
    from object_detection._src.api.comparison import compare
    from object_detection._src.api.detector import Detector, load
    from object_detection._src.api.training import fit
    from object_detection._src.inference.detections import Detections
    from object_detection._src.inference.image_files import read_image

__all__ = ["Detections", "Detector", "UserError", "compare", "fit", "load", "read_image"]
__version__ = "0.3.0"

_HOMES = {
    "Detections": "_src.inference.detections",
    "Detector": "_src.api.detector",
    "compare": "_src.api.comparison",
    "fit": "_src.api.training",
    "load": "_src.api.detector",
    "read_image": "_src.inference.image_files",
}
sys.meta_path.append(MissingModules())


def __getattr__(name: str) -> Any:
    """Imports on first use, because TensorFlow takes seconds and many programs need none of it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "fit":
        from object_detection._src.base.runtime import start_tensorflow

        start_tensorflow(own_process=False)  # Its settings count only before the import.
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
