"""Builds the `tf.train.Example` for an image, for both the COCO and the PASCAL VOC converter."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base import files, paths


def example_of(
    path: str,
    *,
    filename: str,
    source_id: str,
    size: tuple[int, int],
    boxes: Sequence[Sequence[float]],
    lists: Mapping[str, tuple[str, Sequence[Any]]],
) -> tuple[str, tf.train.Example]:
    """Builds the record for one image, and returns the image's SHA-256 digest and the record.

    Args:
        path: The image file.
        filename: The value for `image/filename`.
        source_id: The value for `image/source_id`.
        size: The image's height and width.
        boxes: [N, 4] as ymin, xmin, ymax, xmax in pixels. The record stores them normalized.
        lists: Further per-object features, keyed by their name under `image/object/`. Each is a
            pair of the type ("int64", "float" or "bytes") and the values.
    """
    if not files.exists(path):
        raise paths.not_found(path)
    encoded = files.read(path)
    key = hashlib.sha256(encoded).hexdigest()
    texts = {"filename": filename, "source_id": source_id, "key/sha256": key, "format": "jpeg"}
    features: dict[str, tuple[str, Sequence[Any]]] = {
        "encoded": ("bytes", [encoded]),
        "height": ("int64", size[:1]),
        "width": ("int64", size[1:]),
        **{name: ("bytes", [text.encode()]) for name, text in texts.items()},
        **{f"object/{name}": values for name, values in lists.items()},
    }
    height, width = size
    normalized = np.reshape(boxes, (-1, 4)) / (height, width, height, width)
    for edge, values in zip(("ymin", "xmin", "ymax", "xmax"), normalized.T, strict=True):
        features[f"object/bbox/{edge}"] = "float", values
    stored = {
        f"image/{name}": {f"{kind}_list": {"value": value}}
        for name, (kind, value) in features.items()
    }
    return key, tf.train.Example(features={"feature": stored})
