"""Reads, decodes and caches a data set's TFRecord examples, with random access by index."""

import logging
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.data.images.codec import JpegDecoder, decode_image, inspect_image
from object_detection._src.data.records.examples import Example, ExampleParser, filename_in
from object_detection._src.data.records.record_files import BadRecordError, RecordIndex
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMasks, Size

logger = logging.getLogger(__name__)

_TOLERATED_SHARE = 0.05
_TOLERATED_COUNT = 3
_ALIGNMENT = 64  # Bytes.


def too_many_bad(bad: int, total: int) -> bool:
    """Returns whether so many records or images are unusable that skipping them is not safe.

    This is true if `bad` is at least half of `total`, or if `bad` exceeds `max(3, 0.05 * total)`.
    """
    return 2 * bad >= total or bad > max(_TOLERATED_COUNT, _TOLERATED_SHARE * total)


@dataclass(frozen=True)
class DecodedRecord:
    """One image of a data set, with its objects."""

    number: int  # The record's number in its `RecordIndex`.
    example: Example  # With decoded masks, and without the encoded image.
    image: NDArray[np.uint8]  # [H, W, 3], RGB.

    @property
    def instances(self) -> Instances:
        return self.example.instances


@dataclass
class RecordSource:
    """Reads, decodes and caches TFRecord examples by index.

    Unusable records are skipped with a warning, unless there are too many of them.
    """

    index: RecordIndex
    parser: ExampleParser
    numbers: Sequence[int]  # The records in use.
    cache_bytes: int = 0  # The room that is left in the cache of decoded records.
    # A JPEG that is much larger than this height and width is decoded at a smaller scale.
    min_decoded_size: tuple[int, int] | None = None
    jpeg_decoder: JpegDecoder | None = None
    # The record numbers and the kinds of repair for which a warning was already logged.
    reported: set[int | str] = field(default_factory=set)
    _bad: set[int] = field(default_factory=set)
    _cache: dict[int, DecodedRecord] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __len__(self) -> int:
        return len(self.numbers)

    def describe(self, number: int, data: bytes, detail: str = "") -> str:
        """Returns a record's file, position and image name, followed by `detail`, for messages."""
        filename = filename_in(data)
        description = self.index.place(number)
        if filename:
            description += f" ({filename[:120]!r})"
        if detail:
            description += f": {detail}"
        return description

    def load(self, number: int) -> DecodedRecord | None:
        """Returns a decoded record, or None for a bad record, which is logged once. Thread-safe.

        Raises:
            UserError: Too many records are bad.
        """
        if number in self._cache or number in self._bad:
            return self._cache.get(number)
        data = b""
        try:
            data = self.index.read(number)
            example = self.parser(data)
            image = decode_image(example.encoded_image, self.min_decoded_size, self.jpeg_decoder)
            instances = _instances_at(image.shape[:2], example)
        except BadRecordError as error:
            self._skip(number, f"{error.kind}\n  {self.describe(number, data, error.detail)}")
            return None
        for kind, case in example.repairs:
            self._warn_once(kind, f"{kind}\n  {self.describe(number, data, case)}")
        record = DecodedRecord(
            number, replace(example, encoded_image=b"", instances=instances), image
        )
        label_bytes = sum(getattr(instances, name).nbytes for name in self.parser.annotations)
        size = image.nbytes + label_bytes
        with self._lock:
            if size <= self.cache_bytes:
                self.cache_bytes -= size
                self._cache[number] = replace(record, image=_aligned_copy(image))
        return record

    def _skip(self, number: int, problem: str) -> None:
        """Marks a record as bad and warns, or raises `UserError` if too many records are bad."""
        self._bad.add(number)
        if too_many_bad(len(self._bad), len(self)):
            raise UserError(
                f"{len(self._bad):,} of {len(self):,} records are unusable, which is too many to "
                f"skip. {problem}"
            )
        self._warn_once(number, f"A record is unusable, so it is skipped. {problem}")

    def _warn_once(self, subject: int | str, message: str) -> None:
        with self._lock:
            if subject not in self.reported:
                self.reported.add(subject)
                logger.warning("%s", message)


def _instances_at(size: Size, example: Example) -> Instances:
    """Returns an example's objects, with any masks decoded and resized to `size`."""
    if example.instances.encoded_masks is None:
        return example.instances
    stored = inspect_image(example.encoded_image, thorough=False)
    instances = example.decode_instances(stored.height, stored.width)
    assert isinstance(instances.masks, CroppedMasks)
    return replace(instances, masks=instances.masks.resized(size))


def aligned_empty(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Returns an uninitialized uint8 array whose address is a multiple of 64 bytes.

    TensorFlow can use such an array without copying it, whereas it copies unaligned arrays.
    """
    size = math.prod(shape)
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + size].reshape(shape)


def _aligned_copy(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Returns a read-only copy of an image, memory-aligned so TensorFlow need not copy it."""
    copy = aligned_empty(image.shape)
    copy[...] = image
    copy.flags.writeable = False
    return copy
