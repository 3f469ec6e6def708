"""The losses and the decoding of CenterNet's keypoints, for the objects of one class.

Each keypoint is regressed from its object's centre, and then snapped to a nearby peak of that
keypoint's heatmap. Positions are (y, x), in cells of the output feature map. K is the number of
keypoints that the class has.
"""

import itertools
from dataclasses import dataclass
from typing import Literal

import tensorflow as tf

from object_detection._src.models.center_net import maps
from object_detection._src.models.center_net.loss import (
    Objects,
    Sums,
    counts_in_loss,
    ignored_cells,
)
from object_detection._src.models.center_net.maps import CenterNetOutputs
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.losses import Loss
from object_detection._src.ops.structures import IntOrTensor, shape_of

Ranking = Literal["min_distance", "score_distance_ratio", "score_scaled_distance_ratio"]
_MIN_OVERLAP = 0.7  # The IoU from which the size of a keypoint's Gaussian is derived.
_EXCLUDED_DISTANCE = 1e9  # The distance given to a candidate peak whose score is too low.


@dataclass(frozen=True)
class KeypointHeads:
    """Describes the heatmap, offset and regression heads that predict one class's keypoints."""

    task_name: str
    class_index: int  # The class that has these keypoints, from 0.
    ids: tuple[int, ...]  # The indices of the task's keypoints among all of the model's keypoints.
    has_own_offsets: bool  # Whether each keypoint has its own offset map, instead of sharing one.

    @property
    def channels(self) -> dict[str, int]:
        """The channel count of each head by name, in the order heatmap, offset, regression.

        The offset head locates a keypoint within its cell. The regression head locates a keypoint
        relative to its object's centre.
        """
        num_keypoints = len(self.ids)
        num_offset_maps = num_keypoints if self.has_own_offsets else 1
        prefix = f"{self.task_name}/keypoint"
        return {
            f"{prefix}/heatmap": num_keypoints,
            f"{prefix}/offset": 2 * num_offset_maps,
            f"{prefix}/regression": 2 * num_keypoints,
        }

    def of(self, outputs: CenterNetOutputs) -> list[tf.Tensor]:
        """Returns this class's keypoint heatmap, offset map and regression map from `outputs`."""
        return [outputs.others[name] for name in self.channels]


@dataclass(frozen=True)
class KeypointLoss:
    """Computes the heatmap, offset and regression losses for the keypoints of one class."""

    heads: KeypointHeads
    heatmap_loss: Loss
    point_loss: Loss  # For the offset and regression heads.
    # The standard deviation of each keypoint's Gaussian, as a multiple of the object centre's.
    spreads: tuple[float, ...]
    # The offset head is trained within this many cells of a keypoint, and the regression head
    # within this many cells of an object's centre.
    radius: int
    weights: tuple[float, float, float]  # The weights of the heatmap, offset and regression losses.

    def __call__(self, outputs: CenterNetOutputs, objects: Objects) -> Sums:
        """Returns a dict from each keypoint head's name to a pair: (loss sum, number of targets).

        Both tensors are [B], with one value per image. The dict is empty if the ground truth has no
        keypoints.
        """
        if objects.labels.keypoints is None:
            return {}
        heatmaps, offsets, regressions = self.heads.of(outputs)
        points = tf.gather(objects.labels.keypoints, self.heads.ids, axis=2) * objects.extent
        is_task_class = objects.labels.classes[..., self.heads.class_index] * objects.weights > 0
        is_labelled = is_task_class[..., tf.newaxis] & ~tf.math.is_nan(points[..., 0])
        points = tf.where(is_labelled[..., tf.newaxis], points, 0.0)
        weights = tf.cast(is_labelled, tf.float32)
        counts = tf.reduce_sum(weights, [1, 2])

        sigmas = maps.sigmas_of(objects.sizes, _MIN_OVERLAP)[..., tf.newaxis] * self.spreads
        gaussians = maps.gaussians(tf.floor(points), sigmas, weights, heatmaps)
        targets = tf.transpose(tf.reduce_max(gaussians, axis=1), [0, 2, 3, 1])
        cell_losses = self.heatmap_loss(heatmaps, targets)
        # A box without a label for a keypoint may still contain that keypoint, even if the box is
        # of another class. So the keypoint's heatmap has no loss within that box.
        is_unlabelled = objects.labels.present[..., tf.newaxis] & ~is_labelled
        is_known = outputs.inside & ~_cells_in_boxes(objects, is_unlabelled, heatmaps)
        is_ignored = ignored_cells(objects.labels.ignored, outputs)
        if is_ignored is not None:
            is_known &= counts_in_loss(targets, is_ignored[..., self.heads.class_index, tf.newaxis])

        centers = tf.broadcast_to(objects.cells[:, :, tf.newaxis], tf.shape(points))
        sums = (
            (tf.reduce_sum(tf.where(is_known, cell_losses, 0.0), [1, 2, 3]), counts),
            self._displacement_loss(offsets, tf.floor(points), points, weights),
            self._displacement_loss(regressions, centers, points, weights),
        )
        weighted_sums = {}
        for name, factor, (total, count) in zip(
            self.heads.channels, self.weights, sums, strict=True
        ):
            weighted_sums[name] = (factor * total, count)
        return weighted_sums

    def _displacement_loss(
        self, offsets: tf.Tensor, origins: tf.Tensor, points: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Computes the regression loss of a head that predicts vectors from cells to keypoints.

        For each keypoint, the feature map cells within `self.radius` of an origin cell are trained
        to predict the vector from their own position to the keypoint. For the offset head, the
        origin is the cell that contains the keypoint. For the regression head, it is the cell that
        contains the object's centre.

        Args:
            offsets: [B, h, w, 2 or 2 * K]: the predicted vectors (y, x).
            origins: [B, N, K, 2]: the origin cell (y, x) for each of N objects and K keypoints.
            points: [B, N, K, 2]: the ground-truth keypoints.
            weights: [B, N, K]: 1 for a labelled keypoint, and otherwise 0.

        Returns:
            Each image's summed loss [B], and the number of vectors in that sum [B].
        """
        square = itertools.product(range(-self.radius, self.radius + 1), repeat=2)
        disc = tf.constant(
            [(y, x) for y, x in square if y * y + x * x <= self.radius**2], tf.float32
        )
        batch, height, width, _ = shape_of(offsets)
        num_keypoints = len(self.heads.ids)
        origins = tf.transpose(origins, [0, 2, 1, 3])[..., tf.newaxis, :]
        points = tf.transpose(points, [0, 2, 1, 3])[..., tf.newaxis, :]
        cells = origins + disc  # [B, K, N, cells in the disc, 2].
        is_inside = tf.reduce_all((cells >= 0) & (cells < tf.cast([height, width], tf.float32)), -1)
        weights = tf.where(is_inside, tf.transpose(weights, [0, 2, 1])[..., tf.newaxis], 0.0)
        weights = tf.reshape(weights, [batch, num_keypoints, -1, 1])
        indices = tf.reshape(maps.cell_indices(cells, offsets), [batch, num_keypoints, -1])
        predicted = _offsets_at(offsets, indices)
        targets = tf.reshape(points - cells, tf.shape(predicted))
        cell_losses = self.point_loss(predicted - targets, weights)
        return tf.reduce_sum(cell_losses, [1, 2, 3]), tf.reduce_sum(weights, [1, 2, 3])


def _offsets_at(offsets: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Gathers the predicted (y, x) offsets at N cells for each of K keypoints, as [B, K, N, 2].

    Args:
        offsets: [B, h, w, 2] if the keypoints share their offsets, or else [B, h, w, 2 * K].
        indices: int32 [B, K, N]: row-major cell indices.
    """
    batch, num_keypoints, _ = shape_of(indices)
    if offsets.shape[3] > 2:
        indices = indices * num_keypoints + tf.range(num_keypoints)[:, tf.newaxis]
    flat_offsets = tf.reshape(offsets, [batch, -1, 2])
    gathered = tf.gather(flat_offsets, tf.reshape(indices, [batch, -1]), batch_dims=1)
    return tf.reshape(gathered, [batch, num_keypoints, -1, 2])


def _cells_in_boxes(objects: Objects, is_selected: tf.Tensor, heatmaps: tf.Tensor) -> tf.Tensor:
    """Returns a bool mask [B, h, w, K] of the heatmap cells that lie in the boxes of some objects.

    Channel k of the mask covers the box of every object n for which `is_selected[b, n, k]` is true.

    Args:
        objects: The ground truth.
        is_selected: bool [B, N, K], for N objects and K keypoints.
        heatmaps: [B, h, w, K]. Only the height and width are used.
    """

    def is_within(length: IntOrTensor, axis: int) -> tf.Tensor:
        positions = tf.range(length, dtype=tf.float32)
        distances = tf.abs(positions - objects.centers[..., axis, tf.newaxis])
        return distances <= objects.sizes[..., axis, tf.newaxis] / 2

    _, height, width, _ = shape_of(heatmaps)
    in_rows = is_within(height, 0)
    in_columns = is_within(width, 1)
    rows = tf.cast(in_rows, tf.float32)
    columns = tf.cast(in_columns, tf.float32)
    selected = tf.cast(is_selected, tf.float32)
    selected_columns = columns[..., tf.newaxis] * selected[:, :, tf.newaxis]
    return tf.einsum("bnh,bnwk->bhwk", rows, selected_columns) > 0


@dataclass(frozen=True)
class KeypointDecoding:
    """Decodes keypoints by snapping each regressed position to a nearby heatmap peak.

    Every attribute except `heads` is copied from the field of the same name in the config's
    `keypoint_estimation_task` block.
    """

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
        """Returns the keypoints [B, M, K, 2] of M detections, and their scores [B, M, K].

        Keypoints are (y, x), in cells of the output feature map. Each is regressed from the
        object's centre, and then snapped to a nearby heatmap peak. A keypoint without a suitable
        peak keeps its regressed position, and gets the score `unmatched_keypoint_score`.

        Args:
            outputs: The network's outputs.
            places: int32 [B, M]: the row-major index of the cell at each detection's centre.
            boxes: [B, M, 4]: ymin, xmin, ymax, xmax, in cells.
        """
        heatmaps, offsets, regressions = self.heads.of(outputs)
        batch, _, width, num_keypoints = shape_of(heatmaps)
        from_centers = tf.reshape(maps.read(regressions, places), [batch, -1, num_keypoints, 2])
        regressed = from_centers + maps.corners(places, width)[:, :, tf.newaxis]
        regressed = tf.transpose(regressed, [0, 2, 1, 3])  # [B, K, M, 2].
        centers, sizes = box_ops.to_centers(boxes)
        centers = centers[:, tf.newaxis]
        sizes = sizes[:, tf.newaxis]
        longer_sides = tf.reduce_max(sizes, axis=-1)

        # Choose the best of the N candidate peaks for each regressed keypoint.
        peaks, scores = self._candidates(heatmaps, offsets)
        is_confident = scores[:, :, tf.newaxis] >= self.keypoint_candidate_score_threshold
        squared_distances = sum(
            tf.square(regressed[..., axis, tf.newaxis] - peaks[:, :, tf.newaxis, :, axis])
            for axis in range(2)
        )  # [B, K, M, N].
        distances = tf.where(is_confident, tf.sqrt(squared_distances), _EXCLUDED_DISTANCE)
        ranking_scores = self._ranking_scores(distances, scores[:, :, tf.newaxis], longer_sides)
        best = tf.argmax(ranking_scores, -1, tf.int32)
        num_candidates = shape_of(scores)[2]
        heatmap_indices = tf.reshape(tf.range(batch * num_keypoints), [batch, num_keypoints, 1])
        best += num_candidates * heatmap_indices
        peaks = tf.gather(tf.reshape(peaks, [-1, 2]), best)
        scores = tf.gather(tf.reshape(scores, [-1]), best)

        # Accept the peak if it is in the scaled box and confident, and any candidate is near.
        overshoots = tf.abs(peaks - centers) - sizes * (self.box_scale / 2)
        is_matched = tf.reduce_max(overshoots, axis=-1) <= 0
        is_matched &= scores >= self.keypoint_candidate_score_threshold
        nearest_distances = tf.reduce_min(distances, -1)
        search_radii = longer_sides * self.box_scale * self.candidate_search_scale
        is_matched &= nearest_distances <= search_radii
        points = tf.where(is_matched[..., tf.newaxis], peaks, regressed)
        scores = tf.where(is_matched, scores, self.unmatched_keypoint_score)
        if self.clip_out_of_frame_keypoints:
            frame = tf.reshape(tf.cast(outputs.true_sizes, tf.float32), [-1, 1, 1, 2]) / maps.STRIDE
            clipped = tf.clip_by_value(points, 0.0, frame)
            scores = tf.where(tf.reduce_all(clipped == points, -1), scores, 0.0)
            points = clipped
        return tf.transpose(points, [0, 2, 1, 3]), tf.transpose(scores, [0, 2, 1])

    def _candidates(self, heatmaps: tf.Tensor, offsets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the positions [B, K, N, 2] and scores [B, K, N] of each heatmap's top N peaks."""
        batch, _, width, num_keypoints = shape_of(heatmaps)
        limit = self.num_candidates_per_keypoint
        peaks = maps.peaks_of(heatmaps, self.peak_max_pool_kernel_size)
        peaks = tf.reshape(peaks, [batch, -1, num_keypoints])
        # The padding ensures that `top_k` has at least `limit` values.
        padded = tf.pad(tf.transpose(peaks, [0, 2, 1]), [[0, 0], [0, 0], [0, limit]])
        scores, indices = tf.math.top_k(padded, limit)
        indices = tf.where(scores > 0, indices, 0)
        return maps.corners(indices, width) + _offsets_at(offsets, indices), scores

    def _ranking_scores(
        self, distances: tf.Tensor, scores: tf.Tensor, longer_sides: tf.Tensor
    ) -> tf.Tensor:
        """Rates the candidate peaks by `candidate_ranking_mode`. A higher value is a better match.

        Args:
            distances: [B, K, M, N]: from each regressed keypoint to each candidate peak.
            scores: [B, K, 1, N]: the candidates' heatmap scores.
            longer_sides: [B, 1, M]: the longer side of each detection's box.
        """
        if self.candidate_ranking_mode == "min_distance":
            return -distances
        if self.candidate_ranking_mode == "score_distance_ratio":
            return scores / (distances + self.score_distance_offset)
        return scores / (distances + longer_sides[..., tf.newaxis] * self.score_distance_multiplier)
