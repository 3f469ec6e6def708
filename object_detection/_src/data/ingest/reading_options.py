"""Defines the options that decide how ambiguous annotation files are read."""

from dataclasses import dataclass, field, fields
from typing import Any

from object_detection._src.base.errors import UserError, did_you_mean

FORMAT_CHOICES = (
    "coco",
    "create_ml",
    "csv",
    "cvat",
    "label_studio",
    "labelme",
    "tfrecord",
    "via",
    "voc",
    "vott",
    "yolo",
    "yolo_pose",
    "yolo_segment",
)


def _option(choices: tuple[str, ...], description: str) -> Any:
    """Returns a dataclass field that defaults to None, with a flag's choices and help text."""
    return field(default=None, metadata={"choices": choices, "help": description})


@dataclass(frozen=True)
class ReadingOptions:
    """The user's choices of how to read ambiguous data.

    Each field is a command-line flag of the same name, with `choices` and `help` in its metadata.
    None means that the choice is inferred from the data, and that ambiguous data is an error.
    """

    format: str | None = _option(FORMAT_CHOICES, "read only the annotation files of this format")
    box_format: str | None = _option(
        ("xyxy", "xywh", "cxcywh"),
        "box format of CSV or COCO annotations: two corners (xyxy), top left corner and size "
        "(xywh), or centre and size (cxcywh)",
    )
    unlabelled_images: str | None = _option(
        ("skip", "background"),
        "skip images that have no annotation, or use them as background images",
    )
    resized_images: str | None = _option(
        ("scale", "keep"),
        "if an image's size differs from the size in its annotation, scale the coordinates to the "
        "image or keep them",
    )
    crowds: str | None = _option(
        ("objects", "ignore"),
        "treat annotations marked iscrowd as ordinary objects, or as regions to ignore",
    )
    similar_classes: str | None = _option(
        ("merge", "keep"),
        "merge classes whose names differ only in case or spacing, or keep them separate",
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            choices = option.metadata["choices"]
            if value is not None and value not in choices:
                raise UserError(
                    f"--{option.name} is {value!r}.{did_you_mean(str(value), choices)} "
                    f"It must be one of: {', '.join(choices)}."
                )


BY_THE_DATA = ReadingOptions()  # No option is set, so every choice is inferred from the data.
