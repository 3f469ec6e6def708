"""CenterNet (Zhou et al. 2019), which detects objects as the peaks of per-class heatmaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from object_detection._src.models.center_net import maps
from object_detection._src.models.center_net.keypoints import KeypointDecoding, KeypointLoss
from object_detection._src.models.center_net.loss import BoxLoss, Objects, Sums
from object_detection._src.models.center_net.maps import STRIDE, CenterNetOutputs
from object_detection._src.models.center_net.masks import MaskTask
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.models.parts.necks import Neck
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import Layer, chain
from slim.mode import Mode


@dataclass(frozen=True)
class ChannelScaling:
    """The input's channel order (RGB or BGR), and its per-channel means and standard deviations.

    The reordering and the standardization are applied to an image before the backbone's own
    normalization.
    """

    to_bgr: bool
    means: Sequence[float]
    stddevs: Sequence[float]


@dataclass(frozen=True)
class Peaks:
    """The settings for turning heatmap peaks into detections."""

    window: int  # The kernel size of the max pool that finds local maxima.
    limit: int  # The maximum number of peaks to keep per image.
    nms: NonMaxSuppression | None  # Optional NMS on the peaks' boxes.


@dataclass(frozen=True)
class Tasks:
    """The losses and decoders for what a CenterNet predicts: boxes, and any masks and keypoints."""

    boxes: BoxLoss
    masks: MaskTask | None
    keypoints: Sequence[tuple[KeypointLoss, KeypointDecoding]]  # A pair per class with keypoints.


class CenterNet(OneStageNetwork[CenterNetOutputs]):
    """Predicts class heatmaps, a box size and a centre offset for each cell of one feature map."""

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
        """Assembles the detector.

        `heads` maps each head's name to one list of layers for each of the neck's feature maps.
        Only a neck of stacked hourglasses has more than one feature map.
        """
        super().__init__()
        self.num_classes = num_classes
        self.max_detections = peaks.limit
        self.scaling = scaling
        self.backbone = backbone
        self.neck = neck
        self.heads = dict(heads)
        self.peaks = peaks
        self.tasks = tasks
        self.has_masks = tasks.masks is not None
        self.num_keypoints = sum(len(loss.heads.ids) for loss, _ in tasks.keypoints)
        # If the config has no NMS, exports get an NMS that suppresses nothing.
        self.nms = peaks.nms or NonMaxSuppression(0.0, 1.0, peaks.limit, peaks.limit)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        if self.scaling.to_bgr:
            images = images[..., ::-1]
        return self.backbone.normalize((images - self.scaling.means) / self.scaling.stddevs)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> CenterNetOutputs:
        features = self.neck(self.backbone(images, mode), mode)
        by_head = {}
        for name, stacks in self.heads.items():
            by_head[name] = [
                tf.cast(chain(layers, feature_map, mode), tf.float32)
                for layers, feature_map in zip(stacks, features, strict=True)
            ]
        return CenterNetOutputs.of(tf.shape(images)[1:3], true_sizes, features, by_head)

    def raw(self, outputs: CenterNetOutputs) -> dict[str, tf.Tensor]:
        tensors = {"centers": outputs.centers, "sizes": outputs.sizes, "offsets": outputs.offsets}
        for index, name in enumerate(sorted(outputs.others)):
            tensors[f"map_{index}"] = outputs.others[name]
        return tensors

    def with_raw(self, outputs: CenterNetOutputs, raw: Sequence[tf.Tensor]) -> CenterNetOutputs:
        others = dict(zip(sorted(outputs.others), raw[3:], strict=True))
        return outputs._replace(centers=raw[0], sizes=raw[1], offsets=raw[2], others=others)

    def loss(self, outputs: CenterNetOutputs, labels: Labels) -> Losses:
        """Returns the box losses, and the mask and keypoint losses if the model has those heads.

        With stacked hourglasses, each loss is averaged over the outputs of all the hourglasses.
        """
        objects = Objects.of(labels, outputs)
        stacks = (*outputs.earlier, outputs)
        by_stack = [self._loss_terms(stack, objects) for stack in stacks]
        terms = {}
        for name in by_stack[0]:
            total = sum(stack_terms[name] for stack_terms in by_stack)
            terms[f"Loss/{name}"] = total / len(stacks)
        return Losses(terms, objects.counts)

    def _loss_terms(self, outputs: CenterNetOutputs, objects: Objects) -> dict[str, tf.Tensor]:
        """Returns each image's loss [B] by head name, for the predictions on one feature map.

        The caller later divides every loss by the number of objects in the batch. That suits the
        box losses, which are sums. The mask and keypoint losses are already means, so they are
        multiplied by the number of objects here, to cancel that division.
        """
        sums: Sums = {}
        if self.tasks.masks:
            sums = self.tasks.masks.loss(outputs, objects)
        for loss, _ in self.tasks.keypoints:
            sums |= loss(outputs, objects)
        num_objects = tf.maximum(tf.reduce_sum(objects.counts), 1.0)
        terms = self.tasks.boxes(outputs, objects)
        # Every term is later divided by the number of objects. Mask and keypoint losses are means
        # over cells or keypoints instead, so multiply by the number of objects to cancel that.
        for name, (total, count) in sums.items():
            terms[name] = total * num_objects / tf.maximum(tf.reduce_sum(count), 1.0)
        return terms

    def decode(self, outputs: CenterNetOutputs) -> tf.Tensor:
        """Returns the box that each cell predicts, as [B, h * w, 4].

        Boxes are ymin, xmin, ymax, xmax in units of cells, clipped to the feature map.
        """
        batch, height, width, _ = shape_of(outputs.centers)
        cells = maps.corners(tf.range(height * width), width)
        offsets = tf.reshape(outputs.offsets, [batch, -1, 2])
        sizes = tf.reshape(outputs.sizes, [batch, -1, 2])
        boxes = box_ops.from_centers(cells + offsets, tf.nn.relu(sizes))
        return box_ops.clip(boxes, tf.cast([0, 0, height, width], tf.float32))

    def top_detections(self, outputs: CenterNetOutputs, limit: int) -> DetectionBatch:
        """Returns each image's `limit` highest heatmap peaks as detections, without NMS."""
        peaks = maps.peaks_of(outputs.centers, self.peaks.window)
        peaks = tf.reshape(peaks, [shape_of(peaks)[0], -1])
        # The padding ensures that `top_k` has at least `limit` values.
        scores, indices = tf.math.top_k(tf.pad(peaks, [[0, 0], [0, limit]]), limit)
        indices = tf.where(scores > 0, indices, 0)
        cells = indices // self.num_classes
        classes = indices % self.num_classes
        extents = tf.cast(tf.tile(outputs.true_sizes, [1, 2]), tf.float32)[:, tf.newaxis] / STRIDE
        boxes = tf.gather(self.decode(outputs), cells, batch_dims=1) / extents
        boxes = tf.where(scores[..., tf.newaxis] > 0, tf.minimum(boxes, 1.0), 0.0)
        counts = tf.math.count_nonzero(scores, axis=1, dtype=tf.int32)
        return DetectionBatch(
            boxes=boxes, scores=scores, classes=classes, sources=cells, counts=counts
        )

    def candidates(self, outputs: CenterNetOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the boxes [B, M, 4] and scores [B, M, C] of the highest heatmap peaks.

        Boxes are ymin, xmin, ymax, xmax, as fractions of the padded image.
        """
        peaks = self.top_detections(_padding_as_image(outputs), self.peaks.limit)
        return peaks.boxes, self._scores_by_class(peaks)

    def details(
        self, outputs: CenterNetOutputs, sources: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        if not self.detail_names:
            return {}
        padded_outputs = _padding_as_image(outputs)
        peaks = self.top_detections(padded_outputs, self.peaks.limit)
        cells = tf.gather(peaks.sources, sources, batch_dims=1)
        classes = tf.gather(peaks.classes, sources, batch_dims=1)
        return self.details_at(padded_outputs, cells, classes)

    def details_at(
        self, outputs: CenterNetOutputs, cells: tf.Tensor, classes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the masks and keypoints of M detections, if the model has heads for them.

        Args:
            outputs: The network's outputs.
            cells: int32 [B, M]: the row-major index of the cell at each detection's centre.
            classes: int32 [B, M]: each detection's class, from 0.

        Returns:
            Any of "masks" [B, M, h, w], "keypoint_scores" [B, M, K] and "keypoints" [B, M, K, 2].
            Keypoints are y, x, as fractions of the image without its padding.
        """
        boxes = tf.gather(self.decode(outputs), cells, batch_dims=1)
        extents = tf.cast(outputs.true_sizes, tf.float32)[:, tf.newaxis] / STRIDE
        details = {}
        if self.tasks.masks:
            clipped_boxes = tf.minimum(boxes, tf.tile(extents, [1, 1, 2]))
            details["masks"] = self.tasks.masks.masks(outputs, classes, clipped_boxes)
        ids: list[int] = []
        points = []
        scores = []
        for _, decode in self.tasks.keypoints:
            # A detection gets zeros for the keypoints of every class but its own.
            is_task_class = classes == decode.heads.class_index
            class_mask = tf.cast(is_task_class, tf.float32)[..., tf.newaxis]
            task_points, task_scores = decode(outputs, cells, boxes)
            ids += decode.heads.ids
            points.append(task_points * class_mask[..., tf.newaxis] / extents[:, tf.newaxis])
            scores.append(task_scores * class_mask)
        if ids:
            id_order = np.argsort(ids).astype("int32")
            details["keypoints"] = tf.gather(tf.concat(points, axis=2), id_order, axis=2)
            details["keypoint_scores"] = tf.gather(tf.concat(scores, axis=2), id_order, axis=2)
        return details

    def all_candidates(self, outputs: CenterNetOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the box [B, h * w, 4] and scores [B, h * w, C] of every heatmap cell.

        Boxes are fractions of the padded image. Unlike `candidates`, this method does not keep only
        the heatmap's peaks. That makes it suitable for comparing an exported model with the
        original: if two neighbouring cells have almost equal scores, a rounding error can change
        which of them is the peak.
        """
        frame = tf.cast(tf.tile(outputs.image_size, [2]), tf.float32)
        batch = shape_of(outputs.centers)[0]
        scores = tf.reshape(tf.sigmoid(outputs.centers), [batch, -1, self.num_classes])
        return self.decode(outputs) * STRIDE / frame, scores

    def postprocess(self, outputs: CenterNetOutputs) -> DetectionBatch:
        peaks = self.top_detections(outputs, self.peaks.limit)
        detections = peaks
        if self.peaks.nms is not None:
            detections = self.peaks.nms(peaks.boxes[:, :, tf.newaxis], self._scores_by_class(peaks))
            cells = tf.gather(peaks.sources, detections.sources, batch_dims=1)
            detections = detections._replace(sources=cells)
        if not self.detail_names:
            return detections
        details = self.details_at(outputs, detections.sources, detections.classes)
        return detections._replace(**details)

    def _scores_by_class(self, peaks: DetectionBatch) -> tf.Tensor:
        """Returns M detections' class scores [B, M, C], which are 0 except for the peak's class."""
        return tf.one_hot(peaks.classes, self.num_classes) * peaks.scores[..., tf.newaxis]


def _padding_as_image(outputs: CenterNetOutputs) -> CenterNetOutputs:
    """Returns `outputs` with each image's unpadded size (`true_sizes`) set to the padded size.

    Coordinates that are decoded from the result are then fractions of the padded image.
    """
    return outputs._replace(true_sizes=outputs.image_size[tf.newaxis])
