"""Batched multi-class non-maximum suppression (NMS).

Images and classes are handled in TensorFlow loops, so the graph's size does not grow with their
number. Boxes are ymin, xmin, ymax, xmax, in any unit.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.compiled_nms import greedy_picks
from object_detection._src.ops.graphs import each_image, is_compiling
from object_detection._src.ops.structures import DetectionBatch, IntOrTensor

_EMPTY_SCORE = tf.float32.min  # The score of a slot that holds no detection.


def survivors(
    boxes: tf.Tensor, candidates: tf.Tensor, limit: IntOrTensor, iou_threshold: float
) -> tf.Tensor:
    """Runs class-agnostic NMS on sorted boxes, and returns bool [B, A], true for the boxes kept.

    Args:
        boxes: [B, A, 4], sorted by falling score.
        candidates: bool [B, A]: the boxes to consider. The others are neither kept nor suppress any
            box.
        limit: The maximum number of boxes to keep for each image.
        iou_threshold: A box is suppressed if its IoU with a kept box is above this value.
    """
    count = tf.shape(boxes)[1]
    scores = tf.where(candidates, tf.cast(count - tf.range(count), tf.float32), -math.inf)
    if is_compiling():
        picks, is_real = greedy_picks(boxes, scores, int(limit), iou_threshold)
    else:
        picks, lengths = tf.map_fn(
            lambda image: tf.raw_ops.NonMaxSuppressionV4(
                boxes=image[0],
                scores=image[1],
                max_output_size=limit,
                iou_threshold=iou_threshold,
                score_threshold=0.0,
                pad_to_max_output_size=True,
            )[:],
            (boxes, scores),
            fn_output_signature=(tf.int32, tf.int32),
        )
        is_real = tf.sequence_mask(lengths, limit)
    flat_indices = picks + count * tf.range(tf.shape(boxes)[0])[:, tf.newaxis]
    times_picked = tf.math.unsorted_segment_sum(
        tf.cast(is_real, tf.float32), flat_indices, tf.size(candidates)
    )
    return tf.reshape(times_picked, tf.shape(candidates)) > 0


class _Candidates(NamedTuple):
    """One image's detections, as parallel tensors of scores, classes and input box indices."""

    scores: tf.Tensor
    classes: tf.Tensor
    sources: tf.Tensor


@dataclass(frozen=True)
class NonMaxSuppression:
    """Turns a batch's boxes and class scores into detections, by multi-class NMS.

    Suppression runs on the unclipped boxes. The boxes are then clipped to a window, usually the
    image without its padding. Boxes with no area left are dropped, and the `max_total`
    highest-scoring boxes are kept.
    """

    score_threshold: float
    iou_threshold: float
    max_per_class: int
    max_total: int
    soft_sigma: float = 0.0  # Soft-NMS's sigma. 0 gives ordinary NMS.
    # If set, NMS is class-agnostic, and each kept box is reported for up to this many classes.
    classes_per_box: int | None = None
    relative_to_window: bool = True  # Whether boxes are returned as fractions of the window.
    # If set, only these columns of the scores can give a detection or suppress a box.
    columns: tuple[int, ...] | None = None

    def __call__(
        self, boxes: tf.Tensor, scores: tf.Tensor, windows: tf.Tensor | None = None
    ) -> DetectionBatch:
        """Returns each image's detections, by falling score, padded to `max_total`.

        Args:
            boxes: [B, A, 1, 4], or [B, A, C, 4] if each class has its own box.
            scores: [B, A, C].
            windows: [B, 4]: the box to clip each image's detections to, or None for no clipping.
        """
        if self.columns is not None:
            all_columns = tf.range(tf.shape(scores)[2])
            is_wanted = tf.reduce_any(tf.equal(all_columns[:, tf.newaxis], self.columns), axis=1)
            scores = tf.where(is_wanted, scores, _EMPTY_SCORE)
        has_windows = windows is not None
        if not has_windows:
            windows = tf.tile([[-1e18, -1e18, 1e18, 1e18]], [tf.shape(scores)[0], 1])
        rescale = has_windows and self.relative_to_window
        specs = {
            "boxes": tf.TensorSpec([self.max_total, 4]),
            "scores": tf.TensorSpec([self.max_total]),
            "classes": tf.TensorSpec([self.max_total], tf.int32),
            "sources": tf.TensorSpec([self.max_total], tf.int32),
            "counts": tf.TensorSpec([], tf.int32),
        }

        def detect(image: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
            found = self._detect(*image, rescale=rescale)
            return tuple(getattr(found, name) for name in specs)

        inputs = (tf.stop_gradient(boxes), tf.stop_gradient(scores), windows)
        fields = each_image(detect, inputs, tuple(specs.values()))
        return DetectionBatch(**dict(zip(specs, fields, strict=True)))

    def _detect(
        self, boxes: tf.Tensor, scores: tf.Tensor, window: tf.Tensor, *, rescale: bool
    ) -> DetectionBatch:
        """Runs NMS on one image, and returns its detections without a batch axis.

        The boxes are clipped to the box `window`. With `rescale`, their coordinates are also
        converted to fractions of `window`.
        """
        zeros = tf.zeros([self.max_total], tf.int32)
        empty = _Candidates(tf.fill([self.max_total], _EMPTY_SCORE), zeros, zeros)
        if self.classes_per_box is None:
            best = self._pick_by_class(boxes, scores, window, empty)
        else:
            best = self._pick_across_classes(boxes, scores, window, empty)
        columns = tf.minimum(best.classes, tf.shape(boxes)[1] - 1)
        found = box_ops.clip(tf.gather_nd(boxes, tf.stack([best.sources, columns], 1)), window)
        if rescale:
            found = box_ops.relative_to(found, window)
        filled = best.scores > _EMPTY_SCORE
        return DetectionBatch(
            boxes=tf.where(filled[:, tf.newaxis], found, 0.0),
            scores=tf.where(filled, best.scores, 0.0),
            classes=tf.where(filled, best.classes, 0),
            sources=tf.where(filled, best.sources, 0),
            counts=tf.reduce_sum(tf.cast(filled, tf.int32)),
        )

    def _pick_by_class(
        self, boxes: tf.Tensor, scores: tf.Tensor, window: tf.Tensor, best: _Candidates
    ) -> _Candidates:
        """Runs per-class NMS on one image, and returns the `max_total` best detections.

        The result is chosen from the boxes that NMS keeps and from `best`, the detections so far.
        """
        # A box that scores below the worst kept detection cannot enter the result, nor suppress a
        # box that does. So the classes go in order of their top score, and most can be skipped.
        top_scores = tf.concat([tf.reduce_max(scores, axis=0), [_EMPTY_SCORE]], axis=0)
        order = tf.argsort(top_scores, direction="DESCENDING", stable=True)

        def min_score(best: _Candidates) -> tf.Tensor:
            return tf.maximum(best.scores[-1], self.score_threshold)

        def add_class(rank: tf.Tensor, best: _Candidates) -> tuple[tf.Tensor, _Candidates]:
            label = tf.gather(order, rank)
            class_boxes = tf.gather(boxes, tf.minimum(label, tf.shape(boxes)[1] - 1), axis=1)
            sources, class_scores = self._suppress(
                class_boxes,
                tf.gather(scores, label, axis=1),
                window,
                min_score(best),
                self.max_per_class,
            )
            return rank + 1, self._merge(
                best, _Candidates(class_scores, tf.fill(tf.shape(sources), label), sources)
            )

        def can_enter(rank: tf.Tensor, best: _Candidates) -> tf.Tensor:
            """Returns whether the next class to process can still contribute a detection.

            It can if its top score is above both the score threshold and the lowest score in
            `best`.
            """
            # This uses `tf.gather`, because OpenVINO cannot slice at a loop counter.
            return tf.gather(top_scores, tf.gather(order, rank)) > min_score(best)

        return tf.while_loop(can_enter, add_class, (0, best))[1]

    def _pick_across_classes(
        self, boxes: tf.Tensor, scores: tf.Tensor, window: tf.Tensor, best: _Candidates
    ) -> _Candidates:
        """Runs class-agnostic NMS on one image, and merges the kept boxes into `best`.

        NMS uses the box and the score of each anchor's highest-scoring class. Each kept anchor then
        gives up to `classes_per_box` detections: one for each of its top classes whose score is
        above the threshold.
        """
        top_scores = tf.reduce_max(scores, axis=1)
        columns = tf.minimum(tf.argmax(scores, 1, output_type=tf.int32), tf.shape(boxes)[1] - 1)
        class_boxes = tf.gather(boxes, columns, batch_dims=1)
        sources, kept_scores = self._suppress(
            class_boxes, top_scores, window, self.score_threshold, self.max_total
        )
        count = tf.minimum(self.classes_per_box, tf.shape(scores)[1])
        class_scores, classes = tf.math.top_k(tf.gather(scores, sources), count)
        class_scores = tf.minimum(class_scores, kept_scores[:, tf.newaxis])
        class_scores = tf.where(class_scores > self.score_threshold, class_scores, _EMPTY_SCORE)
        picks = _Candidates(
            tf.reshape(class_scores, [-1]), tf.reshape(classes, [-1]), tf.repeat(sources, count)
        )
        return self._merge(best, picks)

    def _suppress(
        self,
        boxes: tf.Tensor,
        scores: tf.Tensor,
        window: tf.Tensor,
        min_score: tf.Tensor,
        limit: int,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Runs NMS on boxes [A, 4] with scores [A], and returns the kept boxes' indices and scores.

        At most `limit` boxes are kept, all with scores above `min_score`. A kept box that has no
        area inside the box `window` gets the score `_EMPTY_SCORE`, which marks it as padding.
        """
        sources, scores = tf.image.non_max_suppression_with_scores(
            boxes, scores, limit, self.iou_threshold, min_score, self.soft_sigma
        )
        visible = box_ops.area(box_ops.clip(tf.gather(boxes, sources), window)) > 0
        return sources, tf.where(visible, scores, _EMPTY_SCORE)

    def _merge(self, best: _Candidates, more: _Candidates) -> _Candidates:
        """Returns the `max_total` highest-scoring detections of two lists, by falling score."""
        both = _Candidates(*(tf.concat(pair, axis=0) for pair in zip(best, more, strict=True)))
        order = tf.math.top_k(both.scores, self.max_total).indices
        return _Candidates(*(tf.gather(values, order) for values in both))
