"""A data set as numbered, decoded records."""

import logging
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.datasets.examples import Example, ExampleParser, filename_in
from object_detection._src.datasets.images import JpegDecoder, decode_image, inspect_image
from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.masks import CroppedMasks, Size
from object_detection._src.datasets.records import BadRecordError, RecordIndex

logger = logging.getLogger(__name__)

_TOLERATED_SHARE = 0.05
_TOLERATED_COUNT = 3
_ALIGNMENT = 64  # Bytes.


def too_many_bad(bad: int, total: int) -> bool:
    """Whether skipping so many records would no longer be a repair."""
    return 2 * bad >= total or bad > max(_TOLERATED_COUNT, _TOLERATED_SHARE * total)


@dataclass(frozen=True)
class DecodedRecord:
    """One image of a data set, with its objects."""

    number: int  # Of its record.
    example: Example  # Its image's bytes are dropped, and its masks decoded.
    image: NDArray[np.uint8]  # [H, W, 3], RGB.

    @property
    def instances(self) -> Instances:
        return self.example.instances


@dataclass
class RecordSource:
    """Reads and decodes records by number. It caches them, and skips a few bad ones."""

    index: RecordIndex
    parser: ExampleParser
    numbers: Sequence[int]  # The records in use.
    cache_bytes: int = 0  # Decoded records are kept until they fill this.
    # A JPEG that is much larger than this height and width is decoded at a smaller scale.
    min_decoded_size: tuple[int, int] | None = None
    jpeg_decoder: JpegDecoder | None = None
    # The records and the kinds of repair that the user has been told of.
    reported: set[int | str] = field(default_factory=set)
    _bad: set[int] = field(default_factory=set)
    _cache: dict[int, DecodedRecord] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __len__(self) -> int:
        return len(self.numbers)

    def describe(self, number: int, data: bytes, detail: str = "") -> str:
        """Names a record by file, position and image."""
        filename = filename_in(data)
        place = self.index.place(number) + (f" ({filename[:120]!r})" if filename else "")
        return f"{place}: {detail}" if detail else place

    def load(self, number: int) -> DecodedRecord | None:
        """Returns a record, or names a bad one and returns None. Threads may share this."""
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
        size = image.nbytes + sum(getattr(instances, n).nbytes for n in self.parser.annotations)
        with self._lock:
            if size <= self.cache_bytes:
                self.cache_bytes -= size
                self._cache[number] = replace(record, image=_aligned(image))
        return record

    def _skip(self, number: int, problem: str) -> None:
        self._bad.add(number)
        if too_many_bad(len(self._bad), len(self)):
            raise UserError(f"{len(self._bad):,} of {len(self):,} records are unusable. {problem}")
        self._warn_once(number, f"A record is skipped. {problem}")

    def _warn_once(self, subject: int | str, message: str) -> None:
        with self._lock:
            if subject not in self.reported:
                self.reported.add(subject)
                logger.warning("%s", message)


def _instances_at(size: Size, example: Example) -> Instances:
    """Returns the objects, with their masks at the size that the image was decoded at."""
    if example.instances.encoded_masks is None:
        return example.instances
    stored = inspect_image(example.encoded_image, thorough=False)
    instances = example.decode_instances(stored.height, stored.width)
    assert isinstance(instances.masks, CroppedMasks)
    return replace(instances, masks=instances.masks.resized(size))


def aligned_empty(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """TensorFlow uses an array in place if its address is aligned, and otherwise copies it."""
    size = math.prod(shape)
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    return buffer[-buffer.ctypes.data % _ALIGNMENT :][:size].reshape(shape)


def _aligned(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    copy = aligned_empty(image.shape)
    copy[...] = image
    copy.flags.writeable = False
    return copy
