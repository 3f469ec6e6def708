"""Lists the supported models of the TensorFlow detection model zoo, and finds bundled configs."""

import importlib.resources
import os
from collections.abc import Iterator
from dataclasses import dataclass

from object_detection._src.base import files
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.zoo.published import PUBLISHED

_URL = "https://storage.googleapis.com/download.tensorflow.org/models/object_detection"


@dataclass(frozen=True)
class ZooModel:
    """A pretrained model in the TensorFlow detection model zoo: its archive and its config."""

    name: str  # The archive's file name, without ".tar.gz".
    config: str  # The config's path in the package's `configs` folder, without ".config".
    folder: str = ""  # The archive's folder on the zoo's server, with a trailing slash.

    @property
    def url(self) -> str:
        root = os.environ.get("OBJECT_DETECTION_ZOO_URL", _URL).rstrip("/")
        return f"{root}/{self.folder}{self.name}.tar.gz"

    @property
    def config_path(self) -> str:
        return f"{importlib.resources.files('object_detection')}/configs/{self.config}.config"


def _tf1_models() -> Iterator[ZooModel]:
    fpn = "fpn_shared_box_predictor_640x640_coco14_sync"
    dates = {
        "2018_01_28": "ssd_mobilenet_v1_coco ssd_inception_v2_coco faster_rcnn_inception_v2_coco "
        "faster_rcnn_resnet50_coco faster_rcnn_resnet101_coco mask_rcnn_inception_v2_coco "
        "mask_rcnn_resnet50_atrous_coco mask_rcnn_resnet101_atrous_coco",
        "2018_03_29": "ssd_mobilenet_v2_coco",
        "2018_05_09": "ssdlite_mobilenet_v2_coco",
        "2018_07_03": f"ssd_mobilenet_v1_{fpn} ssd_resnet50_v1_{fpn}",
    }
    for date, names in dates.items():
        yield from (ZooModel(f"{name}_{date}", f"tf1/{name}") for name in names.split())


def _tf2_models() -> Iterator[ZooModel]:
    stems = [
        *("ssd_mobilenet_v2_320x320", "ssd_mobilenet_v1_fpn_640x640"),
        *(f"ssd_mobilenet_v2_fpnlite_{side}x{side}" for side in (320, 640)),
        *(f"centernet_resnet{kind}_512x512" for kind in ("50_v1_fpn", "101_v1_fpn", "50_v2")),
    ]
    names = []
    for depth in (50, 101, 152):
        for shape in ("640x640", "1024x1024"):
            stems += [f"ssd_resnet{depth}_v1_fpn_{shape}", f"faster_rcnn_resnet{depth}_v1_{shape}"]
        names.append(f"faster_rcnn_resnet{depth}_v1_800x1333_coco17_gpu-8")
    for name in sorted([*names, *(f"{stem}_coco17_tpu-8" for stem in stems)]):
        yield ZooModel(name, f"tf2/{name}", "tf2/20200711/")
    for size, side in enumerate((512, 640, 768, 896, 1024, 1280, 1408, 1536)):
        tpu_cores = 8 if size < 3 else 32
        config = f"ssd_efficientdet_d{size}_{side}x{side}_coco17_tpu-{tpu_cores}"
        yield ZooModel(f"efficientdet_d{size}_coco17_tpu-32", f"tf2/{config}", "tf2/20200711/")
    name = "centernet_mobilenetv2fpn_512x512_coco17_od"
    yield ZooModel(name, f"tf2/{name}", "tf2/20210210/")


ZOO = {model.name: model for model in (*_tf1_models(), *_tf2_models())}
DEFAULT_PRESET = "small"
# This package's own configs: a one-line description by name.
PRESETS = {
    "nano": "anchor-free on MobileNet v3, for a phone",
    "small": "anchor-free on ResNet-18, for a CPU",
    "large": "anchor-free on ResNet-50, for a GPU",
}


def config_path(name: str) -> str:
    """Returns the path of the bundled config for a model name, such as "small" or a zoo name."""
    if name in PRESETS or name in PUBLISHED:
        return ZooModel(name, f"presets/{name}").config_path
    if name not in ZOO:
        advice = did_you_mean(name, [*PRESETS, *PUBLISHED, *ZOO])
        raise UserError(
            f"The model {name!r} is not known.{advice} For all names, run: object-detection models"
        )
    return ZOO[name].config_path


def is_name(model: str) -> bool:
    """Returns whether `model` is the name of a downloadable pretrained detector.

    The detector may be from the Hugging Face hub or the TensorFlow model zoo. If a file or folder
    with that name exists, `model` counts as a path, and the result is False.
    """
    return (model in PUBLISHED or model in ZOO) and not files.exists(model)


def takes_words(model: str) -> bool:
    """Returns whether `model` names an open-vocabulary detector, whose classes are text prompts."""
    return is_name(model) and model in PUBLISHED and PUBLISHED[model].classes == "words"
