"""Which record comes at each position of a run: a pure function, so a run resumes anywhere."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Shard(NamedTuple):
    """Which of the equal parts of each batch one trainer process reads."""

    number: int  # From 0.
    total: int


WHOLE = Shard(0, 1)


class RecordOrder:
    """An endless sequence of record numbers, shuffled anew for each epoch."""

    def __init__(
        self, groups: Sequence[Sequence[int]], weights: Sequence[float], seed: int, *, shuffle: bool
    ) -> None:
        """`groups` holds record numbers. With `weights`, each group fills its share of a pass."""
        self._groups = [np.asarray(group, np.int64) for group in groups]
        self._seed, self._shuffle = seed, shuffle
        self._counts = [len(group) for group in groups]
        self._size = sum(self._counts)
        if weights:
            ends = np.round(np.cumsum(weights) / sum(weights) * self._size).astype(int)
            self._counts = np.diff(ends, prepend=0).tolist()
        # Parallel readers and mosaics straddle the end of a pass.
        self._pass = functools.lru_cache(maxsize=3)(self._draw_pass)

    def __getitem__(self, position: int) -> int:
        epoch, place = divmod(position, self._size)
        return int(self._pass(epoch)[place])

    def _draw_pass(self, epoch: int) -> NDArray[np.int64]:
        # A group goes on where the last pass left it, so all its records get their turn.
        numbers = np.concatenate(
            [
                group.take(np.arange(count) + epoch * count % len(group), mode="wrap")
                for group, count in zip(self._groups, self._counts, strict=True)
                if len(group)
            ]
        )
        if self._shuffle:
            np.random.default_rng([self._seed, epoch]).shuffle(numbers)
        return numbers
