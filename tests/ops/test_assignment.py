import itertools

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.ops.assignment import UNMATCHED, match_one_to_one


def least_total(costs):
    """Tries every way to pair the shorter side with the longer."""
    costs = costs if len(costs) <= costs.shape[1] else costs.T
    ways = itertools.permutations(range(costs.shape[1]), len(costs))
    return min(costs[np.arange(len(costs)), list(way)].sum() for way in ways)


@pytest.mark.parametrize("compiled", [False, True], ids=["plain", "XLA"])
@pytest.mark.parametrize(("objects", "queries"), [(4, 7), (6, 6), (6, 3)])
def test_no_other_matching_costs_less(objects, queries, compiled):
    rng = np.random.default_rng(objects + queries)
    costs = rng.normal(0, 3, (24, objects, queries)).astype(np.float32)
    costs[::2] = costs[::2].round()  # With ties.
    present = rng.random((24, objects)) < np.linspace(0, 1.3, 24)[:, np.newaxis]
    match = tf.function(match_one_to_one, jit_compile=compiled, autograph=False)
    for own, is_present, matches in zip(costs, present, match(costs, present).numpy(), strict=True):
        (columns,) = np.nonzero(matches != UNMATCHED)
        rows = matches[columns]
        assert len(set(rows)) == len(rows) == min(is_present.sum(), queries)
        assert is_present[rows].all()
        assert own[rows, columns].sum() == pytest.approx(least_total(own[is_present]), abs=1e-4)


def test_costs_that_are_no_numbers_do_not_stall_it():
    costs = np.array([[[np.nan] * 3, [np.inf] * 3, [-np.inf, 0, np.nan]]], np.float32)
    assert sorted(match_one_to_one(tf.constant(costs), tf.ones([1, 3], bool))[0]) == [0, 1, 2]
