"""Runs the detector on a close-up: a crop around one box, which shows the object enlarged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from object_detection._src.inspection.label_errors.views import Floats, Indices, View, sides
from object_detection._src.structures.boxes import area
from object_detection._src.structures.instances import Instances

_OBJECT_SHARE = 0.2  # The share of a close-up's side that its object should fill.
_WINDOW_SHARES = (0.25, 0.85)  # The range of a close-up's side, as a share of `view_size`.
_MIN_VISIBLE_SHARE = 0.3  # A label with less of its box in a close-up is left out of it.


@dataclass(frozen=True)
class CloseUp:
    """A crop around one box of an image, with the labels and the detections in that crop."""

    window: Floats  # [4]: ymin, xmin, ymax, xmax, as fractions of the image.
    view: View
    label_rows: Indices  # For each of the view's labels, its row among the image's labels.


def close_up_of(
    box: Floats, whole: View, view_size: Floats, detect: Callable[[Floats], Instances]
) -> CloseUp:
    """Runs the detector on a crop around a box [4], and returns the crop's labels and detections.

    Args:
        box: The box to look at, as fractions of the image.
        whole: The labels and detections of the whole image.
        view_size: The height and width that the model sees at once, as fractions of the image.
        detect: Returns the detections in a window [4], as fractions of that window.
    """
    window = _window_around(box, view_size)
    boxes = into_window(window, whole.labels.boxes)
    clipped = boxes.clip(0, 1)
    rows = np.flatnonzero(area(clipped) >= _MIN_VISIBLE_SHARE * area(boxes))
    labels = Instances(clipped[rows], whole.labels.classes[rows])
    return CloseUp(window, View(labels, detect(window), whole.image_classes), rows)


def _window_around(box: Floats, view_size: Floats) -> Floats:
    """Returns the crop window [4] around a box [4], both as fractions of the image.

    `view_size` is the height and width that the detector sees at once (a tile or the whole image),
    as fractions of the image.
    """
    box_size = sides(box[np.newaxis])[0] / view_size
    # A long box needs some room at its ends, and even the largest box must fit.
    wanted = max(np.sqrt(box_size.prod()) / _OBJECT_SHARE, 1.6 * box_size.max())
    share = max(np.clip(wanted, *_WINDOW_SHARES), 1.1 * box_size.max())
    size = np.minimum(share * view_size, 1)
    corner = np.clip((box[:2] + box[2:] - size) / 2, 0, 1 - size)
    return np.concatenate([corner, corner + size])


def into_window(window: Floats, boxes: Floats) -> Floats:
    """Converts boxes [N, 4] from fractions of the image to fractions of a window [4]."""
    return (boxes - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)


def out_of_window(window: Floats, boxes: Floats) -> Floats:
    """Converts boxes [N, 4] from fractions of a window [4] to fractions of the image."""
    return boxes * np.tile(window[2:] - window[:2], 2) + np.tile(window[:2], 2)
