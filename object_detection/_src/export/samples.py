"""Provides the images on which an export is verified, and on which quantization is calibrated."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card_files import is_at_hand
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.data.images.codec import IMAGE_SUFFIXES, decode_image
from object_detection._src.data.records.examples import image_in
from object_detection._src.data.records.record_files import BadRecordError, RecordIndex
from object_detection._src.data.shapes import draw_shapes
from object_detection._src.inference.image_files import read_image
from object_detection._src.loading.trained import Trained

Image = NDArray[np.uint8]
_TRIAL_IMAGES = 3
_GRAIN = 12.0  # The standard deviation of the noise in a generated image, in levels of 255.


def trial_images(trained: Trained, data: str | None = None) -> list[Image]:
    """Returns a few of the user's RGB images to verify an export on, if any are available.

    The images come from the config's evaluation or training records, or else from the calibration
    `data`.
    """
    config = trained.pipeline.config
    for reader in (*config.eval_input_reader, config.train_input_reader):
        patterns = list(reader.tf_record_input_reader.input_path)
        if all(is_at_hand(pattern, trained.prefix) for pattern in patterns):
            with contextlib.suppress(UserError):
                images = list(_sample_images(_index_records(patterns), _TRIAL_IMAGES))
                if images:
                    return images
    if data:
        return list(calibration_images(trained, data, _TRIAL_IMAGES))
    return []


def generated_images() -> list[Image]:
    """Generates a few RGB images that show random geometric shapes.

    An export is verified on these images if the user has none.

    Gaussian noise is added, because in areas of flat colour a transformer's tokens are nearly
    identical. A float32 rounding error could then move a predicted box so far that a correct export
    would fail verification.
    """
    rng = np.random.default_rng(0)
    shapes = [decode_image(draw_shapes("", rng).encoded) for _ in range(_TRIAL_IMAGES)]
    noisy = (image + rng.normal(0, _GRAIN, image.shape) for image in shapes)
    return [image.clip(0, 255).astype(np.uint8) for image in noisy]


def calibration_images(trained: Trained, data: str | None, count: int) -> Iterator[Image]:
    """Returns an iterator over the RGB images to calibrate 8-bit quantization on.

    Args:
        trained: The model. Its training records are used if `data` is not given.
        data: A path or a glob pattern of TFRecord files, or a folder of images.
        count: The largest number of images.

    Raises:
        UserError: If there are no images. The error is raised by this call, before iteration
            starts.
    """
    if data and files.is_folder(data):
        return _folder_images(data, count)
    patterns = list(trained.pipeline.config.train_input_reader.tf_record_input_reader.input_path)
    if data:
        patterns = [data]
    try:
        images = _sample_images(_index_records(patterns), count)
        first = next(images, None)
        if first is None:
            raise UserError("none of the records has an image.")
    except UserError as error:
        raise UserError(
            f"8-bit quantization needs calibration images, but none could be read: {error} Pass a "
            f"TFRecord file or a folder of images with {flag('data')}."
        ) from None
    return itertools.chain([first], images)


def _folder_images(folder: str, count: int) -> Iterator[Image]:
    """Returns an iterator over up to `count` evenly spaced images under a folder."""
    found = [path for path in files.walk(folder) if path.lower().endswith(IMAGE_SUFFIXES)]
    if not found:
        raise UserError(
            f"{folder} holds no images to calibrate on. Pass another folder with {flag('data')}."
        )
    return (read_image(found[number]) for number in _evenly_spaced(len(found), count))


def _evenly_spaced(length: int, count: int) -> list[int]:
    """Returns up to `count` distinct, evenly spaced indices into a sequence of `length` items."""
    return np.unique(np.linspace(0, length, count, endpoint=False, dtype=int))[:length].tolist()


def _index_records(patterns: Sequence[str]) -> RecordIndex:
    """Indexes the records of all TFRecord files that match the glob patterns."""
    return RecordIndex([path for pattern in patterns for path in paths.expand(pattern)])


def _sample_images(index: RecordIndex, count: int) -> Iterator[Image]:
    """Yields the images of up to `count` evenly spaced records. Bad records are skipped."""
    for number in _evenly_spaced(len(index), count):
        with contextlib.suppress(BadRecordError):
            yield decode_image(image_in(index.read(number)))
