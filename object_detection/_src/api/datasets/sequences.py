"""Checks the arguments of `Dataset.from_arrays` and `from_sequence`, and loads their items."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.data.formats.annotations import class_name
from object_detection._src.data.sources.arrays import BOX_FORMATS
from object_detection._src.data.sources.description import MemoryItem
from object_detection._src.inference.image_files import (
    Channels,
    Encoded,
    path_in,
    read_bytes,
    read_image,
    refuse_channels,
)

_REQUIRED_KEYS = ("image", "boxes", "labels")


class Columns:
    """Zips equally long sequences, such as images and boxes, into one sequence of dicts.

    Each keyword argument is a sequence, and its name becomes a key of the dicts. An argument that
    is None is left out.
    """

    def __init__(self, **columns: Any) -> None:
        self._columns = {key: column for key, column in columns.items() if column is not None}
        self._length = length_of(columns["image"], "images")
        for key, column in self._columns.items():
            if length_of(column, key) != self._length:
                raise UserError(
                    f"There are {self._length:,} images, but `{key}` has {len(column):,} entries. "
                    "Give one entry for each image."
                )

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {key: _entry(column, index) for key, column in self._columns.items()}


def length_of(sequence: Any, argument: str) -> int:
    """Returns a sequence's length, or raises `UserError` if the value is not a sequence."""
    can_be_indexed = hasattr(sequence, "__len__") and hasattr(sequence, "__getitem__")
    if not can_be_indexed or isinstance(sequence, str | bytes | Mapping):
        raise UserError(
            f"`{argument}` is a {type(sequence).__name__}. It must be a list, an array, or another "
            "object with a length and indexing, with one entry for each image."
        )
    return len(sequence)


def loader(
    items: Any, split: str | Sequence[str | None] | None, channels: Channels
) -> Callable[[int], MemoryItem]:
    """Returns a function that loads the item at an index. See `Dataset.from_sequence`."""
    has_one_split = split is None or isinstance(split, str)
    if not has_one_split and length_of(split, "split") != len(items):
        raise UserError(
            "`split` must be a single name, or a sequence with one name for each of the "
            f"{len(items):,} images."
        )

    def load(index: int) -> MemoryItem:
        item = _as_dict(_entry(items, index))
        own_split = split if has_one_split else _entry(split, index)
        if not isinstance(own_split, str | None):
            raise UserError(
                f"the image's split is {own_split!r}, which is not a name. Give a name such as "
                '"train" or "val".'
            )
        return MemoryItem(
            image=stored_form(item["image"], channels),
            name=os.path.basename(path_in(item["image"]) or ""),
            boxes=item["boxes"],
            labels=item["labels"],
            masks=item.get("masks"),
            keypoints=item.get("keypoints"),
            split=own_split,
        )

    return load


def stored_form(image: Any, channels: Channels = "rgb") -> bytes | NDArray[np.uint8]:
    """Converts a user's image to either encoded bytes or an RGB array [H, W, 3].

    A path, or an image file's bytes, gives the file's bytes without decoding them. An array or a
    PIL image gives the RGB array.
    """
    if isinstance(image, str | os.PathLike | Encoded):
        refuse_channels(channels, "an image file")
        try:
            return read_bytes(image)
        except OSError as error:
            raise UserError(
                f"{image!r} cannot be read: {error.strerror or error}. Check the path and the "
                "file's permissions."
            ) from None
    if hasattr(image, "read"):
        raise UserError(
            "the image is an open file, which can be read only once. Give the file's path or its "
            "bytes."
        )
    return read_image(image, channels=channels)


def checked_box_format(box_format: str) -> str:
    """Returns `box_format`, or raises `UserError` unless it is a known format, such as "xyxy"."""
    if box_format not in BOX_FORMATS:
        raise UserError(
            f"`box_format` is {box_format!r}.{did_you_mean(str(box_format), BOX_FORMATS)} It must "
            f"be one of: {', '.join(BOX_FORMATS)}."
        )
    return box_format


def names_by_id(class_names: Sequence[str] | Mapping[int, str] | None) -> dict[int, str]:
    """Returns `class_names` as a dict, in the order of the ids. A list's ids count from 0."""
    if class_names is None:
        return {}
    if isinstance(class_names, str | set | frozenset):
        raise UserError("`class_names` must be a list in the order of the ids, or a dict by id.")
    if not isinstance(class_names, Mapping):
        class_names = dict(enumerate(class_names))
    for id_ in class_names:
        if not isinstance(id_, int | np.integer):
            raise UserError(f"`class_names` has the key {id_!r}. Its keys must be integer ids.")
    return {
        int(id_): class_name(class_names[id_], f"The id {id_} in `class_names`")
        for id_ in sorted(class_names)
    }


def checked_keypoint_names(names: Sequence[str]) -> list[str]:
    """Returns `keypoint_names` as a list, or raises `UserError` if a name is repeated."""
    texts = list(map(str, names))
    if isinstance(names, str) or len(set(texts)) < len(texts):
        raise UserError(
            f"`keypoint_names` is {names!r}. It must be a list of names without duplicates."
        )
    return texts


def _entry(sequence: Any, index: int) -> Any:
    """Returns `sequence[index]` by position, even for a pandas column, which indexes by label."""
    return getattr(sequence, "iloc", sequence)[index]


def _as_dict(item: Any) -> Mapping[str, Any]:
    """Returns an item of `Dataset.from_sequence` as a dict that has the required keys."""
    if isinstance(item, tuple | list) and len(item) == len(_REQUIRED_KEYS):
        return dict(zip(_REQUIRED_KEYS, item, strict=True))
    if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Mapping):
        item = {**item[1], "image": item[0]}
    if not isinstance(item, Mapping):
        raise UserError(
            f"the item is a {type(item).__name__}. It must be (image, boxes, labels), or a dict "
            "with these keys."
        )
    for key in _REQUIRED_KEYS:
        if key not in item:
            raise UserError(
                f"the item has no {key!r}. Its keys are {list(item)}. Add the missing key."
            )
    return item
