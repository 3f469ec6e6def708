"""One-to-one matching of least total cost, for a padded batch, in ops that XLA compiles.

It is the shortest augmenting path method of Jonker and Volgenant 1987: objects join one at a time,
each by the cheapest chain of reassignments. All images of a batch take their steps together.
"""

from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops.structures import shape_of

UNMATCHED = -1
_MOST_COST = 1e4  # What a cost is limited to, so that every search ends.


class _Search(NamedTuple):
    """Dijkstra's search from a new object to a free query."""

    is_running: tf.Tensor  # bool [B].
    last: tf.Tensor  # int32 [B]: the query that was reached last, or -1 at the start.
    distances: tf.Tensor  # [B, Q].
    previous: tf.Tensor  # int32 [B, Q]: the query before each on its path, or -1.
    is_reached: tf.Tensor  # bool [B, Q].


def match_one_to_one(costs: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Takes costs [B, N, Q] for each object and query, and bool [B, N], false for padding.

    Returns int32 [B, Q]: each query's object, or `UNMATCHED`. If an image has more objects than
    queries, those are left out that would cost most.
    """
    costs = tf.where(tf.math.is_nan(costs), _MOST_COST, tf.stop_gradient(costs))
    costs = tf.clip_by_value(costs, -_MOST_COST, _MOST_COST)
    batch, rows, queries = shape_of(costs)
    # An image gets a free spare query for each object too many. The other spares are never taken.
    surplus = tf.reduce_sum(tf.cast(present, tf.int32), axis=1) - queries
    is_free = tf.range(tf.maximum(rows - queries, 0)) < surplus[:, tf.newaxis, tf.newaxis]
    spares = tf.where(is_free, 0.0, 10 * _MOST_COST) + tf.zeros_like(costs[..., :1])
    costs = tf.concat([costs, spares], axis=2)
    owners, prices = tf.fill(tf.shape(costs[:, 0]), UNMATCHED), tf.zeros_like(costs[:, 0])
    count = tf.reduce_max(tf.where(present, tf.range(rows) + 1, 0))

    def add_object(row: tf.Tensor, owners: tf.Tensor, prices: tf.Tensor) -> tuple[tf.Tensor, ...]:
        path = _shortest_path(costs, row, tf.gather(present, row, axis=1), owners, prices)
        shortest = _at(path.distances, path.last)[:, tf.newaxis]
        prices += tf.where(path.is_reached, path.distances - shortest, 0.0)
        return row + 1, _reassigned(owners, row, path), prices

    _, owners, _ = tf.while_loop(
        lambda row, *_: row < count,
        add_object,
        (0, owners, prices),
        shape_invariants=(
            tf.TensorShape([]),
            tf.TensorShape([None] * 2),
            tf.TensorShape([None] * 2),
        ),
    )
    return tf.reshape(owners[:, :queries], [batch, queries])


def _shortest_path(
    costs: tf.Tensor, row: tf.Tensor, is_present: tf.Tensor, owners: tf.Tensor, prices: tf.Tensor
) -> _Search:
    columns = tf.range(tf.shape(owners)[1])

    def reach_next(search: _Search) -> list[_Search]:
        # Go on from the object that owns the last query. Its own query costs it nothing more.
        is_start = search.last < 0
        reduced = _at(costs, tf.where(is_start, row, _at(owners, search.last))) - prices
        offset = _at(search.distances, search.last) - _at(reduced, search.last)
        offered = reduced + tf.where(is_start, 0.0, offset)[:, tf.newaxis]
        is_open = search.is_running[:, tf.newaxis] & ~search.is_reached
        is_shorter = is_open & (offered < search.distances)
        distances = tf.where(is_shorter, offered, search.distances)
        nearest = tf.argmin(tf.where(is_open, distances, tf.float32.max), 1, tf.int32)
        return [
            _Search(
                is_running=search.is_running & (_at(owners, nearest) != UNMATCHED),
                last=tf.where(search.is_running, nearest, search.last),
                distances=distances,
                previous=tf.where(is_shorter, search.last[:, tf.newaxis], search.previous),
                is_reached=search.is_reached | (is_open & (columns == nearest[:, tf.newaxis])),
            )
        ]

    start = _Search(
        is_running=is_present,
        last=tf.fill(tf.shape(is_present), -1),
        distances=tf.fill(tf.shape(owners), tf.float32.max),
        previous=tf.fill(tf.shape(owners), -1),
        is_reached=tf.fill(tf.shape(owners), False),
    )
    return tf.while_loop(
        lambda search: tf.reduce_any(search.is_running),
        reach_next,
        [start],
        shape_invariants=[_Search(*(tf.TensorShape([None] * x.shape.rank) for x in start))],
    )[0]


def _reassigned(owners: tf.Tensor, row: tf.Tensor, path: _Search) -> tf.Tensor:
    """Walks the path backwards. Each query on it takes the object of the query before."""
    columns = tf.range(tf.shape(owners)[1])

    def step_back(query: tf.Tensor, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        before = tf.where(query < 0, -1, _at(path.previous, query))
        taken = tf.where(before < 0, row, _at(owners, before))
        return before, tf.where(columns == query[:, tf.newaxis], taken[:, tf.newaxis], owners)

    return tf.while_loop(
        lambda query, _: tf.reduce_any(query >= 0), step_back, (path.last, owners)
    )[1]


def _at(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Returns `values[b, indices[b]]` for each image. An index of -1 gives anything."""
    return tf.gather(values, tf.maximum(indices, 0), batch_dims=1)
