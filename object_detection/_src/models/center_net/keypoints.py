"""CenterNet's keypoints, for the objects of one class. Positions are in cells, y first.

Each is regressed from its object's centre, and then moved to a nearby peak of its own heatmap.
"""

import itertools
from dataclasses import dataclass
from typing import Literal

import tensorflow as tf

from object_detection._src.models.center_net import maps
from object_detection._src.models.center_net.loss import (
    Objects,
    Sums,
    has_known_heat,
    ignored_cells,
)
from object_detection._src.models.center_net.maps import CenterNetOutputs
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.losses import Loss
from object_detection._src.ops.structures import shape_of

Ranking = Literal["min_distance", "score_distance_ratio", "score_scaled_distance_ratio"]
_MIN_OVERLAP = 0.7
_FAR = 1e9


@dataclass(frozen=True)
class KeypointHeads:
    """What a task's three heads are named, and which keypoints they hold."""

    task_name: str
    class_index: int  # From 0.
    ids: tuple[int, ...]  # Their places among all of the model's keypoints.
    has_own_offsets: bool  # Or else all keypoints share one map of offsets.

    @property
    def channels(self) -> dict[str, int]:
        """Of the heatmaps, the offsets within a cell and the regression from the centre."""
        count = len(self.ids)
        counts = {
            "heatmap": count,
            "offset": 2 * (count if self.has_own_offsets else 1),
            "regression": 2 * count,
        }
        return {f"{self.task_name}/keypoint/{name}": n for name, n in counts.items()}

    def of(self, outputs: CenterNetOutputs) -> list[tf.Tensor]:
        return [outputs.others[name] for name in self.channels]


@dataclass(frozen=True)
class KeypointLoss:
    """The losses of the three heads."""

    heads: KeypointHeads
    heatmap_loss: Loss
    point_loss: Loss
    spreads: tuple[float, ...]  # Of each keypoint's Gaussian, as a multiple of the centre's.
    radius: int  # Cells this near to a keypoint, or to its object's centre, learn to point at it.
    weights: tuple[float, float, float]

    def __call__(self, outputs: CenterNetOutputs, objects: Objects) -> Sums:
        if objects.labels.keypoints is None:
            return {}
        heatmaps, offsets, regressions = self.heads.of(outputs)
        points = tf.gather(objects.labels.keypoints, self.heads.ids, axis=2) * objects.extent
        is_own = (objects.labels.classes[..., self.heads.class_index] * objects.weights > 0)[
            ..., tf.newaxis
        ]
        is_labelled = is_own & ~tf.math.is_nan(points[..., 0])
        points = tf.where(is_labelled[..., tf.newaxis], points, 0.0)
        weights = tf.cast(is_labelled, tf.float32)
        counts = tf.reduce_sum(weights, [1, 2])

        sigmas = maps.sigmas_of(objects.sizes, _MIN_OVERLAP)[..., tf.newaxis] * self.spreads
        heat = tf.reduce_max(maps.gaussians(tf.floor(points), sigmas, weights, heatmaps), axis=1)
        heat = tf.transpose(heat, [0, 2, 3, 1])
        errors = self.heatmap_loss(heatmaps, heat)
        # A box without a keypoint may hold one that is not labelled, even if of another class.
        lacks = objects.labels.present[..., tf.newaxis] & ~is_labelled
        is_known = outputs.inside & ~_within(objects, lacks, heatmaps)
        is_ignored = ignored_cells(objects.labels.ignored, outputs)
        if is_ignored is not None:
            is_known &= has_known_heat(heat, is_ignored[..., self.heads.class_index, tf.newaxis])

        centers = tf.broadcast_to(objects.cells[:, :, tf.newaxis], tf.shape(points))
        sums = (
            (tf.reduce_sum(tf.where(is_known, errors, 0.0), [1, 2, 3]), counts),
            self._pointing_loss(offsets, tf.floor(points), points, weights),
            self._pointing_loss(regressions, centers, points, weights),
        )
        return {
            name: (factor * total, count)
            for name, factor, (total, count) in zip(
                self.heads.channels, self.weights, sums, strict=True
            )
        }

    def _pointing_loss(
        self, offsets: tf.Tensor, origins: tf.Tensor, points: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The cells around each of the origins [B, N, K, 2] learn their way to its keypoint."""
        square = itertools.product(range(-self.radius, self.radius + 1), repeat=2)
        disc = tf.constant(
            [(y, x) for y, x in square if y * y + x * x <= self.radius**2], tf.float32
        )
        (batch, height, width, _), count = shape_of(offsets), len(self.heads.ids)
        origins, points = (
            tf.transpose(x, [0, 2, 1, 3])[..., tf.newaxis, :] for x in (origins, points)
        )
        cells = origins + disc  # [B, K, N, D, 2].
        is_inside = tf.reduce_all((cells >= 0) & (cells < tf.cast([height, width], tf.float32)), -1)
        weights = tf.where(is_inside, tf.transpose(weights, [0, 2, 1])[..., tf.newaxis], 0.0)
        weights = tf.reshape(weights, [batch, count, -1, 1])
        found = _offsets_at(offsets, tf.reshape(maps.places_of(cells, offsets), [batch, count, -1]))
        errors = self.point_loss(found - tf.reshape(points - cells, tf.shape(found)), weights)
        return tf.reduce_sum(errors, [1, 2, 3]), tf.reduce_sum(weights, [1, 2, 3])


def _offsets_at(offsets: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Takes maps [B, h, w, 2 or 2 * K] and keypoints' cells [B, K, N]. Returns [B, K, N, 2]."""
    batch, count, _ = shape_of(places)
    if offsets.shape[3] > 2:
        places = places * count + tf.range(count)[:, tf.newaxis]
    rows = tf.gather(
        tf.reshape(offsets, [batch, -1, 2]), tf.reshape(places, [batch, -1]), batch_dims=1
    )
    return tf.reshape(rows, [batch, count, -1, 2])


def _within(objects: Objects, chosen: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Takes bool [B, N, K]. Returns bool [B, h, w, K]: the cells in any chosen object's box."""
    rows, columns = (
        tf.abs(tf.range(length, dtype=tf.float32) - objects.centers[..., axis, tf.newaxis])
        <= objects.sizes[..., axis, tf.newaxis] / 2
        for axis, length in enumerate(shape_of(like)[1:3])
    )
    rows, columns, chosen = (tf.cast(x, tf.float32) for x in (rows, columns, chosen))
    return (
        tf.einsum("bnh,bnwk->bhwk", rows, columns[..., tf.newaxis] * chosen[:, :, tf.newaxis]) > 0
    )


@dataclass(frozen=True)
class KeypointDecoding:
    """How regressed keypoints are paired with peaks. The fields have the config's names."""

    heads: KeypointHeads
    keypoint_candidate_score_threshold: float
    num_candidates_per_keypoint: int
    peak_max_pool_kernel_size: int
    unmatched_keypoint_score: float
    box_scale: float
    candidate_search_scale: float
    candidate_ranking_mode: Ranking
    score_distance_offset: float
    score_distance_multiplier: float
    clip_out_of_frame_keypoints: bool

    def __call__(
        self, outputs: CenterNetOutputs, places: tf.Tensor, boxes: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes centres' cells [B, M] and boxes [B, M, 4]. Returns [B, M, K, 2] and [B, M, K]."""
        heatmaps, offsets, regressions = self.heads.of(outputs)
        batch, _, width, count = shape_of(heatmaps)
        found = tf.reshape(maps.read(regressions, places), [batch, -1, count, 2])
        regressed = tf.transpose(
            found + maps.corners(places, width)[:, :, tf.newaxis], [0, 2, 1, 3]
        )
        centers, sides = (x[:, tf.newaxis] for x in box_ops.to_centers(boxes))
        longest = tf.reduce_max(sides, axis=-1)

        peaks, scores = self._candidates(heatmaps, offsets)
        gaps = (
            regressed[..., axis, tf.newaxis] - peaks[:, :, tf.newaxis, :, axis] for axis in range(2)
        )
        is_high = scores[:, :, tf.newaxis] >= self.keypoint_candidate_score_threshold
        distances = tf.where(is_high, tf.sqrt(sum(map(tf.square, gaps))), _FAR)  # [B, K, M, N].
        best = tf.argmax(self._merits(distances, scores[:, :, tf.newaxis], longest), -1, tf.int32)
        best += shape_of(scores)[2] * tf.reshape(tf.range(batch * count), [batch, count, 1])
        peaks, scores = (
            tf.gather(tf.reshape(peaks, [-1, 2]), best),
            tf.gather(tf.reshape(scores, [-1]), best),
        )

        is_matched = (
            (tf.reduce_max(tf.abs(peaks - centers) - sides * (self.box_scale / 2), axis=-1) <= 0)
            & (scores >= self.keypoint_candidate_score_threshold)
            & (
                tf.reduce_min(distances, -1)
                <= longest * self.box_scale * self.candidate_search_scale
            )
        )
        points = tf.where(is_matched[..., tf.newaxis], peaks, regressed)
        scores = tf.where(is_matched, scores, self.unmatched_keypoint_score)
        if self.clip_out_of_frame_keypoints:
            frame = tf.reshape(tf.cast(outputs.true_sizes, tf.float32), [-1, 1, 1, 2]) / maps.STRIDE
            clipped = tf.clip_by_value(points, 0.0, frame)
            points, scores = clipped, tf.where(tf.reduce_all(clipped == points, -1), scores, 0.0)
        return tf.transpose(points, [0, 2, 1, 3]), tf.transpose(scores, [0, 2, 1])

    def _candidates(self, heatmaps: tf.Tensor, offsets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each keypoint's highest peaks [B, K, N, 2], and their scores [B, K, N]."""
        (batch, _, width, count), limit = shape_of(heatmaps), self.num_candidates_per_keypoint
        peaks = tf.reshape(
            maps.peaks_of(heatmaps, self.peak_max_pool_kernel_size), [batch, -1, count]
        )
        padded = tf.pad(tf.transpose(peaks, [0, 2, 1]), [[0, 0], [0, 0], [0, limit]])
        scores, places = tf.math.top_k(padded, limit)
        places = tf.where(scores > 0, places, 0)
        return maps.corners(places, width) + _offsets_at(offsets, places), scores

    def _merits(self, distances: tf.Tensor, scores: tf.Tensor, longest: tf.Tensor) -> tf.Tensor:
        if self.candidate_ranking_mode == "min_distance":
            return -distances
        if self.candidate_ranking_mode == "score_distance_ratio":
            return scores / (distances + self.score_distance_offset)
        return scores / (distances + longest[..., tf.newaxis] * self.score_distance_multiplier)
