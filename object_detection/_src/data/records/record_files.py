"""Reads TFRecord files by random access, through an index of the records' offsets.

A record is its length (8 bytes), that length's checksum (4), the data, and the data's checksum (4).
"""

import array
import bisect
import gzip
import logging
import struct
import zlib
from collections.abc import Callable, Sequence
from typing import IO

import google_crc32c

from object_detection._src.base import files, limits
from object_detection._src.base.errors import UserError
from object_detection._src.data.records.local_copies import NoRoomError, TemporaryFile, local_copies

logger = logging.getLogger(__name__)

START_BYTES = 4096  # Enough for GZIP's header, a file name, and the first compressed bytes.
_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_GZIP = b"\x1f\x8b"
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive. Unpack it",
    _GZIP: "compressed with gzip, and holds no records. Unpack it",
    b"\x78\x9c": "compressed with zlib. Write it without compression",
    b"\xff\xd8\xff": "a JPEG image. Convert the data set to TFRecords",
    b"\x89PNG": "a PNG image. Convert the data set to TFRecords",
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull`",
    b"item": "a label map. Use the path of the .record file instead",
    b"{": "JSON. Convert the data set to TFRecords",
    b"<": "XML or a web page. Download or convert it again",
}


class BadRecordError(Exception):
    """Raised when one record cannot be used.

    Attributes:
        kind: A message that states the problem and its fix. All records with the same problem get
            the same text.
        detail: Text about this record only, such as the invalid values.
    """

    def __init__(self, kind: str, detail: str = "") -> None:
        super().__init__(f"{kind} {detail}".strip())
        self.kind = kind
        self.detail = detail


class RecordIndex:
    """Gives random access to the records of some TFRecord files, numbered from 0.

    The index takes 8 bytes of memory per record. A GZIP file is unpacked to a temporary file,
    because it allows no seeking. A remote file is copied to a temporary file if there is disk
    space, because each record would otherwise need a network request in every epoch. The temporary
    files last as long as the index.
    """

    def __init__(self, paths: Sequence[str], on_bytes: Callable[[int], object] = int) -> None:
        """Scans the files and indexes their records.

        Args:
            paths: The TFRecord files, local or remote, and plain or compressed with GZIP.
            on_bytes: A progress callback, called with the number of bytes just processed.

        Raises:
            UserError: A file is unreadable, damaged or not a TFRecord file.
        """
        self.paths = list(paths)
        self._offsets = array.array("q")
        self.file_starts = [0]  # The number of each file's first record, then the total.
        self.num_bytes = 0
        for path in self.paths:
            if files.is_folder(path):
                pattern = files.join(path, "*.record")
                raise UserError(
                    f"{path} is a folder. Use the path of a TFRecord file, or a pattern such as "
                    f"{pattern}"
                )
        self._copies = _copies_if_room(self.paths, on_bytes)
        for path in self.paths:
            try:
                if holds_gzipped_records(self._readable_path(path)):
                    self._unpack(path, self._progress_callback(path, on_bytes))
                with files.opened(self._readable_path(path)) as file:
                    self._scan(file, path, self._progress_callback(path, on_bytes))
            except OSError as error:
                raise UserError(
                    f"The TFRecord file {path} cannot be read: {error.strerror}. Check the path "
                    "and the file's permissions."
                ) from None
            self.file_starts.append(len(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)

    def place(self, number: int) -> str:
        """Returns a record's file and its position in that file, for use in messages."""
        file_index = self._file_of(number)
        return f"{self.paths[file_index]}, record {number - self.file_starts[file_index]}"

    def read(self, number: int) -> bytes:
        """Returns a record's data, or raises `BadRecordError` on a wrong checksum. Thread-safe."""
        path = self.paths[self._file_of(number)]
        offset = self._offsets[number]
        try:
            with files.opened(self._readable_path(path)) as file:
                file.seek(offset)
                length = _length_in(file.read(_HEADER.size))
                if length is None:
                    raise UserError(
                        f"The TFRecord file {path} changed while it was in use. Start the run "
                        "again."
                    )
                data = file.read(length)
                footer = file.read(_FOOTER.size)
        except OSError as error:
            raise UserError(
                f"The TFRecord file {path} can no longer be read: {error.strerror}. Restore access "
                "to the file, and start the run again."
            ) from None
        if footer != _FOOTER.pack(_checksum(data)):
            raise BadRecordError(
                "Some records are damaged: their checksums are wrong. Copy or write the file "
                "again.",
                f"at byte {offset:,}",
            )
        return data

    def _file_of(self, number: int) -> int:
        """Returns the index, in `paths`, of the file that holds a record."""
        return bisect.bisect_right(self.file_starts, number) - 1

    def _readable_path(self, path: str) -> str:
        """Returns the path of a file's temporary copy if there is one, and otherwise `path`."""
        if path in self._copies:
            return self._copies[path].path
        return path

    def _progress_callback(
        self, path: str, on_bytes: Callable[[int], object]
    ) -> Callable[[int], object]:
        """Returns the progress callback to use while the file at `path` is scanned or unpacked.

        This is normally `on_bytes`. For a remote file that was copied to disk, it is a function
        that does nothing, because the download has already reported the file's bytes.
        """
        if path in self._copies:
            return lambda num_bytes: None
        return on_bytes

    def _unpack(self, path: str, on_bytes: Callable[[int], object]) -> None:
        """Decompresses a GZIP file to a temporary file, which is read in its place from then on."""
        copy = TemporaryFile()
        try:
            with open(copy.path, "wb") as plain, files.opened(self._readable_path(path)) as packed:
                stream = gzip.GzipFile(fileobj=packed, mode="rb")
                while block := stream.read(2**20):
                    plain.write(block)
                    if plain.tell() > limits.UNPACKED_BYTES:
                        raise UserError(
                            f"The GZIP file {path} unpacks to over "
                            f"{limits.UNPACKED_BYTES // 2**30} GiB. Unpack it yourself, with "
                            "gunzip."
                        )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UserError(
                f"The GZIP file {path} is damaged: {error}. Copy or write it again."
            ) from None
        except OSError as error:
            raise UserError(
                f"The GZIP file {path} cannot be unpacked to {copy.path}: {error.strerror}. Free "
                "up disk space, or set TMPDIR to another folder."
            ) from None
        self._copies[path] = copy
        on_bytes(files.size(path))

    def _scan(self, file: IO[bytes], path: str, on_bytes: Callable[[int], object]) -> None:
        """Validates the header of each record in a file, and adds its offset to the index."""
        size = files.size(self._readable_path(path))
        self.num_bytes += size
        offset = 0
        while offset < size:
            file.seek(offset)
            length = _length_in(file.read(_HEADER.size))
            if length is None and offset == 0:
                file.seek(0)
                file_type = _describe_file_type(file.read(512))
                raise UserError(f"{path} is not a TFRecord file: {file_type}.")
            end = offset + _HEADER.size + (length or 0) + _FOOTER.size
            if length is None or end > size:
                good = len(self._offsets) - self.file_starts[-1]
                problem = "cut short" if end > size else "damaged"
                raise UserError(
                    f"The TFRecord file {path} is {problem} at byte {offset:,} of {size:,}, after "
                    f"{good:,} good records. Copy or write the file again, and make sure that the "
                    "TFRecordWriter is closed."
                )
            if length > limits.RECORD_BYTES:
                raise UserError(
                    f"{path}: the record at byte {offset:,} takes {length:,} bytes, and the limit "
                    f"is {limits.RECORD_BYTES:,}. Scale the image down, or store masks as PNG."
                )
            self._offsets.append(offset)
            on_bytes(end - offset)
            offset = end


def framed(data: bytes) -> bytes:
    """Returns data in TFRecord framing: preceded by its length, and with both checksums."""
    header = _HEADER.pack(len(data), _checksum(struct.pack("<Q", len(data))))
    return header + data + _FOOTER.pack(_checksum(data))


def is_record_file(path: str) -> bool:
    """Returns whether a file is readable and starts with a TFRecord header, plain or in GZIP."""
    try:
        return starts_a_record(files.read(path, START_BYTES))
    except OSError:
        return False


def starts_a_record(start: bytes) -> bool:
    """Returns whether a file's first `START_BYTES` bytes begin a TFRecord, plain or in GZIP."""
    if _length_in(start[: _HEADER.size]) is not None:
        return True
    try:
        header = zlib.decompressobj(wbits=31).decompress(start, _HEADER.size)
    except zlib.error:
        return False
    return _length_in(header) is not None


def _copies_if_room(
    paths: Sequence[str], on_bytes: Callable[[int], object]
) -> dict[str, TemporaryFile]:
    """Returns local copies of the remote files, or warns and returns {} if disk space is short."""
    try:
        return local_copies(paths, on_bytes)
    except NoRoomError as error:
        logger.warning(
            "%s Each record is therefore downloaded every time it is read, which is slow. Set "
            "TMPDIR to a larger disk, or mount the bucket.",
            error,
        )
        return {}


def holds_gzipped_records(path: str) -> bool:
    """Returns whether a TFRecord file is compressed with GZIP."""
    start = files.read(path, START_BYTES)
    # A plain file starts with its first record's length, which may look like GZIP's magic number.
    return _length_in(start[: _HEADER.size]) is None and starts_a_record(start)


def _length_in(header: bytes) -> int | None:
    """Returns the data length in a record header, or None if the header is short or damaged."""
    if len(header) < _HEADER.size:
        return None
    length, checksum = _HEADER.unpack(header)
    if checksum != _checksum(header[:8]):
        return None
    return length


def _checksum(data: bytes) -> int:
    """Returns TFRecord's masked CRC-32C: the CRC with its bits rotated, plus a constant."""
    crc = google_crc32c.value(data)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _describe_file_type(start: bytes) -> str:
    """Returns text for an error message: what a non-TFRecord file seems to be, and what to do.

    The file's type is guessed from its first bytes, `start`.
    """
    for signature, description in _SIGNATURES.items():
        if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(signature):
            return f"it is {description}"
    if start[257:262] == b"ustar":
        return "it is a tar archive. Unpack it"
    if b"\0" not in start:
        kind = "a CSV table" if b"," in start or b";" in start else "text"
        return f"it is {kind}. Convert the data set to TFRecords"
    return "it does not start with a record header. Copy or write the file again"
