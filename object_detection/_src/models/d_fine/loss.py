"""D-FINE's loss: a set loss on every decoder layer, and two losses on the edge distributions."""

from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.models.d_fine.decoder import Prediction
from object_detection._src.models.d_fine.denoising import NoisyQueries
from object_detection._src.models.d_fine.edges import EdgeBins, by_edge
from object_detection._src.models.set_loss import BOX_LOSS, CLASS_LOSS, QueryTargets, SetLoss
from object_detection._src.ops import losses
from object_detection._src.ops.structures import AUXILIARY, Labels, Losses

_EDGE_LOSS = "Loss/edge_loss"
_DENOISING_LOSS = f"{AUXILIARY}denoising"
_TEMPERATURE = 5.0  # The softmax temperature for distillation.


@dataclass(frozen=True)
class DFineLoss:
    """Computes D-FINE's class, box, edge and denoising losses.

    Each layer is matched to the ground truth separately. The paper's union of all layers' matches
    is not implemented.
    """

    set_loss: SetLoss
    edge_weight: float
    distillation_weight: float

    def __call__(
        self,
        proposals: Prediction,
        refined: Sequence[Prediction],
        noisy: NoisyQueries | None,
        denoised: Sequence[Prediction],
        *,
        labels: Labels,
        bins: EdgeBins,
    ) -> Losses:
        """Returns each image's losses, summed over the stages of the decoder.

        Args:
            proposals: The predictions at the encoder cells that were selected as queries.
            refined: The initial box prediction for the ordinary queries, then each layer's.
            noisy: The denoising queries, or None if there are none.
            denoised: The initial box prediction for the denoising queries, then each layer's.
            labels: The ground truth.
            bins: The bins of the edge distributions.
        """
        predictions = [*refined, proposals]
        num_objects = tf.reduce_sum(labels.weights, axis=1)
        targets = self.targets(predictions, labels)
        terms = self._set_terms(predictions, targets)
        terms[_EDGE_LOSS] = self._edge_terms(refined, targets, bins, num_objects)
        if noisy is not None:
            noisy_targets = QueryTargets.of(noisy.matches, labels)
            noisy_targets = noisy_targets._replace(
                weights=noisy_targets.weights * noisy.weights, background=noisy.weights
            )
            targets = [noisy_targets] * len(denoised)
            edge_term = self._edge_terms(denoised, targets, bins, num_objects)
            set_terms = self._set_terms(denoised, targets)
            terms[_DENOISING_LOSS] = edge_term + tf.add_n(list(set_terms.values()))
        return Losses(terms, normalizer=num_objects)

    def targets(self, predictions: Sequence[Prediction], labels: Labels) -> list[QueryTargets]:
        """Matches each prediction's queries to the ground truth, and returns their targets.

        The predictions are stacked along the batch axis, so that one call matches them all.
        """
        boxes = tf.concat([prediction.center_boxes for prediction in predictions], axis=0)
        logits = tf.concat([prediction.logits for prediction in predictions], axis=0)
        repeated = labels.map(lambda values: tf.concat([values] * len(predictions), axis=0))
        all_matches = tf.split(self.set_loss.match(boxes, logits, repeated), len(predictions))
        return [QueryTargets.of(matches, labels) for matches in all_matches]

    def edge_loss(
        self, prediction: Prediction, first: Prediction, targets: QueryTargets, bins: EdgeBins
    ) -> tf.Tensor:
        """Returns the fine-grained localization (FGL) loss [B], summed over each image's queries.

        The loss is the cross-entropy of a matched query's edge distributions, weighted by the IoU
        of the query's box. `first` is the initial box prediction that the edges are relative to.
        """
        distributions = bins.encode(targets.center_boxes, first.center_boxes)
        per_edge = losses.softmax_cross_entropy(by_edge(prediction.edge_logits), distributions)
        weights = targets.iou(prediction.center_boxes) * targets.weights
        per_query = tf.reduce_sum(per_edge, [2, 3])
        return self.edge_weight * tf.reduce_sum(per_query * weights, axis=1)

    def distillation_loss(
        self, student: Prediction, teacher: Prediction, targets: QueryTargets
    ) -> tf.Tensor:
        """Returns the decoupled distillation focal (DDF) loss [B], as each image's mean per edge.

        The loss is the KL divergence between the teacher's and the student's edge distributions.
        A matched query is weighted by its IoU, and an unmatched query by the teacher's score. The
        two groups are averaged separately and weighted by the square roots of their sizes, so that
        the many unmatched queries do not outweigh the few matched queries.
        """
        teacher_logits = tf.stop_gradient(teacher.edge_logits)
        teacher_log_probs = tf.nn.log_softmax(by_edge(teacher_logits) / _TEMPERATURE)
        student_log_probs = tf.nn.log_softmax(by_edge(student.edge_logits) / _TEMPERATURE)
        per_bin = tf.exp(teacher_log_probs) * (teacher_log_probs - student_log_probs)
        divergence = tf.reduce_mean(tf.reduce_sum(per_bin, 3), axis=2)
        scores = tf.stop_gradient(tf.sigmoid(tf.reduce_max(teacher.logits, axis=2)))
        weights = tf.where(targets.is_matched, targets.iou(student.center_boxes), scores)
        per_query = divergence * weights
        groups = tf.cast(tf.stack([targets.is_matched, ~targets.is_matched]), tf.float32)
        root_sizes = tf.sqrt(tf.reduce_sum(groups, axis=2))
        group_sums = tf.reduce_sum(per_query * groups, 2)
        total = tf.reduce_sum(tf.math.divide_no_nan(group_sums, root_sizes), axis=0)
        scale = self.distillation_weight * _TEMPERATURE**2
        return scale * total / tf.reduce_sum(root_sizes, axis=0)

    def _set_terms(
        self, predictions: Sequence[Prediction], targets: Sequence[QueryTargets]
    ) -> dict[str, tf.Tensor]:
        """Returns each image's class loss [B] and box loss [B], summed over the predictions."""
        pairs = list(zip(predictions, targets, strict=True))
        class_losses = [
            self.set_loss.class_loss(prediction.center_boxes, prediction.logits, target)
            for prediction, target in pairs
        ]
        terms = {CLASS_LOSS: tf.add_n(class_losses)}
        box_losses = [
            self.set_loss.box_loss(prediction.center_boxes, target) for prediction, target in pairs
        ]
        terms[BOX_LOSS] = tf.add_n(box_losses)
        return terms

    def _edge_terms(
        self,
        predictions: Sequence[Prediction],
        targets: Sequence[QueryTargets],
        bins: EdgeBins,
        num_objects: tf.Tensor,
    ) -> tf.Tensor:
        """Returns each image's localization and distillation losses [B], summed over the layers.

        `predictions` holds the initial box prediction, and then each layer's. The last layer is the
        teacher of the other layers.
        """
        first, *layers = predictions
        pairs = list(zip(layers, targets[1:], strict=False))
        terms = [self.edge_loss(layer, first, target, bins) for layer, target in pairs]
        for layer, target in pairs[:-1]:
            # This loss is already a mean, so cancel the later division by the number of objects.
            terms.append(num_objects * self.distillation_loss(layer, layers[-1], target))
        return tf.add_n(terms)
