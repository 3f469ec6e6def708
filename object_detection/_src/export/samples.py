"""Images to try an export on, and to calibrate it with."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.config.card_files import is_at_hand
from object_detection._src.datasets.examples import image_in
from object_detection._src.datasets.images import IMAGE_SUFFIXES, decode_image
from object_detection._src.datasets.records import BadRecordError, RecordIndex
from object_detection._src.datasets.shapes import draw_shapes
from object_detection._src.export.trained import Trained
from object_detection._src.inference.image_files import read_image

Image = NDArray[np.uint8]
_TRIAL_IMAGES, _CALIBRATION_IMAGES = 3, 100


def trial_images(trained: Trained) -> list[Image]:
    """Returns some of the user's own images, or generated ones if those are not at hand."""
    config = trained.pipeline.config
    for reader in (*config.eval_input_reader, config.train_input_reader):
        patterns = list(reader.tf_record_input_reader.input_path)
        if all(is_at_hand(pattern, trained.prefix) for pattern in patterns):
            with contextlib.suppress(UserError):
                if images := list(_spread(_index(patterns), _TRIAL_IMAGES)):
                    return images
    rng = np.random.default_rng(0)
    return [decode_image(draw_shapes("", rng).encoded) for _ in range(_TRIAL_IMAGES)]


def calibration_images(trained: Trained, data: str | None) -> Iterator[Image]:
    """`data` names records, or a folder of images. Raises at once if there are none."""
    if data and files.is_folder(data):
        return _folder_images(data)
    own = trained.pipeline.config.train_input_reader.tf_record_input_reader.input_path
    try:
        images = _spread(_index([data] if data else own), _CALIBRATION_IMAGES)
        if (first := next(images, None)) is None:
            raise UserError("there are none with an image.")
    except UserError as error:
        raise UserError(
            f"8 bits are calibrated on training records, but {error} Name a TFRecord file, or a "
            "folder of images, with --data."
        ) from None
    return itertools.chain([first], images)


def _folder_images(folder: str) -> Iterator[Image]:
    found = [path for path in files.walk(folder) if path.lower().endswith(IMAGE_SUFFIXES)]
    if not found:
        raise UserError(f"{folder} holds no images to calibrate on. Name another with --data.")
    return (read_image(found[number]) for number in _evenly(len(found), _CALIBRATION_IMAGES))


def _evenly(length: int, count: int) -> list[int]:
    return np.unique(np.linspace(0, length, count, False, dtype=int))[:length].tolist()


def _index(patterns: Sequence[str]) -> RecordIndex:
    return RecordIndex([path for pattern in patterns for path in paths.expand(pattern)])


def _spread(index: RecordIndex, count: int) -> Iterator[Image]:
    for number in _evenly(len(index), count):
        with contextlib.suppress(BadRecordError):
            yield decode_image(image_in(index.read(number)))
