"""The first stage: a small detector of "any object", whose boxes the second stage examines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.heads import SeparateHeads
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
    """How many examples an image gives the loss, and the most that may be positive."""

    size: int
    positive_share: float


class ProposalOutputs(NamedTuple):
    """What the region proposal network predicts for each anchor."""

    features: list[tf.Tensor]
    anchors: tf.Tensor  # [A, 4], in pixels. One that is not in use has no area.
    box_encodings: tf.Tensor  # [B, A, 4].
    logits: tf.Tensor  # [B, A, 2]: background, object.


class ProposalNetwork(tf.Module):
    """The region proposal network (RPN)."""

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
        """Without `clip_anchors`, training leaves out the anchors that cross the image's border."""
        super().__init__()
        self.hidden, self.heads, self.anchors = hidden, heads, anchors
        self.nms, self.sampling, self.clip_anchors = nms, sampling, clip_anchors

    def __call__(
        self, maps: Sequence[tf.Tensor], image_size: Sequence[IntOrTensor], mode: Mode
    ) -> ProposalOutputs:
        features = [self.hidden(x, mode) for x in maps]
        whole = self.anchors([shape_of(x)[1:3] for x in maps], image_size)
        anchors = box_ops.clip(whole, tf.cast([0, 0, *image_size], tf.float32))
        if mode.training and not self.clip_anchors:
            anchors = tf.where(tf.reduce_all(anchors == whole, axis=1, keepdims=True), anchors, 0.0)
        return ProposalOutputs(features, anchors, *self.heads(features, mode))

    def propose(
        self, outputs: ProposalOutputs, true_sizes: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns boxes [B, R, 4] in pixels, best first, and how many [B] of them are real."""
        scores = tf.nn.softmax(outputs.logits)[..., 1:]
        scores = tf.where(box_ops.area(outputs.anchors)[:, tf.newaxis] > 0, scores, -1.0)
        boxes = CODER.decode(outputs.box_encodings, outputs.anchors)[:, :, tf.newaxis]
        windows = box_ops.true_windows(true_sizes, 1)
        if mode.compiles_nms:
            boxes, scores = tf.stop_gradient(boxes[:, :, 0]), tf.stop_gradient(scores[..., 0])
            return compiled(self._best_boxes)(boxes, scores, windows)
        found = self.nms(boxes, scores, windows)
        return tf.stop_gradient(found.boxes), found.counts

    def _best_boxes(
        self, boxes: tf.Tensor, scores: tf.Tensor, windows: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """What `nms` gives for one class, in ops that XLA has."""
        nms = self.nms
        scores = tf.where(scores > nms.score_threshold, scores, -math.inf)
        picks, is_real = greedy_picks(boxes, scores, nms.max_total, nms.iou_threshold)
        found = box_ops.clip(tf.gather(boxes, picks, batch_dims=1), windows[:, tf.newaxis])
        is_real &= box_ops.area(found) > 0
        found, flags = tf.where(is_real[..., tf.newaxis], found, 0.0), tf.cast(is_real, tf.int32)
        real_first = tf.math.top_k(flags, nms.max_total).indices  # Ties keep their order.
        return tf.gather(found, real_first, batch_dims=1), tf.reduce_sum(flags, 1)

    def loss(
        self, outputs: ProposalOutputs, labels: Labels, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes labels in pixels. Returns each image's mean box loss and objectness loss."""
        objects = labels._replace(classes=tf.ones_like(labels.weights)[..., tf.newaxis] * [0, 1])
        targets = _ASSIGNER(outputs.anchors, objects, tf.constant([1.0, 0.0]))
        usable = (targets.class_weights > 0) & (box_ops.area(outputs.anchors) > 0)
        positive = targets.match >= 0
        chosen = balanced_sample(
            usable & positive,
            usable & ~positive & _may_be_negative(outputs, labels),
            self.sampling.size,
            self.sampling.positive_share,
            seed,
        )
        shares = tf.cast(chosen, tf.float32)[..., tf.newaxis]
        shares /= tf.maximum(tf.reduce_sum(shares, axis=1, keepdims=True), 1.0)
        errors = tf.where(
            chosen[..., tf.newaxis], outputs.box_encodings - targets.box_encodings, 0.0
        )
        box_losses = losses.smooth_l1(errors, shares * targets.code_weights[..., tf.newaxis])
        class_losses = shares * losses.softmax_cross_entropy(outputs.logits, targets.classes)
        return tf.reduce_sum(box_losses, axis=[1, 2]), tf.reduce_sum(class_losses, axis=[1, 2])


def _may_be_negative(outputs: ProposalOutputs, labels: Labels) -> tf.Tensor | bool:
    """Returns bool [B, A]: the anchors that may be learnt as background if they match no object.

    No anchor in a crowd may. Where only some classes are unlabelled, any anchor could hold an
    object, but leaving all out would leave no negatives if every image lacks a class. So only those
    are left out that the network takes for objects. The second stage, which knows the classes,
    rejects the false ones among them.
    """
    is_ignored = labels.ignored_at(box_ops.to_centers(outputs.anchors)[0])
    if is_ignored is None:
        return True
    seems_object = outputs.logits[..., 1] > outputs.logits[..., 0]
    is_in_crowd = tf.reduce_all(is_ignored, axis=2)
    return ~(is_in_crowd | (seems_object & tf.reduce_any(is_ignored, axis=2)))
