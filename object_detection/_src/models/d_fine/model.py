"""The D-FINE network (Peng et al. 2025): a backbone, a hybrid encoder and a transformer decoder."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.d_fine.decoder import Prediction, Proposer, Refiner
from object_detection._src.models.d_fine.deformable import Memory
from object_detection._src.models.d_fine.denoising import NoisyQueries, noisy_queries
from object_detection._src.models.d_fine.encoder import HybridEncoder
from object_detection._src.models.d_fine.loss import DFineLoss
from object_detection._src.models.parts.queries import QueryNetwork, QueryOutputs
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import Block
from slim.mode import Mode
from slim.transformer import Embedding, as_tokens


class Auxiliary(NamedTuple):
    """The decoder's intermediate and final predictions, which the loss needs.

    `refined` has the predictions for the ordinary queries, and `denoised` those for the denoising
    queries (noisy copies of the ground truth). Both lists start with the initial boxes, followed by
    one prediction for each decoder layer.
    """

    proposals: Prediction  # The predictions at the encoder cells that were selected as queries.
    refined: list[Prediction]  # For the ordinary queries.
    noisy: NoisyQueries | None = None  # The denoising queries, in training.
    denoised: Sequence[Prediction] = ()  # For the denoising queries.


class DFineNetwork(QueryNetwork):
    """The D-FINE detector. Its input images must have a static height and width."""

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
        """Assembles the detector.

        Args:
            num_classes: The number of classes.
            backbone: Computes feature maps from images.
            levels: The backbone levels that the encoder reads, finest first.
            encoder: Fuses those levels.
            projections: A block for each level that changes the encoder's channel count to the
                decoder's. Empty if the two counts are equal.
            proposer: Selects the queries from the encoder's output.
            refiner: The decoder's layers.
            num_denoising: The number of positive denoising queries in training, and also the number
                of negative ones. 0 turns denoising off.
            loss_function: The training loss.
            nms: Selects the final detections.
        """
        super().__init__()
        self.num_classes = num_classes
        self.loss_function = loss_function
        self.nms = nms
        self.backbone = backbone
        self.levels = tuple(levels)
        self.encoder = encoder
        self.projections = list(projections)
        self.proposer = proposer
        self.refiner = refiner
        self.num_denoising = num_denoising
        self.max_objects = proposer.num_queries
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
        tokens = tf.cast(tf.concat([as_tokens(x) for x in maps], axis=1), tf.float32)
        memory = Memory(tokens, [(x.shape[1], x.shape[2]) for x in maps])
        queries, proposals = self.proposer(memory, mode)
        queries = tf.stop_gradient(queries)
        boxes = tf.stop_gradient(proposals.center_boxes)
        if mode.training and labels is not None and self.num_denoising:
            noisy = noisy_queries(labels, self.num_denoising, mode)
            refined, denoised = self._refine_with_denoising(queries, boxes, noisy, memory, mode)
            auxiliary = Auxiliary(proposals, refined, noisy, denoised)
        else:
            auxiliary = Auxiliary(proposals, self.refiner(queries, boxes, memory, mode))
        final = auxiliary.refined[-1]
        image_size = tf.stack(shape_of(images)[1:3])
        return QueryOutputs(image_size, true_sizes, final.center_boxes, final.logits, auxiliary)

    def _refine_with_denoising(
        self, queries: tf.Tensor, boxes: tf.Tensor, noisy: NoisyQueries, memory: Memory, mode: Mode
    ) -> tuple[list[Prediction], list[Prediction]]:
        """Runs the decoder on the ordinary queries and the denoising queries in one pass.

        Returns:
            The decoder's predictions for the ordinary queries, and for the denoising queries.
        """
        embedded = tf.matmul(noisy.classes, self.noisy_classes.embeddings, transpose_b=True)
        predictions = self.refiner(
            tf.concat([embedded, queries], axis=1),
            tf.concat([noisy.center_boxes, boxes], axis=1),
            memory,
            mode,
            noisy.visible(queries.shape[1]),
        )
        num_noisy = 2 * self.num_denoising
        denoised = _slice_queries(predictions, slice(num_noisy))
        refined = _slice_queries(predictions, slice(num_noisy, None))
        return refined, denoised

    def loss(self, outputs: QueryOutputs, labels: Labels) -> Losses:
        return self.loss_function(*outputs.auxiliary, labels=labels, bins=self.refiner.bins)


def _slice_queries(predictions: list[Prediction], queries: slice) -> list[Prediction]:
    """Returns the predictions with every tensor [B, Q, ...] sliced along the query axis."""

    def sliced(values: tf.Tensor | None) -> tf.Tensor | None:
        if values is None:
            return None
        return values[:, queries]

    return tf.nest.map_structure(sliced, predictions)
