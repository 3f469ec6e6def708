"""Records the tasks that a command has finished, so that a later command can skip them.

A task is a named unit of work, such as predicting on one image, and its records are its results.

A journal is an append-only text file, which works on every file system and needs no repair if the
process is killed. Each line is JSON. A task's records are JSON objects. They are followed by a list
that marks the task as finished: its name, a hash of its input (the "stamp"), and the offset of its
first record. Records without that closing line are ignored.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from object_detection._src.base.disk_map import DiskMap

Record = dict[str, Any]


class Entry(NamedTuple):
    """The position of a finished task's records in the journal file."""

    stamp: str  # A hash of the task's input. The records are reused only if it is unchanged.
    start: int  # The byte offsets between which the task's records lie.
    end: int


class Journal:
    """An append-only local file of finished tasks and their records. It is not thread-safe.

    Attributes:
        earlier: The tasks that the file held when it was opened, by name.
    """

    def __init__(self, path: str) -> None:
        with contextlib.ExitStack() as stack:
            self._writer = stack.enter_context(open(path, "ab"))
            self._reader = stack.enter_context(open(path, "rb"))
            self.earlier = DiskMap(self._read_entries())
            self._writer.write(b"\n")  # Ends a line that a kill has cut off.
            self._files = stack.pop_all()

    def close(self) -> None:
        # On a full disk, closing fails too. Every finished task was flushed before.
        with contextlib.suppress(OSError):
            self._files.close()

    @property
    def offset(self) -> int:
        """The offset at which the next record will be written."""
        return self._writer.tell()

    def append(self, record: Record) -> None:
        self._writer.write(json.dumps(record).encode() + b"\n")

    def finish(self, name: str, stamp: str, start: int) -> Entry:
        """Marks a task as finished. `start` is the byte offset of the task's first record."""
        entry = Entry(stamp, start, self.offset)
        self._writer.write(json.dumps([name, stamp, start]).encode() + b"\n")
        self._writer.flush()
        return entry

    def records(self, entry: Entry) -> Iterator[Record]:
        """Yields a task's records, and raises `ValueError` if a power cut has damaged them."""
        offset = entry.start
        while offset < entry.end:
            self._reader.seek(offset)
            line = self._reader.readline()
            offset += len(line)
            yield json.loads(line)

    def _read_entries(self) -> Iterator[tuple[str, Entry]]:
        offset = 0
        for line in self._reader:
            if line.startswith(b"["):
                with contextlib.suppress(ValueError):  # A kill cut the line off.
                    name, stamp, start = json.loads(line)
                    yield name, Entry(stamp, start, offset)
            offset += len(line)
