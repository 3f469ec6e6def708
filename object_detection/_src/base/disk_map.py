"""Defines `DiskMap`, a disk-backed dict that holds millions of entries in constant memory."""

import errno
import itertools
import pickle
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, TypeVar

_Value = TypeVar("_Value")

_CACHE_KIB = 256
_PAGE_ROWS = 256  # The number of entries that an iterator fetches at once.
_ENTRIES_IN_REPR = 20


class DiskMap(MutableMapping[str, _Value]):
    """A dict with string keys, stored in a temporary SQLite database. It keeps insertion order.

    SQLite creates a file only once its cache is full. The file is in the system's temporary folder,
    and is deleted with this object or when the process ends. Values are copied in and out, so
    changing a value in place has no effect. Several threads may use one map.
    """

    def __init__(self, entries: Iterable[tuple[str, _Value]] = ()) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._execute("PRAGMA journal_mode = OFF")
        self._execute("CREATE TABLE entries (key BLOB UNIQUE, value BLOB)")
        self.update(entries)

    def __getitem__(self, key: str) -> _Value:
        rows = self._execute("SELECT value FROM entries WHERE key = ?", _encoded(key))
        if not rows:
            raise KeyError(key)
        return pickle.loads(rows[0][0])

    def __setitem__(self, key: str, value: _Value) -> None:
        self._execute(
            "INSERT INTO entries VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            _encoded(key),
            pickle.dumps(value),
        )

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._execute("DELETE FROM entries WHERE key = ?", _encoded(key))

    def __len__(self) -> int:
        return int(self._execute("SELECT count(*) FROM entries")[0][0])

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.entries())

    def __repr__(self) -> str:
        shown = repr(dict(itertools.islice(self.entries(), _ENTRIES_IN_REPR)))
        if len(self) > _ENTRIES_IN_REPR:
            return f"{shown[:-1]}, ...}}"
        return shown

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the map as a plain dict, so that it can be sent to another process."""
        return dict, (list(self.entries()),)

    def entries(self, *, sort: bool = False) -> Iterator[tuple[str, _Value]]:
        """Yields each key with its value, in insertion order, or sorted by key if `sort` is set."""
        column = "key" if sort else "rowid"
        query = (
            f"SELECT {column}, key, value FROM entries WHERE {column} > ? "
            f"ORDER BY {column} LIMIT {_PAGE_ROWS}"
        )
        rows = self._execute(query, 0)  # In SQLite's order, every blob comes after a number.
        while rows:
            for _, key, value in rows:
                yield key.decode(errors="surrogatepass"), pickle.loads(value)
            rows = self._execute(query, rows[-1][0])

    def _execute(self, statement: str, *parameters: object) -> list[Any]:
        """Runs an SQL statement, and returns its rows. A failure of the disk raises `OSError`."""
        try:
            with self._lock:
                return self._database.execute(statement, parameters).fetchall()
        except sqlite3.OperationalError as error:
            raise OSError(
                errno.EIO,
                f"{error}, in the system's temporary folder. Free some space there, or set TMPDIR",
            ) from None


def _encoded(key: str) -> bytes:
    """Encodes a key as bytes, even if it has lone surrogates, as an undecodable file name does."""
    return str.encode(key, errors="surrogatepass")
