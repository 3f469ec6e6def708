"""Non-maximum suppression (NMS) that XLA can compile, for whole batches.

The loops run a fixed number of iterations, because a data-dependent loop condition would force a
GPU-to-host synchronization in every iteration. Boxes are ymin, xmin, ymax, xmax, in any unit.
"""

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops

_ITERATIONS = 8
_MAX_COMPARED_BOXES = 4096


def greedy_picks(
    boxes: tf.Tensor, scores: tf.Tensor, limit: int, iou_threshold: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Runs greedy NMS on a batch, and returns the indices of the boxes that are kept.

    Args:
        boxes: [B, A, 4].
        scores: [B, A], with -inf for a box that must not be picked.
        limit: The maximum number of boxes to keep for each image.
        iou_threshold: A box is suppressed if its IoU with a kept box is above this value.

    Returns:
        The kept boxes' indices as int32 [B, limit], by descending score, and a bool mask [B, limit]
        that is false where an index is only padding.
    """
    rows = tf.range(tf.shape(scores)[1])
    slots = tf.range(limit)

    def pick(slot: tf.Tensor, scores: tf.Tensor, picks: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Runs one NMS step: keeps the best remaining box, and suppresses boxes that overlap it.

        The kept box's index is written to column `slot` of `picks`.
        """
        best = tf.argmax(scores, 1, tf.int32)[:, tf.newaxis]
        is_real = tf.gather(scores, best, batch_dims=1) > -float("inf")
        overlaps = box_ops.iou(tf.gather(boxes, best, batch_dims=1), boxes)
        is_removed = (overlaps > iou_threshold) | (rows == best)
        new_scores = tf.where(is_removed, -float("inf"), scores)
        new_picks = tf.where(is_real & (slots == slot), best, picks)
        return (
            slot + 1,
            tf.ensure_shape(new_scores, scores.shape),
            tf.ensure_shape(new_picks, picks.shape),
        )

    no_picks = tf.fill([tf.shape(scores)[0], limit], -1)
    picks = tf.while_loop(lambda slot, *_: slot < limit, pick, (0, scores, no_picks))[2]
    return tf.maximum(picks, 0), picks >= 0


def without_duplicates(boxes: tf.Tensor, candidates: tf.Tensor, iou_threshold: float) -> tf.Tensor:
    """Runs Cluster-NMS (Zheng et al. 2020) on near-duplicate boxes, and marks the boxes to keep.

    All pairs of boxes are compared in parallel, because greedy NMS needs one iteration per kept
    box, which is too slow when thousands are kept.

    The result can differ from greedy NMS in two ways. First, only the `_MAX_COMPARED_BOXES`
    highest-scoring boxes can be suppressed. Second, a chain in which each box overlaps the next may
    be resolved wrongly if it is longer than `_ITERATIONS` boxes. Such chains are rare among
    near-duplicates.

    Args:
        boxes: [B, A, 4], sorted by falling score.
        candidates: bool [B, A]: the boxes to consider. The others are neither kept nor suppress any
            box.
        iou_threshold: A box is suppressed if its IoU with a kept box is above this value.

    Returns:
        bool [B, A]: the candidates that are kept.
    """
    count = min(boxes.shape[1], _MAX_COMPARED_BOXES)
    ranks = tf.range(count)
    compared = boxes[:, :count]
    overlaps = box_ops.iou(compared[:, :, tf.newaxis], compared[:, tf.newaxis])
    suppresses = (overlaps > iou_threshold) & (ranks[:, tf.newaxis] < ranks)
    kept = candidates[:, :count]
    for _ in range(_ITERATIONS):
        kept = candidates[:, :count] & ~tf.reduce_any(suppresses & kept[..., tf.newaxis], 1)
    return tf.concat([kept, candidates[:, count:]], 1)
