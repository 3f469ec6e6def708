"""Non-maximum suppression for XLA, on whole batches, in loops whose length is fixed.

On a GPU, the host waits for every condition of a loop that ends by its data.
"""

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops

_ROUNDS = 8
_MOST_COMPARED = 4096


def greedy_picks(
    boxes: tf.Tensor, scores: tf.Tensor, limit: int, iou_threshold: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes boxes [B, A, 4], and scores [B, A] that are -inf where a box is no candidate.

    Returns the rows that NMS keeps, best first, as int32 [B, limit], and which of those are real.
    """
    rows, turns = tf.range(tf.shape(scores)[1]), tf.range(limit)

    def pick(turn: tf.Tensor, scores: tf.Tensor, picks: tf.Tensor) -> tuple[tf.Tensor, ...]:
        best = tf.argmax(scores, 1, tf.int32)[:, tf.newaxis]
        is_real = tf.gather(scores, best, batch_dims=1) > -float("inf")
        overlaps = box_ops.iou(tf.gather(boxes, best, batch_dims=1), boxes)
        left = tf.where((overlaps > iou_threshold) | (rows == best), -float("inf"), scores)
        filled = tf.where(is_real & (turns == turn), best, picks)
        return turn + 1, tf.ensure_shape(left, scores.shape), tf.ensure_shape(filled, picks.shape)

    none = tf.fill([tf.shape(scores)[0], limit], -1)
    picks = tf.while_loop(lambda turn, *_: turn < limit, pick, (0, scores, none))[2]
    return tf.maximum(picks, 0), picks >= 0


def without_duplicates(boxes: tf.Tensor, candidates: tf.Tensor, iou_threshold: float) -> tf.Tensor:
    """Takes boxes [B, A, 4], best first, and bool [B, A]. Returns those of them that NMS keeps.

    Where thousands are kept, a turn for each would be too slow, so all pairs are compared at once
    (Zheng et al. 2020). It is exact for the first `_MOST_COMPARED` boxes, unless more than
    `_ROUNDS` suppress each other in a chain, which near duplicates hardly do.
    """
    count = min(boxes.shape[1], _MOST_COMPARED)
    ranks, first = tf.range(count), boxes[:, :count]
    overlaps = box_ops.iou(first[:, :, tf.newaxis], first[:, tf.newaxis])
    suppresses = (overlaps > iou_threshold) & (ranks[:, tf.newaxis] < ranks)
    kept = candidates[:, :count]
    for _ in range(_ROUNDS):
        kept = candidates[:, :count] & ~tf.reduce_any(suppresses & kept[..., tf.newaxis], 1)
    return tf.concat([kept, candidates[:, count:]], 1)
