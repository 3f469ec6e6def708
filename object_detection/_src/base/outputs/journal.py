"""Records the tasks that a command has finished, so that a later command can skip them.

A journal is a text file that only grows, which works on every file system and needs no repair after
a kill. Each line is JSON. A task's records are objects, and are followed by one list: the task's
name, its stamp, and the offset of its first record. Records without that last line do not count.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from object_detection._src.base.disk_map import DiskMap

Record = dict[str, Any]


class Entry(NamedTuple):
    """A finished task."""

    stamp: str  # Describes the task's input. The records are valid only for an equal stamp.
    start: int  # The byte offsets between which the task's records lie.
    end: int


class Journal:
    """Appends to a local journal file, and reads tasks back. One thread may use it at a time.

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
        """Records a task as finished. Its records are those from the offset `start` on."""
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
