"""The features that both converters write."""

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
    """Returns the SHA-256 of the image at `path`, and its record.

    `size` is the height and width, and boxes are ymin, xmin, ymax, xmax in pixels. `lists` holds
    more features under `image/object/`: each one's kind ("int64", "float" or "bytes") and values.
    """
    if not files.exists(path):
        raise paths.not_found(path)
    key = hashlib.sha256(encoded := files.read(path)).hexdigest()
    texts = {"filename": filename, "source_id": source_id, "key/sha256": key, "format": "jpeg"}
    features: dict[str, tuple[str, Sequence[Any]]] = {
        "encoded": ("bytes", [encoded]),
        "height": ("int64", size[:1]),
        "width": ("int64", size[1:]),
        **{name: ("bytes", [text.encode()]) for name, text in texts.items()},
        **{f"object/{name}": values for name, values in lists.items()},
    }
    fractions = np.reshape(boxes, (-1, 4)) / (size * 2)
    for edge, values in zip(("ymin", "xmin", "ymax", "xmax"), fractions.T, strict=True):
        features[f"object/bbox/{edge}"] = "float", values
    stored = {
        f"image/{name}": {f"{kind}_list": {"value": x}} for name, (kind, x) in features.items()
    }
    return key, tf.train.Example(features={"feature": stored})
