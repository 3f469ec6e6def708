"""Defines the metadata of a pretrained detector: its name, size, classes, config and URL."""

import importlib.resources
import os
from dataclasses import dataclass, field
from typing import Literal

from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.thresholds import Thresholds

COCO_LABEL_MAP = "mscoco_label_map.pbtxt"
_ZOO_URL = "https://storage.googleapis.com/download.tensorflow.org/models/object_detection"


@dataclass(frozen=True, kw_only=True)
class PretrainedDetector:
    """The metadata that every pretrained detector has, wherever its weights are hosted.

    Attributes:
        name: The name that users give to `load`, `--model` or `fine_tune_checkpoint`.
        million_parameters: The number of parameters, in millions.
        published_map: The mAP that the authors report, in percent, as text. It is measured on COCO,
            unless the text names another data set, as in "19.3 (LVIS)".
        classes: "coco_90" for COCO's 80 classes with COCO's own ids, which go up to 90. "coco_80"
            for the same classes, numbered from 1 to 80. "words" for an open vocabulary, in which
            the user names the classes.
        thresholds: The default score thresholds.
        licence: The SPDX name of the weights' licence.
        is_tested: Whether this package has been run with the published weights.
    """

    name: str
    million_parameters: float
    published_map: str
    classes: Literal["coco_90", "coco_80", "words"] = "coco_90"
    thresholds: Thresholds = field(default_factory=Thresholds)
    licence: str = "Apache-2.0"
    is_tested: bool = False

    def class_names(self) -> dict[int, str]:
        """Returns the class names by the model's ids. An open-vocabulary model has none."""
        if self.classes == "coco_80":
            return dict(enumerate(coco_names().values(), start=1))
        if self.classes == "coco_90":
            return coco_names()
        return {}

    def category_ids(self) -> dict[int, int]:
        """Returns a dict from the model's class ids (1 to 80) to COCO's category ids (1 to 90).

        The dict is empty if the model already uses COCO's ids, or has an open vocabulary.
        """
        if self.classes == "coco_80":
            return dict(enumerate(coco_names(), start=1))
        return {}


@dataclass(frozen=True, kw_only=True)
class HubDetector(PretrainedDetector):
    """A detector on the Hugging Face hub. Its config is `configs/presets/NAME.config`.

    Attributes:
        repository: The hub's repository, as OWNER/NAME.
        revision: The commit that the weights were tested at, or None for the main branch.
        family: The architecture's field name in a config's `model` message, such as "detr".
    """

    repository: str
    revision: str | None = None
    family: str

    @property
    def url(self) -> str:
        return f"hf://{self.repository}"

    @property
    def config_path(self) -> str:
        return bundled_config(f"presets/{self.name}")


@dataclass(frozen=True, kw_only=True)
class ZooModel(PretrainedDetector):
    """A detector in the TensorFlow detection model zoo. Its archive is `NAME.tar.gz`.

    Attributes:
        config: The config's path in the package's `configs` folder, without ".config".
        folder: The archive's folder on the zoo's server, with a trailing slash.
    """

    config: str
    folder: str = ""

    @property
    def url(self) -> str:
        root = os.environ.get("OBJECT_DETECTION_ZOO_URL", _ZOO_URL).rstrip("/")
        return f"{root}/{self.folder}{self.name}.tar.gz"

    @property
    def config_path(self) -> str:
        return bundled_config(self.config)


def bundled_config(name: str) -> str:
    """Returns the path of a config that ships with this package, such as "presets/small"."""
    return f"{importlib.resources.files('object_detection')}/configs/{name}.config"


def coco_label_map() -> str:
    """Returns the path of the COCO label map that ships with this package."""
    return f"{importlib.resources.files('object_detection')}/data/{COCO_LABEL_MAP}"


def coco_names() -> dict[int, str]:
    """Returns the names of COCO's 80 classes by their category ids, which go up to 90."""
    return read_label_map(coco_label_map()).names(display=True)
