"""Instance masks at an image's full size, and COCO's compact form of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

Rle = dict[str, Any]


def encode(mask: NDArray[Any]) -> Rle:
    """Takes [H, W], which is nonzero on the object."""
    rle = coco_mask.encode(np.asfortranarray(mask > 0).view(np.uint8))
    return {"size": [int(side) for side in rle["size"]], "counts": rle["counts"].decode()}


def paste(
    probabilities: NDArray[Any], box: NDArray[Any], size: tuple[int, ...]
) -> NDArray[np.bool_]:
    """Stretches a mask [h, w] over its box, in fractions, within an image of some size."""
    spans, weights = [], []
    for axis in range(2):
        low, high = box[axis] * (size[axis] - 1), box[axis + 2] * (size[axis] - 1)
        pixels = np.arange(max(np.ceil(low), 0), min(np.floor(high) + 1, size[axis]), dtype=int)
        places = (pixels - low) / max(high - low, 1e-6) * (probabilities.shape[axis] - 1)
        distances = np.abs(places[:, np.newaxis] - np.arange(probabilities.shape[axis]))
        spans.append(slice(pixels[0], pixels[-1] + 1) if len(pixels) else slice(0))
        weights.append(np.maximum(1 - distances, 0).astype(np.float32))
    mask = np.zeros(size[:2], bool, order="F")
    mask[spans[0], spans[1]] = weights[0] @ probabilities @ weights[1].T > 0.5
    return mask


def paste_all(
    probabilities: NDArray[Any], boxes: NDArray[Any], size: tuple[int, ...]
) -> NDArray[np.bool_]:
    """Takes masks [N, h, w] and boxes [N, 4]. Returns [N, *size]."""
    pasted = np.zeros((len(boxes), *size), bool)
    for index, (mask, box) in enumerate(zip(probabilities, boxes, strict=True)):
        pasted[index] = paste(mask, box, size)
    return pasted
