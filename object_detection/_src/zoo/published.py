"""Lists the pretrained detectors from the Hugging Face hub, ready to predict or to fine-tune."""

import importlib.resources
from dataclasses import dataclass
from typing import Literal

from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.thresholds import Thresholds

COCO_LABEL_MAP = "mscoco_label_map.pbtxt"


@dataclass(frozen=True)
class PublishedDetector:
    """A pretrained detector on the Hugging Face hub.

    Its pipeline config ships with this package, as `configs/presets/NAME.config`.
    """

    repository: str
    # "coco_90": COCO's 80 classes with COCO's own ids, which go up to 90. "coco_80": the same
    # classes, numbered from 1 to 80. "words": an open vocabulary, in which the user names classes.
    classes: Literal["coco_90", "coco_80", "words"]
    family: str  # The name of the detector's block within a config's `model`.
    thresholds: Thresholds

    def class_names(self) -> dict[int, str]:
        """Returns the class names by the model's ids. An open-vocabulary model has none."""
        if self.classes == "coco_80":
            return dict(enumerate(coco_names().values(), start=1))
        if self.classes == "coco_90":
            return coco_names()
        return {}

    def category_ids(self) -> dict[int, int]:
        """Returns a dict from the model's class ids to COCO's category ids, or {} if not needed."""
        if self.classes == "coco_80":
            return dict(enumerate(coco_names(), start=1))
        return {}


PUBLISHED = {
    "detr-resnet-50": PublishedDetector(
        "facebook/detr-resnet-50",
        "coco_90",
        "detr",
        # DETR's softmax gives high scores even to poor boxes.
        Thresholds(min_score=0.7, min_label_score=0.8),
    ),
    "owlvit-base": PublishedDetector(
        "google/owlvit-base-patch32",
        "words",
        "owl_vit",
        # Neighbouring patches often detect the same object, as one class or as similar classes.
        Thresholds(min_score=0.1, min_label_score=0.1, same_class_iou=0.3, any_class_iou=0.7),
    ),
    **{
        f"dfine-{size}": PublishedDetector(
            f"ustc-community/dfine-{size}-coco", "coco_80", "d_fine", Thresholds()
        )
        for size in ("nano", "small", "medium", "large", "xlarge")
    },
}


def coco_label_map() -> str:
    """Returns the path of the COCO label map that ships with this package."""
    return f"{importlib.resources.files('object_detection')}/data/{COCO_LABEL_MAP}"


def coco_names() -> dict[int, str]:
    """Returns the names of COCO's 80 classes by their category ids, which go up to 90."""
    return read_label_map(coco_label_map()).names(display=True)
