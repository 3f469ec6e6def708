"""Explains failed imports of the original Object Detection API's modules that this package lacks.

Each error tells the user what to use instead of the missing module or name.
"""

import importlib.abc
import importlib.machinery
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

_ROOT = "object_detection."
_MODEL = "Use builders.model_builder.build(config.model, is_training), which returns a whole model."
# Advice by a regular expression for a module's path within the package. The first match is used.
_ADVICE = {
    r"model_tpu_main": (
        "TPUs are not supported. To train on a GPU or the CPU, run: "
        "python -m object_detection.model_main"
    ),
    r"tpu_exporters": "TPUs are not supported. To export, run: object-detection export",
    r"dataset_tools\.\w+": "To write records, run: object-detection prepare DATA --out DIR",
    r"metrics\.\w+|utils\.(\w*evaluation|metrics)": (
        "To evaluate, use metrics.coco_evaluation or utils.object_detection_evaluation, or run: "
        "object-detection evaluate MODEL --data DATA"
    ),
    r"core\.(preprocessor_cache|batcher|prefetcher)|builders\.image_resizer_builder"
    r"|utils\.autoaugment_utils": "For augmented and resized batches, use inputs.train_input.",
    r"data_decoders\.\w+|core\.data_decoder": (
        "To read TFRecords, use data_decoders.tf_example_decoder or builders.dataset_builder."
    ),
    r"core\.box_list\w*|utils\.np_\w+": (
        "For box and mask operations, use utils.np_box_list, np_box_list_ops or np_mask_ops."
    ),
    r"utils\.learning_schedules": (
        "Use builders.optimizer_builder, which also returns the learning-rate schedule."
    ),
    r"utils\.category_util": "Use utils.label_map_util.",
    r"utils\.tf_version": "This package always runs on TensorFlow 2. Remove the version check.",
    r"utils\.variables_helper": "To freeze variables, set train_config.freeze_variables.",
    r"utils\.\w+": "Replace its helpers with TensorFlow's or Python's own functions.",
    r"protos\.\w+": (
        "The config schema has no such proto file. All generated protobuf code is included, so "
        "there is no need to run protoc."
    ),
    r"anchor_generators|box_coders|matchers|meta_architectures|models|predictors": _MODEL,
    r"(builders|core)\.\w+": _MODEL,
}
_REFERENCE = "docs/api.md lists the supported modules and functions."
# The file names of upstream's unit tests that tutorials run as an installation check.
_INSTALLATION_CHECK = re.compile(r"model_builder(_tf[12])?_test\.py")


class MissingModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """An import hook for modules of the original Object Detection API that this package lacks.

    Importing such a module raises a `ModuleNotFoundError` that says what to use instead.

    The hook is last in `sys.meta_path`, so it sees only the modules that were not found.
    """

    def find_spec(
        self, fullname: str, path: Any = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if not _advice(fullname):
            return None
        return importlib.machinery.ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        advice = _installation_check_advice() or f"{_advice(module.__name__)} {_REFERENCE}"
        # The error has no `name`, or else `from package import module` would replace its message.
        raise ModuleNotFoundError(f"{module.__name__} is not in this package. {advice}")


def other_names(module: str, advice: str) -> Callable[[str], NoReturn]:
    """Returns a module-level `__getattr__` that raises an `AttributeError` with `advice`.

    Use it in a module that implements only part of the original Object Detection API's module, so
    that a user who accesses a missing name learns what to use instead.
    """

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"module {module!r} has no attribute {name!r}. {advice} {_REFERENCE}")

    return refuse


def _installation_check_advice() -> str | None:
    """Returns advice for a user who runs a copy of the original `model_builder*_test.py`.

    Tutorials run that script to check an installation. The advice gives this package's equivalent
    command. If any other script is running, the result is None.
    """
    script = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    if not _INSTALLATION_CHECK.fullmatch(os.path.basename(script)):
        return None
    return (
        f"{script} tests internal modules of the TensorFlow Object Detection API, which this "
        "package does not need. To check the installation, run: "
        "python -m object_detection.builders.model_builder_tf2_test"
    )


def _advice(name: str) -> str | None:
    """Returns what to use in place of the upstream module `name`, or None if there is no advice."""
    if not name.startswith(_ROOT):
        return None
    path = name.removeprefix(_ROOT)
    for pattern, advice in _ADVICE.items():
        if re.fullmatch(pattern, path):
            return advice
    return None
