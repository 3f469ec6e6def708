"""The report's pictures: judged detections, and training images as the model gets them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.analysis import BACKGROUND, Verdicts
from object_detection._src.inference.drawing import Mark, as_panel, encoded, marked

# They stay apart for the colour-blind, and each caption says it too.
COLORS = {"right": "#35d0a0", "false": "#ff8a3d", "missed": "#56b4e9"}
_MARKS_SHOWN = 100


def judged_picture(image: NDArray[np.uint8], verdicts: Verdicts, names: Mapping[int, str]) -> bytes:
    """Returns a JPEG with each box marked as right, false or missed."""
    scale = np.array(image.shape[:2] * 2)
    judged = sorted(_judged(verdicts, names), key=lambda row: row[0] == "right")  # Mistakes on top.
    marks = [
        Mark(box / scale, 0, f"{kind}: {text}", color=COLORS[kind]) for kind, text, box in judged
    ]
    return encoded(marked(as_panel(image), marks[:_MARKS_SHOWN]), "JPEG")


def labelled_picture(
    image: NDArray[np.uint8], labels: Instances, names: Mapping[int, str]
) -> bytes:
    """Returns a JPEG of an RGB image [H, W, 3] with its objects."""
    details = ([None] * len(labels) if x is None else x for x in (labels.masks, labels.keypoints))
    captions = [names.get(id_, "") for id_ in labels.classes.tolist()]
    marks = list(map(Mark, labels.boxes, labels.classes, captions, *details))
    return encoded(marked(as_panel(image), marks[:_MARKS_SHOWN]), "JPEG")


def _judged(verdicts: Verdicts, names: Mapping[int, str]) -> Iterator[tuple[str, str, Any]]:
    found = verdicts.found
    rows = zip(found.boxes, found.classes, found.scores, verdicts.true_classes, strict=True)
    for box, id_, score, true in rows:
        other = "" if true in (id_, BACKGROUND) else f", is {names.get(true, true)}"
        yield "right" if true == id_ else "false", f"{names.get(id_, id_)} {score:.0%}{other}", box
    for box, id_ in zip(verdicts.missed.boxes, verdicts.missed.classes, strict=True):
        yield "missed", names.get(id_, str(id_)), box
