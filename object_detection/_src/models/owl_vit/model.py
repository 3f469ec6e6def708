"""OWL-ViT (Minderer et al. 2022). Each patch is a query."""

from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.models.queries import QueryOutputs, StagedQueryNetwork
from object_detection._src.models.set_loss import SetLoss
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import Labels, Losses
from slim.clip import VisionTransformer
from slim.mode import Mode
from slim.style import KernelStyle, normal
from slim.transformer import Dense, Embedding, LayerNorm, Mlp, gelu

_SMALL = KernelStyle(normal(0.01))
_PRIOR_LOGIT = -4.0


class ClassHead(tf.Module):
    """A patch's cosine similarity to each class, shifted and scaled by what the patch predicts."""

    def __init__(self, channels: int, embedding_size: int) -> None:
        super().__init__()
        self.projection = Dense("class_head/dense0", (channels, embedding_size))
        self.shift = Dense("class_head/logit_shift", (channels, 1), _SMALL, bias=_PRIOR_LOGIT)
        self.scale = Dense("class_head/logit_scale", (channels, 1), _SMALL)

    def __call__(self, x: tf.Tensor, classes: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Takes tokens [B, Q, channels], and the classes' embeddings [embedding_size, C]."""
        embedded, shift, scale = (
            tf.cast(layer(x, mode), tf.float32)
            for layer in (self.projection, self.shift, self.scale)
        )
        similarity = tf.math.l2_normalize(embedded, -1) @ tf.math.l2_normalize(classes, 0)
        return (similarity + shift) * (tf.nn.elu(scale) + 1)


class OwlVitNetwork(StagedQueryNetwork):
    """The text encoder is no part of it: `words.py` runs that once, to set `classes`."""

    def __init__(
        self,
        *,
        num_classes: int,
        backbone: VisionTransformer,
        image_size: tuple[int, int],
        embedding_size: int,
        frozen_stages: int,
        loss_function: SetLoss,
        nms: NonMaxSuppression,
    ) -> None:
        super().__init__()
        self.num_classes, self.loss_function, self.nms = num_classes, loss_function, nms
        self.backbone, (width,) = backbone, backbone.channels.values()
        self.grid = image_size[0] // backbone.patch, image_size[1] // backbone.patch
        self.max_objects = self.grid[0] * self.grid[1]
        self.max_detections = min(nms.max_total, nms.max_per_class, self.max_objects)
        self.norm = LayerNorm("layer_norm", width)
        self.box_head = Mlp("box_head", [width, width, width, 4], gelu, last_style=_SMALL)
        self.class_head = ClassHead(width, embedding_size)
        self.classes = Embedding("classes", [embedding_size, num_classes], _SMALL)
        self.set_stages(backbone.stages, frozen_stages)

    def heads(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor, Any]:
        x = self.norm(x[:, 1:] * x[:, :1], mode)  # Each patch, gated by the whole image's token.
        boxes = tf.sigmoid(self.box_head(x, mode) + _patch_boxes(*self.grid))
        return boxes, self.class_head(x, self.classes.embeddings, mode), None

    def loss(self, outputs: QueryOutputs, labels: Labels) -> Losses:
        boxes, logits = outputs.center_boxes[tf.newaxis], outputs.logits[tf.newaxis]
        return self.loss_function(boxes, logits, labels)


def _patch_boxes(rows: int, columns: int) -> tf.Tensor:
    """Returns the logits [Q, 4] of a box of one patch's size, at each patch's far corner."""
    y, x = np.mgrid[1 : rows + 1, 1 : columns + 1].reshape(2, -1)
    boxes = np.stack([x, y, np.ones_like(x), np.ones_like(y)], axis=1) / ([columns, rows] * 2)
    return tf.constant(np.log(boxes + 1e-4) - np.log1p(1e-4 - boxes), tf.float32)
