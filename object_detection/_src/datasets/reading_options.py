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
        "whether a CSV or COCO box is two corners, a corner and a size, or a centre and a size",
    )
    unlabelled_images: str | None = _option(
        ("skip", "background"),
        "leave out the images that have no annotation, or learn them as having no objects",
    )
    resized_images: str | None = _option(
        ("scale", "keep"),
        "scale or keep the coordinates where an image's size is not the declared one",
    )
    crowds: str | None = _option(
        ("objects", "ignore"), "learn the annotations marked iscrowd as objects, or ignore them"
    )
    similar_classes: str | None = _option(
        ("merge", "keep"), "merge or keep apart the classes that differ only in case or spacing"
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
