"""Non-maximum suppression. The graph's size depends on neither the batch nor the class count."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.compiled_nms import greedy_picks
from object_detection._src.ops.graphs import each_image, is_compiling
from object_detection._src.ops.structures import DetectionBatch, IntOrTensor

_EMPTY = tf.float32.min  # The score of a slot that holds no detection.


def survivors(
    boxes: tf.Tensor, candidates: tf.Tensor, limit: IntOrTensor, iou_threshold: float
) -> tf.Tensor:
    """Takes boxes [B, A, 4], best first. Returns bool [B, A]: the candidates that NMS keeps."""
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
    places = picks + count * tf.range(tf.shape(boxes)[0])[:, tf.newaxis]
    votes = tf.math.unsorted_segment_sum(tf.cast(is_real, tf.float32), places, tf.size(candidates))
    return tf.reshape(votes, tf.shape(candidates)) > 0


class _Candidates(NamedTuple):
    """One image's best detections so far: their scores, classes and rows among the boxes."""

    scores: tf.Tensor
    classes: tf.Tensor
    sources: tf.Tensor


@dataclass(frozen=True)
class NonMaxSuppression:
    """Suppresses on unclipped boxes, then clips, drops what is empty and keeps the best."""

    score_threshold: float
    iou_threshold: float
    max_per_class: int
    max_total: int
    soft_sigma: float = 0.0
    # If set, all classes suppress each other, and a box is reported for this many of them.
    classes_per_box: int | None = None
    relative_to_window: bool = True

    def __call__(
        self, boxes: tf.Tensor, scores: tf.Tensor, windows: tf.Tensor | None = None
    ) -> DetectionBatch:
        """Takes boxes [B, A, 1 or C, 4], scores [B, A, C] and windows [B, 4] to clip to."""
        clips = windows is not None
        if not clips:
            windows = tf.tile([[-1e18, -1e18, 1e18, 1e18]], [tf.shape(scores)[0], 1])
        row = [self.max_total]
        indices = tf.TensorSpec(row, tf.int32)
        specs = tf.TensorSpec([*row, 4]), tf.TensorSpec(row), indices, indices
        parts = each_image(
            lambda image: self._detect(*image, rescale=clips and self.relative_to_window)[:5],
            (tf.stop_gradient(boxes), tf.stop_gradient(scores), windows),
            (*specs, tf.TensorSpec([], tf.int32)),
        )
        return DetectionBatch(*parts)

    def _detect(
        self, boxes: tf.Tensor, scores: tf.Tensor, window: tf.Tensor, *, rescale: bool
    ) -> DetectionBatch:
        zeros = tf.zeros([self.max_total], tf.int32)
        nothing = _Candidates(tf.fill([self.max_total], _EMPTY), zeros, zeros)
        pick = self._pick_by_class if self.classes_per_box is None else self._pick_across_classes
        best = pick(boxes, scores, window, nothing)
        columns = tf.minimum(best.classes, tf.shape(boxes)[1] - 1)
        found = box_ops.clip(tf.gather_nd(boxes, tf.stack([best.sources, columns], 1)), window)
        if rescale:
            found = box_ops.relative_to(found, window)
        filled = best.scores > _EMPTY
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
        # A score under the worst one kept cannot enter the result, nor suppress one that does.
        # So the most confident class goes first, and most classes need no look at all.
        peaks = tf.concat([tf.reduce_max(scores, axis=0), [_EMPTY]], axis=0)
        order = tf.argsort(peaks, direction="DESCENDING", stable=True)

        def min_score(best: _Candidates) -> tf.Tensor:
            return tf.maximum(best.scores[-1], self.score_threshold)

        def add_class(turn: tf.Tensor, best: _Candidates) -> tuple[tf.Tensor, _Candidates]:
            label = tf.gather(order, turn)
            own_boxes = tf.gather(boxes, tf.minimum(label, tf.shape(boxes)[1] - 1), axis=1)
            sources, own_scores = self._suppress(
                own_boxes,
                tf.gather(scores, label, axis=1),
                window,
                min_score(best),
                self.max_per_class,
            )
            return turn + 1, self._merge(
                best, _Candidates(own_scores, tf.fill(tf.shape(sources), label), sources)
            )

        def can_enter(turn: tf.Tensor, best: _Candidates) -> tf.Tensor:
            # Gathered, because OpenVINO cannot slice at a place that a loop counts.
            return tf.gather(peaks, tf.gather(order, turn)) > min_score(best)

        return tf.while_loop(can_enter, add_class, (0, best))[1]

    def _pick_across_classes(
        self, boxes: tf.Tensor, scores: tf.Tensor, window: tf.Tensor, best: _Candidates
    ) -> _Candidates:
        peaks = tf.reduce_max(scores, axis=1)
        columns = tf.minimum(tf.argmax(scores, 1, output_type=tf.int32), tf.shape(boxes)[1] - 1)
        own_boxes = tf.gather(boxes, columns, batch_dims=1)
        sources, kept = self._suppress(
            own_boxes, peaks, window, self.score_threshold, self.max_total
        )
        count = tf.minimum(self.classes_per_box, tf.shape(scores)[1])
        top, classes = tf.math.top_k(tf.gather(scores, sources), count)
        top = tf.minimum(top, kept[:, tf.newaxis])
        top = tf.where(top > self.score_threshold, top, _EMPTY)
        picks = _Candidates(
            tf.reshape(top, [-1]), tf.reshape(classes, [-1]), tf.repeat(sources, count)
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
        sources, scores = tf.image.non_max_suppression_with_scores(
            boxes, scores, limit, self.iou_threshold, min_score, self.soft_sigma
        )
        visible = box_ops.area(box_ops.clip(tf.gather(boxes, sources), window)) > 0
        return sources, tf.where(visible, scores, _EMPTY)

    def _merge(self, best: _Candidates, more: _Candidates) -> _Candidates:
        both = _Candidates(*(tf.concat(pair, axis=0) for pair in zip(best, more, strict=True)))
        order = tf.math.top_k(both.scores, self.max_total).indices
        return _Candidates(*(tf.gather(values, order) for values in both))
