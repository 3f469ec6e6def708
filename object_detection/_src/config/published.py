"""The detectors that come from the Hugging Face hub, ready to predict or to fine-tune."""

import importlib.resources
from dataclasses import dataclass
from typing import Literal

from object_detection._src.config.label_map import read_label_map

COCO_LABEL_MAP = "mscoco_label_map.pbtxt"


@dataclass(frozen=True)
class PublishedDetector:
    """One repository's weights. Our config for them is the preset of the same name."""

    repository: str
    # COCO's classes under their own ids to 90, or numbered to 80, or whatever words name.
    classes: Literal["coco_90", "coco_80", "words"]
    min_label_score: float = 0.5  # From which a detection becomes a label.
    max_label_iou: float = 1.0  # With a better label of its class. More counts as the same object.

    def class_names(self) -> dict[int, str]:
        if self.classes == "coco_80":
            return dict(enumerate(coco_names().values(), start=1))
        return coco_names() if self.classes == "coco_90" else {}


PUBLISHED = {
    "detr-resnet-50": PublishedDetector("facebook/detr-resnet-50", "coco_90", 0.8),
    "owlvit-base": PublishedDetector("google/owlvit-base-patch32", "words", 0.1, 0.3),
    **{
        f"dfine-{size}": PublishedDetector(f"ustc-community/dfine-{size}-coco", "coco_80")
        for size in ("nano", "small", "medium", "large", "xlarge")
    },
}


def coco_label_map() -> str:
    return f"{importlib.resources.files('object_detection')}/data/{COCO_LABEL_MAP}"


def coco_names() -> dict[int, str]:
    return read_label_map(coco_label_map()).names(display=True)
