"""CenterNet (Zhou et al. 2019): objects are the peaks of one heatmap for each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.models.center_net.loss import STRIDE, CenterNetLoss, CenterNetOutputs
from object_detection._src.models.necks import Neck
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import Layer, chain
from slim.mode import Mode

HEADS = ("object_center", "box/scale", "box/offset")
_SAME_HEIGHT = 1e-6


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


class CenterNet(OneStageNetwork[CenterNetOutputs]):
    """Predicts a heatmap, a size and an offset for each cell of one feature map."""

    raw_outputs = ("centers", "sizes", "offsets")

    def __init__(
        self,
        num_classes: int,
        scaling: ChannelScaling,
        backbone: Backbone,
        neck: Neck,
        heads: Sequence[Sequence[Layer]],
        peaks: Peaks,
        loss_function: CenterNetLoss,
    ) -> None:
        """`heads` holds each head's layers, in the order of HEADS."""
        super().__init__()
        self.num_classes, self.max_detections = num_classes, peaks.limit
        self.scaling, self.backbone, self.neck = scaling, backbone, neck
        self.heads, self.peaks, self.loss_function = (
            [list(head) for head in heads],
            peaks,
            loss_function,
        )
        # Without NMS in the config, exports get one that suppresses nothing.
        self.nms = peaks.nms or NonMaxSuppression(0.0, 1.0, peaks.limit, peaks.limit)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        images = images[..., ::-1] if self.scaling.to_bgr else images
        return self.backbone.normalize((images - self.scaling.means) / self.scaling.stddevs)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> CenterNetOutputs:
        (features,) = self.neck(self.backbone(images, mode), mode)
        maps = (tf.cast(chain(head, features, mode), tf.float32) for head in self.heads)
        return CenterNetOutputs(tf.shape(images)[1:3], true_sizes, features, *maps)

    def loss(self, outputs: CenterNetOutputs, labels: Labels) -> Losses:
        return self.loss_function(outputs, labels)

    def decode(self, outputs: CenterNetOutputs) -> tf.Tensor:
        """Returns every cell's box [B, h * w, 4], in cells."""
        batch, height, width, _ = shape_of(outputs.centers)
        index = tf.range(height * width)
        cells = tf.cast(tf.stack([index // width, index % width], axis=1), tf.float32)
        offsets, sizes = (tf.reshape(x, [batch, -1, 2]) for x in (outputs.offsets, outputs.sizes))
        boxes = box_ops.from_centers(cells + offsets, tf.nn.relu(sizes))
        return box_ops.clip(boxes, tf.cast([0, 0, height, width], tf.float32))

    def top_detections(self, outputs: CenterNetOutputs, limit: int) -> DetectionBatch:
        heat = tf.sigmoid(outputs.centers)
        highest = tf.nn.max_pool2d(heat, self.peaks.window, 1, "SAME")
        peaks = tf.reshape(
            tf.where(highest - heat < _SAME_HEIGHT, heat, 0.0), [shape_of(heat)[0], -1]
        )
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
        whole = outputs._replace(true_sizes=outputs.image_size[tf.newaxis])
        peaks = self.top_detections(whole, self.peaks.limit)
        return peaks.boxes, self._by_class(peaks)

    def all_candidates(self, outputs: CenterNetOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every cell, because a tie may move a peak."""
        frame = tf.cast(tf.tile(outputs.image_size, [2]), tf.float32)
        batch = shape_of(outputs.centers)[0]
        scores = tf.reshape(tf.sigmoid(outputs.centers), [batch, -1, self.num_classes])
        return self.decode(outputs) * STRIDE / frame, scores

    def postprocess(self, outputs: CenterNetOutputs) -> DetectionBatch:
        peaks = self.top_detections(outputs, self.peaks.limit)
        if self.peaks.nms is None:
            return peaks
        found = self.peaks.nms(peaks.boxes[:, :, tf.newaxis], self._by_class(peaks))
        return found._replace(sources=tf.gather(peaks.sources, found.sources, batch_dims=1))

    def _by_class(self, peaks: DetectionBatch) -> tf.Tensor:
        return tf.one_hot(peaks.classes, self.num_classes) * peaks.scores[..., tf.newaxis]
