"""The detectors that come from the Hugging Face hub, ready to predict or to fine-tune."""

import importlib.resources
from dataclasses import dataclass
from typing import Literal

from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.thresholds import Thresholds

COCO_LABEL_MAP = "mscoco_label_map.pbtxt"


@dataclass(frozen=True)
class PublishedDetector:
    """One repository's weights. Our config for them is the preset of the same name."""

    repository: str
    # COCO's classes under their own ids to 90, or numbered to 80, or whatever words name.
    classes: Literal["coco_90", "coco_80", "words"]
    family: str  # The name of its block in a config's `model`.
    thresholds: Thresholds

    def class_names(self) -> dict[int, str]:
        if self.classes == "coco_80":
            return dict(enumerate(coco_names().values(), start=1))
        return coco_names() if self.classes == "coco_90" else {}

    def category_ids(self) -> dict[int, int]:
        """Returns COCO's id of each class, where the model numbers the classes in its own way."""
        return dict(enumerate(coco_names(), start=1)) if self.classes == "coco_80" else {}


PUBLISHED = {
    "detr-resnet-50": PublishedDetector(
        "facebook/detr-resnet-50",
        "coco_90",
        "detr",
        Thresholds(min_score=0.7, min_label_score=0.8),  # Its softmax gives weak boxes high scores.
    ),
    "owlvit-base": PublishedDetector(
        "google/owlvit-base-patch32",
        "words",
        "owl_vit",
        # Neighbouring patches often report one object, under one word or under similar ones.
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
    return f"{importlib.resources.files('object_detection')}/data/{COCO_LABEL_MAP}"


def coco_names() -> dict[int, str]:
    return read_label_map(coco_label_map()).names(display=True)
