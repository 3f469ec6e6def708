"""The OWL-ViT network (Minderer et al. 2022). Each image patch is a query that predicts one box."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from object_detection._src.models.owl_vit.crop_refiner import CropRefiner
from object_detection._src.models.parts.queries import (
    QueryOutputs,
    StagedQueryNetwork,
    to_center_boxes,
    to_corners,
)
from object_detection._src.models.parts.set_loss import SetLoss
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import AUXILIARY, Labels, Losses
from slim.clip import VisionTransformer
from slim.mode import Mode
from slim.style import KernelStyle, normal
from slim.transformer import Dense, Embedding, LayerNorm, Mlp, gelu

_SMALL_NORMAL = KernelStyle(normal(0.01))
_PRIOR_LOGIT = -4.0
_REFINER_LOSS = f"{AUXILIARY}crop_refiner"


class _LossInputs(NamedTuple):
    """What OWL-ViT's forward pass hands to the loss function.

    The boxes and logits are the transformer's, before the optional second stage (`CropRefiner`)
    corrects them. The second stage's loss is already computed during the forward pass.
    """

    center_boxes: tf.Tensor  # [B, Q, 4].
    logits: tf.Tensor  # [B, Q, C].
    refiner_loss: tf.Tensor | None = None  # [B]: the crop refiner's loss, only in training.


class ClassHead(tf.Module):
    """Computes class logits from the cosine similarity between patch and class embeddings.

    Each patch also predicts a shift and a scale for its similarities.
    """

    def __init__(self, channels: int, embedding_size: int) -> None:
        super().__init__()
        self.projection = Dense("class_head/dense0", (channels, embedding_size))
        self.shift = Dense(
            "class_head/logit_shift", (channels, 1), _SMALL_NORMAL, bias=_PRIOR_LOGIT
        )
        self.scale = Dense("class_head/logit_scale", (channels, 1), _SMALL_NORMAL)

    def __call__(self, x: tf.Tensor, classes: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns the class logits [B, Q, C].

        Args:
            x: [B, Q, channels]: the patches' tokens.
            classes: [embedding_size, C]: the class embeddings.
            mode: The settings of the forward pass.
        """
        embedded = tf.cast(self.projection(x, mode), tf.float32)
        shift = tf.cast(self.shift(x, mode), tf.float32)
        scale = tf.cast(self.scale(x, mode), tf.float32)
        similarity = tf.math.l2_normalize(embedded, -1) @ tf.math.l2_normalize(classes, 0)
        return (similarity + shift) * (tf.nn.elu(scale) + 1)


class OwlVitNetwork(StagedQueryNetwork):
    """OWL-ViT's image encoder and heads, with an optional second stage on each detection's crop.

    The text encoder is not part of the network. `words.py` runs it once on the class names, to
    initialize the class embeddings in `self.classes`.
    """

    backbone: VisionTransformer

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
        refiner: CropRefiner | None = None,
    ) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.loss_function = loss_function
        self.nms = nms
        self.backbone = backbone
        (width,) = backbone.channels.values()
        self.grid = image_size[0] // backbone.patch, image_size[1] // backbone.patch
        self.max_objects = self.grid[0] * self.grid[1]
        self.max_detections = min(nms.max_total, nms.max_per_class, self.max_objects)
        self.norm = LayerNorm("layer_norm", width)
        self.box_head = Mlp("box_head", [width, width, width, 4], gelu, last_style=_SMALL_NORMAL)
        self.class_head = ClassHead(width, embedding_size)
        self.classes = Embedding("classes", [embedding_size, num_classes], _SMALL_NORMAL)
        self.refiner = refiner
        self.reads_pixels = refiner is not None
        self.has_proposals = refiner is not None
        self.set_stages(backbone.stages, frozen_stages)

    def frozen_names(self) -> frozenset[str]:
        if self.refiner is None:
            return super().frozen_names()
        return super().frozen_names() | self.refiner.backbone.frozen_names

    def to_pixels(self, images: tf.Tensor) -> tf.Tensor:
        if self.refiner is None:
            return images
        return self.backbone.denormalize(images)

    def frozen_features(self, images: tf.Tensor, mode: Mode) -> tf.Tensor:
        features = super().frozen_features(images, mode)
        if self.trained_layers:
            return features
        # The features are layer-normalized tokens, which lose little when stored in 16 bits.
        return tf.cast(features, mode.dtype)

    def heads(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor, Any]:
        x = tf.cast(x, tf.float32)
        x = self.norm(x[:, 1:] * x[:, :1], mode)  # Multiplies each patch token by the class token.
        boxes = tf.sigmoid(self.box_head(x, mode) + _patch_boxes(*self.grid))
        logits = self.class_head(x, self.classes.embeddings, mode)
        return boxes, logits, _LossInputs(boxes, logits)

    def predict_from(
        self,
        features: tf.Tensor,
        pixels: tf.Tensor,
        true_sizes: tf.Tensor,
        mode: Mode,
        labels: Labels | None = None,
    ) -> QueryOutputs:
        outputs = super().predict_from(features, pixels, true_sizes, mode)
        if self.refiner is None:
            return outputs
        if mode.training and labels is not None:  # The two stages learn independently.
            refiner_loss = self.refiner.loss(pixels, labels, mode)
            return outputs._replace(auxiliary=outputs.auxiliary._replace(refiner_loss=refiner_loss))
        boxes, logits = self.refiner.refine_queries(
            pixels, to_corners(outputs.center_boxes), outputs.logits, mode
        )
        return outputs._replace(center_boxes=to_center_boxes(boxes), logits=logits)

    def loss(self, outputs: QueryOutputs, labels: Labels) -> Losses:
        boxes, logits, refiner_loss = outputs.auxiliary
        losses = self.loss_function(boxes[tf.newaxis], logits[tf.newaxis], labels)
        if refiner_loss is None:
            return losses
        # Weight each image by its normalizer, because the other terms are sums over its objects.
        terms = losses.terms | {_REFINER_LOSS: refiner_loss * losses.normalizer}
        return losses._replace(terms=terms)


def _patch_boxes(rows: int, columns: int) -> tf.Tensor:
    """Returns each patch's prior box as logits [Q, 4], which are added to the box head's output.

    A prior box is centre x, centre y, width and height, as fractions of the image. It has the size
    of one patch, and is centred on the patch's bottom right corner.
    """
    y, x = np.mgrid[1 : rows + 1, 1 : columns + 1].reshape(2, -1)
    boxes = np.stack([x, y, np.ones_like(x), np.ones_like(y)], axis=1) / ([columns, rows] * 2)
    return tf.constant(np.log(boxes + 1e-4) - np.log1p(1e-4 - boxes), tf.float32)
