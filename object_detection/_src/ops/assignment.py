"""Solves the linear assignment problem (Hungarian matching) in ops that XLA can compile.

The algorithm is the shortest augmenting path method of Jonker and Volgenant 1987. It adds
ground-truth objects to the matching one at a time, each by the cheapest chain of reassignments. The
loops are vectorized over the images of a padded batch. B counts images, N objects and Q the
detector's queries.
"""

from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops.structures import shape_of

UNMATCHED = -1
_MAX_COST = 1e4  # Costs are clipped to this magnitude, so that every search ends.


class _Search(NamedTuple):
    """The state of a Dijkstra search for the shortest augmenting path to an unmatched query."""

    is_running: tf.Tensor  # bool [B]: whether the image's search has yet to reach a free query.
    last: tf.Tensor  # int32 [B]: the query that was reached last, or -1 at the start.
    distances: tf.Tensor  # [B, Q]: the length of the shortest known path to each query.
    previous: tf.Tensor  # int32 [B, Q]: each query's predecessor on that path, or -1.
    is_reached: tf.Tensor  # bool [B, Q]: whether the query's distance is final.


def match_one_to_one(costs: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Matches each image's ground-truth objects to queries one to one, at the least total cost.

    If an image has more objects than queries, the objects that would cost most stay unmatched.

    Args:
        costs: float32 [B, N, Q]: the cost of matching each object to each query.
        present: bool [B, N], false for the rows that are padding.

    Returns:
        int32 [B, Q]: for each query, the index (0 to N - 1) of the object that it is matched to, or
        `UNMATCHED`.
    """
    costs = tf.where(tf.math.is_nan(costs), _MAX_COST, tf.stop_gradient(costs))
    costs = tf.clip_by_value(costs, -_MAX_COST, _MAX_COST)
    batch, rows, queries = shape_of(costs)
    # Spare queries are appended, so that every object can be matched. An image gets one spare at no
    # cost for each surplus object. Its other spares cost so much that they are never taken.
    surplus = tf.reduce_sum(tf.cast(present, tf.int32), axis=1) - queries
    is_free = tf.range(tf.maximum(rows - queries, 0)) < surplus[:, tf.newaxis, tf.newaxis]
    spares = tf.where(is_free, 0.0, 10 * _MAX_COST) + tf.zeros_like(costs[..., :1])
    costs = tf.concat([costs, spares], axis=2)
    owners = tf.fill(tf.shape(costs[:, 0]), UNMATCHED)  # The object that each query is matched to.
    prices = tf.zeros_like(costs[:, 0])  # The queries' dual variables.
    used_rows = tf.reduce_max(tf.where(present, tf.range(rows) + 1, 0))

    def add_object(row: tf.Tensor, owners: tf.Tensor, prices: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Matches each image's object with the index `row` to a query.

        This is the body of a `tf.while_loop`. It returns `row + 1`, the updated `owners` (each
        query's matched object), and the updated `prices` (the queries' dual variables).
        """
        path = _shortest_path(costs, row, tf.gather(present, row, axis=1), owners, prices)
        shortest = _at(path.distances, path.last)[:, tf.newaxis]
        prices += tf.where(path.is_reached, path.distances - shortest, 0.0)
        return row + 1, _reassigned(owners, row, path), prices

    _, owners, _ = tf.while_loop(
        lambda row, *_: row < used_rows,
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
    """Finds each image's shortest augmenting path from the object in `row` to a free query.

    Args:
        costs: [B, N, Q]: the cost of matching each object to each query.
        row: A scalar: the row of the object to add.
        is_present: bool [B]: whether the image has an object in that row.
        owners: int32 [B, Q]: the object that each query is matched to, or `UNMATCHED`.
        prices: [B, Q]: the queries' dual variables, which are subtracted from the costs.
    """
    columns = tf.range(tf.shape(owners)[1])

    def reach_next(search: _Search) -> list[_Search]:
        """Takes one step of the search: updates the distances and visits the nearest query."""
        # The path continues from the object that owns the last query. The offset makes the step
        # from that query to its owner free.
        is_start = search.last < 0
        reduced = _at(costs, tf.where(is_start, row, _at(owners, search.last))) - prices
        offset = _at(search.distances, search.last) - _at(reduced, search.last)
        new_distances = reduced + tf.where(is_start, 0.0, offset)[:, tf.newaxis]
        is_open = search.is_running[:, tf.newaxis] & ~search.is_reached
        is_shorter = is_open & (new_distances < search.distances)
        distances = tf.where(is_shorter, new_distances, search.distances)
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
    """Returns the object that each query is matched to, after augmenting along `path`.

    `owners` [B, Q] holds the matches before the change. Each query on the path takes over the
    object of the query before it. The path's first query takes the new object, `row`.
    """
    columns = tf.range(tf.shape(owners)[1])

    def step_back(query: tf.Tensor, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        before = tf.where(query < 0, -1, _at(path.previous, query))
        taken = tf.where(before < 0, row, _at(owners, before))
        return before, tf.where(columns == query[:, tf.newaxis], taken[:, tf.newaxis], owners)

    return tf.while_loop(
        lambda query, _: tf.reduce_any(query >= 0), step_back, (path.last, owners)
    )[1]


def _at(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Returns `values[b, indices[b]]` for each image b. An index of -1 gives an arbitrary value."""
    return tf.gather(values, tf.maximum(indices, 0), batch_dims=1)
