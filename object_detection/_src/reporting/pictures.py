"""Makes the report's pictures: correct and wrong detections, and augmented training images."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.wording import counted
from object_detection._src.evaluation.analysis import BACKGROUND, Verdicts
from object_detection._src.inference import drawing
from object_detection._src.reporting.gallery import Card, Mark, Picture, jpeg_url, preview, rounded
from object_detection._src.structures.instances import Instances

_CORRECT = "true positive"
_FALSE = "false positive"
_MISSED = "false negative"
_CONFUSED = "wrong class"
# Colour-blind readers can tell these colours apart. A false negative's box is dashed as well.
COLORS = {_MISSED: "#56b4ff", _FALSE: "#ff8a3d", _CONFUSED: "#ffe94d", _CORRECT: "#35d0a0"}
_PICTURE_SIDE = 1024
_MARKS_LISTED = 1000
_MARKS_DRAWN = 100
_MAX_CAPTIONS = 10  # More captions would bury the image. The colours still tell the classes apart.


def judged_card(
    title: str, image: NDArray[np.uint8], verdicts: Verdicts, names: Mapping[int, str]
) -> Card:
    """Returns a gallery entry that shows an image's detections and its missed objects.

    Args:
        title: The image's name.
        image: RGB [H, W, 3].
        verdicts: The image's matched detections and missed objects, with boxes in pixels.
        names: The class names by id.
    """
    height, width = image.shape[:2]
    # True positives sort last, so that `_MARKS_LISTED` drops them before any error.
    judged = sorted(_outcomes(verdicts, names), key=lambda row: list(COLORS).index(row[0]))
    marks = [
        Mark(
            box=rounded(np.nan_to_num(box / ((height, width) * 2))),
            text=text,
            color=COLORS[outcome],
            dashed=outcome == _MISSED,
            faint=outcome == _CORRECT,
        )
        for outcome, text, box in judged[:_MARKS_LISTED]
    ]
    counts = collections.Counter(outcome for outcome, _, _ in judged)
    note = ", ".join(counted(count, outcome) for outcome, count in counts.items())
    src = jpeg_url(preview(Image.fromarray(image), _PICTURE_SIDE))
    picture = Picture(src=src, width=width, height=height, marks=marks)
    return Card(title=title, note=note, picture=picture)


def labelled_picture(
    image: NDArray[np.uint8], labels: Instances, names: Mapping[int, str]
) -> bytes:
    """Returns a JPEG of an RGB image [H, W, 3] with its ground-truth boxes, masks and keypoints."""
    absent = [None] * len(labels)
    masks: Iterable[Any] = absent if labels.masks is None else labels.masks
    keypoints: Iterable[Any] = absent if labels.keypoints is None else labels.keypoints
    captions = [""] * len(labels)
    if len(labels) <= _MAX_CAPTIONS:
        captions = [names.get(id_, "") for id_ in labels.classes.tolist()]
    marks = list(map(drawing.Mark, labels.boxes, labels.classes, captions, masks, keypoints))
    return drawing.encoded(drawing.marked(drawing.as_panel(image), marks[:_MARKS_DRAWN]), "JPEG")


def _outcomes(verdicts: Verdicts, names: Mapping[int, str]) -> Iterator[tuple[str, str, Any]]:
    """Yields the outcome, caption and box of each detection and each missed object.

    The outcome is a key of `COLORS`.
    """
    found = verdicts.found
    rows = zip(found.boxes, found.classes, found.scores, verdicts.true_classes, strict=True)
    for box, id_, score, true_id in rows:
        caption = f"{names.get(id_, id_)} {score:.0%}"
        if true_id == id_:
            yield _CORRECT, caption, box
        elif true_id == BACKGROUND:
            yield _FALSE, f"{caption}, no label", box
        else:
            yield _CONFUSED, f"{caption}, labelled {names.get(true_id, true_id)}", box
    for box, id_ in zip(verdicts.missed.boxes, verdicts.missed.classes, strict=True):
        yield _MISSED, f"{names.get(id_, id_)}, missed", box
