"""Writes the pictures for `inspect`'s HTML page: images, objects and suspected label errors.

The pictures are made on several threads, in bounded memory.
"""

import array
import collections
import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import machine
from object_detection._src.base.progress import Counter
from object_detection._src.inspection.image_previews import ImagePreviews, make_previews
from object_detection._src.inspection.outliers import outlier_scores
from object_detection._src.inspection.packs import Spool, to_json, write_packs
from object_detection._src.inspection.reading import InspectedData

MAX_CROPS_PER_CLASS = 5000
_MAX_THREADS = 8  # Each holds a decoded image, and more of them would only wait for Python's lock.
_IMAGES_AT_ONCE = 64


class Region(NamedTuple):
    """An image region with a suspected label error, which `inspect`'s HTML page shows enlarged."""

    image: int  # An index into `InspectedData.images`.
    box: Sequence[float]  # ymin, xmin, ymax, xmax, as fractions of the image.


class Crop(NamedTuple):
    """Identifies an object whose cropped picture is in the "Crops" tab of `inspect`'s HTML page."""

    class_id: int
    image: int  # An index into `InspectedData.images`.
    row: int  # An index into the image's shapes.


def write_previews(
    data: InspectedData, regions: Sequence[Region], *, draft: str, out: str
) -> list[Crop]:
    """Writes previews of the images, of each object, and of `regions`, into JavaScript files.

    An image or a mask that cannot be shown adds a warning to `data.findings`.

    Args:
        data: The data set.
        regions: The parts of images that show suspected label errors, the likeliest error first.
        draft: The temporary local folder to write to.
        out: The final folder of `inspect`'s HTML page. Links to image files are relative to it.

    Returns:
        The object crops in the order in which they were written: by class, and within each class
        with the most doubtful labels first.
    """
    with contextlib.closing(Spool(draft)) as crops, contextlib.closing(Spool(draft)) as close_ups:
        places = array.array("q")  # The fields of a `Crop`, for each item of `crops`.
        scores = array.array("d")
        descriptors = bytearray()

        def pictures() -> Iterator[bytes]:
            for index, previews in enumerate(_all_previews(data, regions, out)):
                image = data.images[index]
                shapes = image.shapes
                for row, url in zip(previews.rows, previews.crops, strict=True):
                    places.extend(Crop(data.class_ids[shapes[row].name], index, row))
                    score = shapes[row].score
                    scores.append(1 if score is None else score)
                    crops.append(to_json({"src": url, "score": score}))
                if previews.descriptors is not None:
                    descriptors.extend(previews.descriptors.tobytes())
                for close_up in previews.close_ups:
                    close_ups.append(to_json(close_up))
                if previews.problem:
                    data.findings.warn(*previews.problem)
                yield to_json({**previews.picture, "files": data.annotation_files(image)})

        write_packs(draft, "images", pictures())
        # The close-ups were made image by image.
        made = np.argsort([region.image for region in regions], kind="stable")
        write_packs(draft, "suspects", (close_ups[position] for position in np.argsort(made)))
        table = np.frombuffer(places, np.int64).reshape(-1, len(Crop._fields))
        order = _doubtful_first(table[:, 0], scores, descriptors)
        write_packs(draft, "crops", (crops[position] for position in order))
    return [Crop(*fields) for fields in table[order].tolist()]


def _all_previews(
    data: InspectedData, regions: Sequence[Region], out: str
) -> Iterator[ImagePreviews]:
    """Yields the previews of each image, in order."""
    boxes_by_image = collections.defaultdict(list)
    for region in regions:
        boxes_by_image[region.image].append(region.box)
    progress = Counter("Making previews", len(data.images))
    with ThreadPoolExecutor(min(machine.cores(), _MAX_THREADS)) as threads:
        for start in range(0, len(data.images), _IMAGES_AT_ONCE):
            futures = []
            for index, image in enumerate(data.images[start : start + _IMAGES_AT_ONCE], start):
                boxes = boxes_by_image.get(index, [])
                futures.append(threads.submit(make_previews, image, data, boxes, out))
            for future in progress.over(futures):
                yield future.result()


def _doubtful_first(
    classes: NDArray[Any], scores: Sequence[float], descriptors: bytearray
) -> list[int]:
    """Returns the indices of the object crops to show: by class, with doubtful labels first.

    Within a class, the crops with the lowest label score come first. Among equal scores, the crops
    that look least like their class come first. At most `MAX_CROPS_PER_CLASS` are kept per class.

    Args:
        classes: [N]: each crop's class id.
        scores: [N]: the confidence that each crop's annotation stores, or 1 if it stores none.
        descriptors: The bytes of the crops' appearance features, float16 [N, D].
    """
    if not len(classes):
        return []
    features = np.frombuffer(descriptors, np.float16).reshape(len(classes), -1)
    order = np.lexsort([-outlier_scores(features, classes), np.asarray(scores), classes])
    rank_in_class = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return order[rank_in_class < MAX_CROPS_PER_CLASS].tolist()
