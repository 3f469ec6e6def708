"""Faster R-CNN's first stage: the region proposal network (RPN) and its loss.

The RPN is a small class-agnostic detector whose boxes the second stage classifies and refines.
Boxes are ymin, xmin, ymax, xmax in pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.parts.heads import SeparateHeads
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.anchors import AnchorGenerator
from object_detection._src.ops.box_coder import BoxCoder
from object_detection._src.ops.compiled_nms import greedy_picks
from object_detection._src.ops.graphs import compiled
from object_detection._src.ops.matching import Matcher, TargetAssigner
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.sampling import balanced_sample
from object_detection._src.ops.structures import IntOrTensor, Labels, shape_of
from slim.layers import Block
from slim.mode import Mode

CODER = BoxCoder()
_ASSIGNER = TargetAssigner(Matcher((0.3, 0.7), force_match_for_each_box=True), CODER)


@dataclass(frozen=True)
class Sampling:
    """How many anchors or regions are sampled for a loss, and what share may be positive."""

    size: int  # The number of examples per image.
    positive_share: float  # The largest fraction of the examples that may be positive.


class ProposalOutputs(NamedTuple):
    """The region proposal network's predictions for each of the A anchors."""

    features: list[tf.Tensor]  # The hidden layer's output for each feature map.
    anchors: tf.Tensor  # [A, 4], in pixels. An anchor that is not in use has an area of 0.
    box_encodings: tf.Tensor  # [B, A, 4].
    logits: tf.Tensor  # [B, A, 2]: background, object.


class ProposalNetwork(tf.Module):
    """The region proposal network (RPN), which predicts objectness and a box for each anchor."""

    def __init__(
        self,
        hidden: Block,
        heads: SeparateHeads,
        anchors: AnchorGenerator,
        nms: NonMaxSuppression,
        sampling: Sampling,
        *,
        clip_anchors: bool,
    ) -> None:
        """Assembles the network.

        Args:
            hidden: The convolution that is applied to every feature map before the heads.
            heads: The layers that output box encodings and objectness logits.
            anchors: A generator of anchors in pixels.
            nms: The NMS that selects the proposals.
            sampling: How the loss samples anchors.
            clip_anchors: Whether training clips the anchors that cross the image's border, instead
                of leaving them out. Inference always clips.
        """
        super().__init__()
        self.hidden = hidden
        self.heads = heads
        self.anchors = anchors
        self.nms = nms
        self.sampling = sampling
        self.clip_anchors = clip_anchors

    def __call__(
        self, maps: Sequence[tf.Tensor], image_size: Sequence[IntOrTensor], mode: Mode
    ) -> ProposalOutputs:
        """Runs the RPN on feature maps. `image_size` is the padded images' height and width."""
        features = [self.hidden(x, mode) for x in maps]
        unclipped = self.anchors([shape_of(x)[1:3] for x in maps], image_size)
        anchors = box_ops.clip(unclipped, tf.cast([0, 0, *image_size], tf.float32))
        if mode.training and not self.clip_anchors:
            is_inside = tf.reduce_all(anchors == unclipped, axis=1, keepdims=True)
            anchors = tf.where(is_inside, anchors, 0.0)
        box_encodings, logits = self.heads(features, mode)
        return ProposalOutputs(features, anchors, box_encodings, logits)

    def propose(
        self, outputs: ProposalOutputs, true_sizes: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Decodes the RPN's boxes, and selects the proposals by NMS.

        Returns:
            Boxes [B, R, 4] in pixels, sorted by objectness and padded with zeros, and each image's
            number of proposals [B].
        """
        scores = tf.nn.softmax(outputs.logits)[..., 1:]
        is_in_use = box_ops.area(outputs.anchors)[:, tf.newaxis] > 0
        scores = tf.where(is_in_use, scores, -1.0)
        boxes = CODER.decode(outputs.box_encodings, outputs.anchors)[:, :, tf.newaxis]
        windows = box_ops.true_windows(true_sizes, 1)
        if mode.compiles_nms:
            boxes = tf.stop_gradient(boxes[:, :, 0])
            scores = tf.stop_gradient(scores[..., 0])
            return compiled(self._best_boxes)(boxes, scores, windows)
        proposals = self.nms(boxes, scores, windows)
        return tf.stop_gradient(proposals.boxes), proposals.counts

    def _best_boxes(
        self, boxes: tf.Tensor, scores: tf.Tensor, windows: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Runs single-class NMS with ops that XLA supports, giving the same result as `self.nms`.

        Args:
            boxes: [B, A, 4], in pixels.
            scores: [B, A].
            windows: [B, 4]: each image without its padding, to which the boxes are clipped.

        Returns:
            The kept boxes [B, R, 4], padded with zeros, and each image's number of boxes [B].
        """
        nms = self.nms
        scores = tf.where(scores > nms.score_threshold, scores, -math.inf)
        indices, is_valid = greedy_picks(boxes, scores, nms.max_total, nms.iou_threshold)
        kept = box_ops.clip(tf.gather(boxes, indices, batch_dims=1), windows[:, tf.newaxis])
        is_valid &= box_ops.area(kept) > 0
        kept = tf.where(is_valid[..., tf.newaxis], kept, 0.0)
        valid_flags = tf.cast(is_valid, tf.int32)
        # `top_k` keeps the order of ties, so the valid boxes stay sorted by score.
        valid_first = tf.math.top_k(valid_flags, nms.max_total).indices
        return tf.gather(kept, valid_first, batch_dims=1), tf.reduce_sum(valid_flags, 1)

    def loss(
        self, outputs: ProposalOutputs, labels: Labels, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each image's box loss [B] and objectness loss [B], as means over sampled anchors.

        Args:
            outputs: The RPN's predictions.
            labels: The ground truth, with boxes in pixels.
            seed: int64 [2]: the seed for sampling the anchors.
        """
        objectness = tf.ones_like(labels.weights)[..., tf.newaxis] * [0, 1]
        objects = labels._replace(classes=objectness)
        targets = _ASSIGNER(outputs.anchors, objects, tf.constant([1.0, 0.0]))
        is_usable = (targets.class_weights > 0) & (box_ops.area(outputs.anchors) > 0)
        is_positive = targets.match >= 0
        is_sampled = balanced_sample(
            is_usable & is_positive,
            is_usable & ~is_positive & _may_be_negative(outputs, labels),
            self.sampling.size,
            self.sampling.positive_share,
            seed,
        )
        weights = tf.cast(is_sampled, tf.float32)[..., tf.newaxis]
        weights /= tf.maximum(tf.reduce_sum(weights, axis=1, keepdims=True), 1.0)
        errors = tf.where(
            is_sampled[..., tf.newaxis], outputs.box_encodings - targets.box_encodings, 0.0
        )
        box_losses = losses.smooth_l1(errors, weights * targets.code_weights[..., tf.newaxis])
        class_losses = weights * losses.softmax_cross_entropy(outputs.logits, targets.classes)
        return tf.reduce_sum(box_losses, axis=[1, 2]), tf.reduce_sum(class_losses, axis=[1, 2])


def _may_be_negative(outputs: ProposalOutputs, labels: Labels) -> tf.Tensor | bool:
    """Returns bool [B, A]: the anchors that may be sampled as background if they match no object.

    If the labels have no ignored regions, the result is the scalar True. Otherwise, an anchor is
    false in either of two cases:

    1. Its centre is in a region where all classes are ignored, such as a crowd.
    2. Its centre is in a region where objects of some classes may be unlabelled, and the RPN
       currently predicts that the anchor is an object.

    The second case does not exclude all anchors in the region, because the region can be a whole
    image. If every image lacked labels for some class, no background anchors would be left. The
    price is that the RPN is not penalized for some false positives, but the second stage, which
    predicts classes, rejects those.
    """
    centers, _ = box_ops.to_centers(outputs.anchors)
    is_ignored = labels.ignored_at(centers)
    if is_ignored is None:
        return True
    is_predicted_object = outputs.logits[..., 1] > outputs.logits[..., 0]
    is_in_crowd = tf.reduce_all(is_ignored, axis=2)
    may_be_unlabelled_object = is_predicted_object & tf.reduce_any(is_ignored, axis=2)
    return ~(is_in_crowd | may_be_unlabelled_object)
