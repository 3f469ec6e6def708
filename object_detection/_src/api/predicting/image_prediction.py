"""Detects objects in a series of image files, and continues after a file that fails."""

import collections
import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeVar

from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.base.background import read_ahead
from object_detection._src.base.errors import UserError
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.image_files import read_image
from object_detection._src.inference.sources import Frame

_Tag = TypeVar("_Tag")

_MIN_QUEUED_IMAGES = 2


def queue_length(predictor: Predictor) -> int:
    """Returns how many images to queue for the model, and for saving: at least one batch."""
    return max(_MIN_QUEUED_IMAGES, predictor.runner.batch_size)


def read_images(
    images: Iterable[tuple[_Tag, str]], depth: int, on_failure: Callable[[_Tag, UserError], None]
) -> Generator[tuple[_Tag, Frame], None, None]:
    """Reads image files in a background thread, and yields `(tag, frame)` for each readable one.

    Args:
        images: For each image, a tag of the caller's choice and the path.
        depth: The number of images to read ahead.
        on_failure: Is called, in the caller's thread, for each image that cannot be read.
    """
    outcomes = ((tag, _frame_or_error(path)) for tag, path in images)
    with contextlib.closing(read_ahead(outcomes, depth)) as ready:
        for tag, outcome in ready:
            if isinstance(outcome, UserError):
                on_failure(tag, outcome)
            else:
                yield tag, outcome


def predict_images(
    predictor: Predictor,
    images: Iterable[tuple[_Tag, str]],
    on_failure: Callable[[_Tag, UserError], None],
) -> Generator[tuple[_Tag, Detections], None, None]:
    """Runs the model on image files in batches, and yields `(tag, detections)` in input order.

    Args:
        predictor: The model, with the options of the call.
        images: For each image, a tag of the caller's choice and the path.
        on_failure: Is called for each image that cannot be read, or that the model refuses.
    """
    running: collections.deque[tuple[_Tag, Frame]] = collections.deque()

    def start_running(tagged_frame: tuple[_Tag, Frame]) -> Frame:
        running.append(tagged_frame)
        return tagged_frame[1]

    def rerun_singly() -> Iterator[tuple[_Tag, Detections]]:
        while running:
            tag, frame = running.popleft()
            try:
                yield tag, predictor(frame)
            except UserError as error:
                on_failure(tag, error)

    with contextlib.closing(read_images(images, queue_length(predictor), on_failure)) as frames:
        while True:
            try:
                for found in predictor.each(map(start_running, frames)):
                    yield running.popleft()[0], found
                return
            except UserError:
                if not running:  # No image was being run, so the model did not raise the error.
                    raise
            yield from rerun_singly()  # Finds the image of the batch that caused the error.


def _frame_or_error(path: str) -> Frame | UserError:
    try:
        return Frame(read_image(path), path)
    except UserError as error:
        return error
