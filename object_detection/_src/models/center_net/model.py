"""CenterNet (Zhou et al. 2019): objects are the peaks of one heatmap for each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from object_detection._src.models.center_net import maps
from object_detection._src.models.center_net.keypoints import KeypointDecoding, KeypointLoss
from object_detection._src.models.center_net.loss import BoxLoss, Objects
from object_detection._src.models.center_net.maps import STRIDE, CenterNetOutputs
from object_detection._src.models.center_net.masks import MaskTask
from object_detection._src.models.necks import Neck
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import Layer, chain
from slim.mode import Mode


@dataclass(frozen=True)
class ChannelScaling:
    """Comes ahead of the backbone's own normalization."""

    to_bgr: bool
    means: Sequence[float]
    stddevs: Sequence[float]


@dataclass(frozen=True)
class Peaks:
    """How peaks are picked: the max pool's window, the most to keep, and any NMS."""

    window: int
    limit: int
    nms: NonMaxSuppression | None


@dataclass(frozen=True)
class Tasks:
    """What is learnt: boxes, and any masks and keypoints."""

    boxes: BoxLoss
    masks: MaskTask | None
    keypoints: Sequence[tuple[KeypointLoss, KeypointDecoding]]


class CenterNet(OneStageNetwork[CenterNetOutputs]):
    """Predicts a heatmap, a size and an offset for each cell of one feature map."""

    evaluates_loss_by_image = True

    def __init__(
        self,
        num_classes: int,
        scaling: ChannelScaling,
        backbone: Backbone,
        neck: Neck,
        heads: Mapping[str, Sequence[Sequence[Layer]]],
        peaks: Peaks,
        tasks: Tasks,
    ) -> None:
        """`heads` holds each head's layers, for each of the neck's maps."""
        super().__init__()
        self.num_classes, self.max_detections = num_classes, peaks.limit
        self.scaling, self.backbone, self.neck = scaling, backbone, neck
        self.heads, self.peaks, self.tasks = dict(heads), peaks, tasks
        self.has_masks = tasks.masks is not None
        self.num_keypoints = sum(len(loss.heads.ids) for loss, _ in tasks.keypoints)
        # Without NMS in the config, exports get one that suppresses nothing.
        self.nms = peaks.nms or NonMaxSuppression(0.0, 1.0, peaks.limit, peaks.limit)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        images = images[..., ::-1] if self.scaling.to_bgr else images
        return self.backbone.normalize((images - self.scaling.means) / self.scaling.stddevs)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> CenterNetOutputs:
        features = self.neck(self.backbone(images, mode), mode)
        by_head = {
            name: [
                tf.cast(chain(*pair, mode), tf.float32)
                for pair in zip(stacks, features, strict=True)
            ]
            for name, stacks in self.heads.items()
        }
        return CenterNetOutputs.of(tf.shape(images)[1:3], true_sizes, features, by_head)

    def raw(self, outputs: CenterNetOutputs) -> dict[str, tf.Tensor]:
        others = {f"map_{n}": outputs.others[name] for n, name in enumerate(sorted(outputs.others))}
        return {
            "centers": outputs.centers,
            "sizes": outputs.sizes,
            "offsets": outputs.offsets,
        } | others

    def with_raw(self, outputs: CenterNetOutputs, raw: Sequence[tf.Tensor]) -> CenterNetOutputs:
        others = dict(zip(sorted(outputs.others), raw[3:], strict=True))
        return outputs._replace(centers=raw[0], sizes=raw[1], offsets=raw[2], others=others)

    def loss(self, outputs: CenterNetOutputs, labels: Labels) -> Losses:
        """Of stacked hourglasses, the mean of their losses."""
        objects, stacks = Objects.of(labels, outputs), (*outputs.earlier, outputs)
        by_stack = [self._terms(stack, objects) for stack in stacks]
        terms = {
            f"Loss/{name}": sum(x[name] for x in by_stack) / len(stacks) for name in by_stack[0]
        }
        return Losses(terms, objects.counts)

    def _terms(self, outputs: CenterNetOutputs, objects: Objects) -> dict[str, tf.Tensor]:
        sums = self.tasks.masks.loss(outputs, objects) if self.tasks.masks else {}
        for loss, _ in self.tasks.keypoints:
            sums |= loss(outputs, objects)
        # All terms are divided by the number of objects. These are means over other things.
        divisor = tf.maximum(tf.reduce_sum(objects.counts), 1.0)
        return self.tasks.boxes(outputs, objects) | {
            name: total * divisor / tf.maximum(tf.reduce_sum(count), 1.0)
            for name, (total, count) in sums.items()
        }

    def decode(self, outputs: CenterNetOutputs) -> tf.Tensor:
        """Returns every cell's box [B, h * w, 4], in cells."""
        batch, height, width, _ = shape_of(outputs.centers)
        cells = maps.corners(tf.range(height * width), width)
        offsets, sizes = (tf.reshape(x, [batch, -1, 2]) for x in (outputs.offsets, outputs.sizes))
        boxes = box_ops.from_centers(cells + offsets, tf.nn.relu(sizes))
        return box_ops.clip(boxes, tf.cast([0, 0, height, width], tf.float32))

    def top_detections(self, outputs: CenterNetOutputs, limit: int) -> DetectionBatch:
        peaks = maps.peaks_of(outputs.centers, self.peaks.window)
        peaks = tf.reshape(peaks, [shape_of(peaks)[0], -1])
        scores, places = tf.math.top_k(tf.pad(peaks, [[0, 0], [0, limit]]), limit)
        places = tf.where(scores > 0, places, 0)
        cells, classes = places // self.num_classes, places % self.num_classes
        extents = tf.cast(tf.tile(outputs.true_sizes, [1, 2]), tf.float32)[:, tf.newaxis] / STRIDE
        boxes = tf.gather(self.decode(outputs), cells, batch_dims=1) / extents
        boxes = tf.where(scores[..., tf.newaxis] > 0, tf.minimum(boxes, 1.0), 0.0)
        counts = tf.math.count_nonzero(scores, axis=1, dtype=tf.int32)
        return DetectionBatch(boxes, scores, classes, cells, counts)

    def candidates(self, outputs: CenterNetOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns boxes [B, M, 4] as fractions of the padded image, and scores [B, M, C]."""
        peaks = self.top_detections(_without_padding(outputs), self.peaks.limit)
        return peaks.boxes, self._by_class(peaks)

    def details(
        self, outputs: CenterNetOutputs, sources: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        if not self.detail_names:
            return {}
        peaks = self.top_detections(whole := _without_padding(outputs), self.peaks.limit)
        cells, classes = (
            tf.gather(x, sources, batch_dims=1) for x in (peaks.sources, peaks.classes)
        )
        return self.details_at(whole, cells, classes)

    def details_at(
        self, outputs: CenterNetOutputs, cells: tf.Tensor, classes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Takes centres and classes [B, M]. Keypoints are fractions of the image, less padding."""
        boxes, found = tf.gather(self.decode(outputs), cells, batch_dims=1), {}
        extents = tf.cast(outputs.true_sizes, tf.float32)[:, tf.newaxis] / STRIDE
        if self.tasks.masks:
            visible = tf.minimum(boxes, tf.tile(extents, [1, 1, 2]))
            found["masks"] = self.tasks.masks.masks(outputs, classes, visible)
        ids: list[int] = []
        points, scores = [], []
        for _, decode in self.tasks.keypoints:  # Other classes' keypoints are zeros.
            is_own = tf.cast(classes == decode.heads.class_index, tf.float32)[..., tf.newaxis]
            own_points, own_scores = decode(outputs, cells, boxes)
            ids += decode.heads.ids
            points.append(own_points * is_own[..., tf.newaxis] / extents[:, tf.newaxis])
            scores.append(own_scores * is_own)
        for name, parts in (("keypoints", points), ("keypoint_scores", scores)) if ids else ():
            found[name] = tf.gather(
                tf.concat(parts, axis=2), np.argsort(ids).astype("int32"), axis=2
            )
        return found

    def all_candidates(self, outputs: CenterNetOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every cell, because a tie may move a peak."""
        frame = tf.cast(tf.tile(outputs.image_size, [2]), tf.float32)
        batch = shape_of(outputs.centers)[0]
        scores = tf.reshape(tf.sigmoid(outputs.centers), [batch, -1, self.num_classes])
        return self.decode(outputs) * STRIDE / frame, scores

    def postprocess(self, outputs: CenterNetOutputs) -> DetectionBatch:
        found = peaks = self.top_detections(outputs, self.peaks.limit)
        if self.peaks.nms is not None:
            found = self.peaks.nms(peaks.boxes[:, :, tf.newaxis], self._by_class(peaks))
            found = found._replace(sources=tf.gather(peaks.sources, found.sources, batch_dims=1))
        if not self.detail_names:
            return found
        return found._replace(**self.details_at(outputs, found.sources, found.classes))

    def _by_class(self, peaks: DetectionBatch) -> tf.Tensor:
        return tf.one_hot(peaks.classes, self.num_classes) * peaks.scores[..., tf.newaxis]


def _without_padding(outputs: CenterNetOutputs) -> CenterNetOutputs:
    """Takes all of the input for the image."""
    return outputs._replace(true_sizes=outputs.image_size[tf.newaxis])
