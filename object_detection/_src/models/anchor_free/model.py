"""The anchor-free detector's network, with its optional mask and keypoint heads."""

import tensorflow as tf

from object_detection._src.models.anchor_free.keypoints import KeypointHead
from object_detection._src.models.anchor_free.loss import TaskAlignedLoss
from object_detection._src.models.anchor_free.masks import MaskHead
from object_detection._src.models.parts.dense import DenseDecoding, DenseNetwork, DenseOutputs
from object_detection._src.models.parts.heads import SharedHeads, by_anchor
from object_detection._src.models.parts.necks import FeaturePyramid
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import chain
from slim.mode import Mode


class AnchorFreeNetwork(DenseNetwork):
    """A one-stage detector that predicts one box for each feature map cell.

    A box is predicted as the distances from the cell's centre to the box's four edges. Each cell
    has an anchor, but the anchor only sets the box that is predicted at initialization. Objects are
    not matched to cells by anchor overlap. If the network has mask or keypoint heads, the cell that
    detects an object also predicts the object's mask and keypoints.
    """

    neck: FeaturePyramid
    heads: SharedHeads
    loss_function: TaskAlignedLoss

    def __init__(
        self,
        *,
        num_classes: int,
        backbone: Backbone,
        neck: FeaturePyramid,
        heads: SharedHeads,
        decoding: DenseDecoding,
        loss_function: TaskAlignedLoss,
        mask_head: MaskHead | None,
        keypoint_head: KeypointHead | None,
    ) -> None:
        super().__init__(num_classes, backbone, neck, heads, decoding, loss_function)
        self.mask_head = mask_head
        self.keypoint_head = keypoint_head
        self._last_layers = {"box_encodings": heads.box_output, "logits": heads.class_output}
        if mask_head:
            self.has_masks = True
            self._last_layers["mask_coefficients"] = mask_head.coefficients
        if keypoint_head:
            self.num_keypoints = keypoint_head.count
            self._last_layers["keypoint_encodings"] = keypoint_head.offsets
            self._last_layers["keypoint_logits"] = keypoint_head.visibility
        raw_outputs = list(self._last_layers)
        if self.has_masks:
            raw_outputs.append("prototypes")
        self.raw_outputs = tuple(raw_outputs)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> DenseOutputs:
        size = shape_of(images)[1:3]
        levels = self.backbone(images, mode)
        maps = self.neck(levels, mode)
        (tower,) = self.heads.towers
        tower_maps = [chain(blocks, x, mode) for blocks, x in zip(tower.levels, maps, strict=True)]
        raw = {}
        for name, layer in self._last_layers.items():
            per_level = [layer(x, mode) for x in tower_maps]
            raw[name] = by_anchor(per_level, per_level[0].shape[3])
        if self.mask_head:
            level_below = levels[self.neck.levels[0] - 1]
            raw["prototypes"] = self.mask_head.prototypes(maps[0], level_below, mode)
        anchors = self.decoding.anchors([shape_of(x)[1:3] for x in maps], size)
        return DenseOutputs(tf.stack(size), true_sizes, maps, anchors, **raw)

    def loss(self, outputs: DenseOutputs, labels: Labels) -> Losses:
        losses, assignment = self.loss_function.with_assignment(
            outputs.box_encodings, outputs.logits, outputs.anchors, labels
        )
        if self.mask_head and labels.masks is not None:
            losses.terms["Loss/mask_loss"] = self.mask_head.loss(
                outputs.prototypes, outputs.mask_coefficients, assignment, labels
            )
        if self.keypoint_head and labels.keypoints is not None:
            points = self.keypoint_head.decode(outputs.keypoint_encodings, outputs.anchors)
            losses.terms["Loss/keypoint_loss"] = self.keypoint_head.loss(
                points, outputs.keypoint_logits, outputs.image_size, assignment, labels
            )
        return losses

    def details(
        self, outputs: DenseOutputs, sources: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        batch, cells = shape_of(outputs.logits)[:2]
        rows = sources + cells * tf.range(batch)[:, tf.newaxis]

        def gather_sources(values: tf.Tensor) -> tf.Tensor:
            """Returns each detection's row of `values` [B, A, D], which has a row per cell.

            The batch is flattened first, so that the gather needs no `batch_dims` and works in
            every export runtime.
            """
            return tf.gather(tf.reshape(values, [-1, values.shape[2]]), rows)

        fields = {}
        if self.mask_head:
            coefficients = gather_sources(outputs.mask_coefficients)
            fields["masks"] = self.mask_head.masks(outputs.prototypes, coefficients, boxes)
        if self.keypoint_head:
            anchors = tf.gather(outputs.anchors, sources)
            encodings = gather_sources(outputs.keypoint_encodings)
            fields["keypoints"] = self.keypoint_head.decode(encodings, anchors)
            fields["keypoint_scores"] = tf.sigmoid(gather_sources(outputs.keypoint_logits))
        return fields

    def postprocess(self, outputs: DenseOutputs) -> DetectionBatch:
        detections = super().postprocess(outputs)
        if not self.detail_names:
            return detections
        # Detections are fractions of the unpadded image, but `details` works on the padded image.
        extents = box_ops.true_windows(outputs.true_sizes, outputs.image_size)[:, tf.newaxis, 2:]
        padded_boxes = detections.boxes * tf.tile(extents, [1, 1, 2])
        details = self.details(outputs, detections.sources, padded_boxes)
        if self.keypoint_head:
            details["keypoints"] /= extents[:, tf.newaxis]
        return detections._replace(**details)
