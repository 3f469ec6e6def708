"""D-FINE (Peng et al. 2025): a backbone, a hybrid encoder, and a decoder that refines edges."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.d_fine.decoder import Prediction, Proposer, Refiner
from object_detection._src.models.d_fine.deformable import Memory
from object_detection._src.models.d_fine.denoising import NoisyQueries, noisy_queries
from object_detection._src.models.d_fine.encoder import HybridEncoder
from object_detection._src.models.d_fine.loss import DFineLoss
from object_detection._src.models.queries import QueryNetwork, QueryOutputs
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import Block
from slim.mode import Mode
from slim.transformer import Embedding, as_tokens


class Auxiliary(NamedTuple):
    """All that the loss looks at. The lists are as `Refiner` returns them."""

    proposals: Prediction
    refined: list[Prediction]
    noisy: NoisyQueries | None = None
    denoised: Sequence[Prediction] = ()


class DFineNetwork(QueryNetwork):
    """It takes images of one known size."""

    def __init__(
        self,
        *,
        num_classes: int,
        backbone: Backbone,
        levels: Sequence[int],
        encoder: HybridEncoder,
        projections: Sequence[Block],
        proposer: Proposer,
        refiner: Refiner,
        num_denoising: int,
        loss_function: DFineLoss,
        nms: NonMaxSuppression,
    ) -> None:
        """`projections` bring each level to the decoder's width, and are empty if it has that."""
        super().__init__()
        self.num_classes, self.loss_function, self.nms = num_classes, loss_function, nms
        self.backbone, self.levels, self.encoder = backbone, tuple(levels), encoder
        self.projections, self.proposer, self.refiner = list(projections), proposer, refiner
        self.num_denoising, self.max_objects = num_denoising, proposer.num_queries
        self.max_detections = min(nms.max_total, nms.max_per_class, self.max_objects)
        width = proposer.projection.channels
        self.noisy_classes = Embedding("denoising_class_embed", [width, num_classes])

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> QueryOutputs:
        features = self.backbone(images, mode)
        maps = self.encoder([features[level] for level in self.levels], mode)
        for index, project in enumerate(self.projections):
            maps[index] = project(maps[index], mode)
        tokens = tf.cast(tf.concat(list(map(as_tokens, maps)), axis=1), tf.float32)
        memory = Memory(tokens, [(x.shape[1], x.shape[2]) for x in maps])
        queries, proposals = self.proposer(memory, mode)
        queries, boxes = tf.stop_gradient(queries), tf.stop_gradient(proposals.center_boxes)
        if mode.training and labels is not None and self.num_denoising:
            noisy = noisy_queries(labels, self.num_denoising, mode)
            auxiliary = Auxiliary(proposals, *self._with_noisy(queries, boxes, noisy, memory, mode))
        else:
            auxiliary = Auxiliary(proposals, self.refiner(queries, boxes, memory, mode))
        last, size = auxiliary.refined[-1], tf.stack(shape_of(images)[1:3])
        return QueryOutputs(size, true_sizes, last.center_boxes, last.logits, auxiliary)

    def _with_noisy(
        self, queries: tf.Tensor, boxes: tf.Tensor, noisy: NoisyQueries, memory: Memory, mode: Mode
    ) -> tuple[list[Prediction], NoisyQueries, list[Prediction]]:
        """Refines both kinds of query in one pass, and parts them again."""
        embedded = tf.matmul(noisy.classes, self.noisy_classes.embeddings, transpose_b=True)
        both = self.refiner(
            tf.concat([embedded, queries], axis=1),
            tf.concat([noisy.center_boxes, boxes], axis=1),
            memory,
            mode,
            noisy.visible(queries.shape[1]),
        )
        count = 2 * self.num_denoising
        denoised, refined = (
            tf.nest.map_structure(lambda x, part=part: None if x is None else x[:, part], both)
            for part in (slice(count), slice(count, None))
        )
        return refined, noisy, denoised

    def loss(self, outputs: QueryOutputs, labels: Labels) -> Losses:
        return self.loss_function(*outputs.auxiliary, labels=labels, bins=self.refiner.bins)
