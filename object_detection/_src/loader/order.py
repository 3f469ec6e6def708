"""Decides the order in which training reads the records.

A position is an index into the endless stream of training examples. The record at a position
depends only on the seed and that position, so a run can resume at any step.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Shard(NamedTuple):
    """One training process's slice of each global batch: slice `number` of `total` equal slices."""

    number: int  # From 0.
    total: int


WHOLE = Shard(0, 1)
# The multiples of this number, modulo 1, spread evenly. Every record therefore soon gets its turn.
_GOLDEN_FRACTION = (5**0.5 - 1) / 2


class RecordOrder:
    """An endless sequence of record indices, which can be reshuffled for each epoch."""

    def __init__(
        self,
        groups: Sequence[Sequence[int]],
        weights: Sequence[float],
        seed: int,
        *,
        shuffle: bool,
        repeat_factors: NDArray[np.float64] | None = None,
    ) -> None:
        """Sets up the reading order of the records of one or more datasets.

        Args:
            groups: The record indices of each dataset.
            weights: Each dataset's relative share of an epoch. If empty, every record appears once
                in each epoch.
            seed: The seed of the shuffling.
            shuffle: Whether to shuffle each epoch.
            repeat_factors: By record index, how often a record is read relative to the others of
                its dataset. By default, all of them are read equally often.
        """
        self._repeat_factors = repeat_factors
        self._groups = [np.asarray(group, np.int64) for group in groups]
        self._seed = seed
        self._shuffle = shuffle
        self._counts = [len(group) for group in groups]
        self._size = sum(self._counts)
        if weights:
            ends = np.round(np.cumsum(weights) / sum(weights) * self._size).astype(int)
            self._counts = np.diff(ends, prepend=0).tolist()
        # Several epochs are cached, because parallel readers and mosaics straddle an epoch's end.
        self._epoch_order = functools.lru_cache(maxsize=3)(self._draw_epoch)

    def __getitem__(self, position: int) -> int:
        epoch, index = divmod(position, self._size)
        return int(self._epoch_order(epoch)[index])

    def _draw_epoch(self, epoch: int) -> NDArray[np.int64]:
        """Returns the record indices of one epoch, in the order in which they are read."""
        numbers = np.concatenate(
            [
                self._draw_from(group, count, epoch)
                for group, count in zip(self._groups, self._counts, strict=True)
                if len(group) and count
            ]
        )
        if self._shuffle:
            np.random.default_rng([self._seed, epoch]).shuffle(numbers)
        return numbers

    def _draw_from(self, group: NDArray[np.int64], count: int, epoch: int) -> NDArray[np.int64]:
        """Returns the `count` record indices that one dataset contributes to an epoch."""
        if self._repeat_factors is None:
            # The group continues where the previous epoch stopped, so all of its records get used.
            return group.take(np.arange(count) + epoch * count % len(group), mode="wrap")
        # Systematic sampling: a record's expected number of repeats is only rounded up or down.
        ends = np.cumsum(self._repeat_factors[group])
        offset = epoch * _GOLDEN_FRACTION % 1
        points = (np.arange(count) + offset) * ends[-1] / count
        return group[np.searchsorted(ends[:-1], points, side="right")]
