"""Images to try an export on, and to calibrate it with."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import paths
from object_detection._src.base.errors import UserError
from object_detection._src.datasets.examples import image_in
from object_detection._src.datasets.images import decode_image
from object_detection._src.datasets.records import BadRecordError, RecordIndex
from object_detection._src.datasets.shapes import draw_shapes
from object_detection._src.export.trained import Trained, is_at_hand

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


def calibration_images(trained: Trained, records: str | None) -> Iterator[Image]:
    """Raises at once if there are none."""
    own = trained.pipeline.config.train_input_reader.tf_record_input_reader.input_path
    try:
        images = _spread(_index([records] if records else own), _CALIBRATION_IMAGES)
        if (first := next(images, None)) is None:
            raise UserError("there are none with an image.")
    except UserError as error:
        raise UserError(
            f"int8 is calibrated on training records, but {error} Name a TFRecord file with --data."
        ) from None
    return itertools.chain([first], images)


def _index(patterns: Sequence[str]) -> RecordIndex:
    return RecordIndex([path for pattern in patterns for path in paths.expand(pattern)])


def _spread(index: RecordIndex, count: int) -> Iterator[Image]:
    for number in np.unique(np.linspace(0, len(index), count, False, dtype=int))[: len(index)]:
        with contextlib.suppress(BadRecordError):
            yield decode_image(image_in(index.read(int(number))))
