"""D-FINE's training loss.

Every decoder layer gets a DETR-style set prediction loss. The distributions that D-FINE predicts
for box edges also get a localization loss and a self-distillation loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.models.d_fine.decoder import Prediction
from object_detection._src.models.d_fine.denoising import NoisyQueries
from object_detection._src.models.d_fine.edges import EdgeBins, by_edge
from object_detection._src.models.parts.set_loss import BOX_LOSS, CLASS_LOSS, QueryTargets, SetLoss
from object_detection._src.ops import losses
from object_detection._src.ops.structures import AUXILIARY, Labels, Losses

_EDGE_LOSS = "Loss/edge_loss"
_DENOISING_LOSS = f"{AUXILIARY}denoising"
_TEMPERATURE = 5.0  # The softmax temperature for distillation.


@dataclass(frozen=True)
class DFineLoss:
    """Computes D-FINE's class, box, edge distribution and denoising losses.

    Each decoder layer's predictions are matched to the ground truth separately. The paper also
    merges the matches of all layers into one set, which is not implemented here.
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
            refined: The predictions for the ordinary (not denoising) queries: first the initial
                boxes, and then one prediction for each decoder layer.
            noisy: The denoising queries, or None if there are none.
            denoised: The predictions for the denoising queries, in the same order as `refined`.
            labels: The ground truth.
            bins: Converts boxes to distributions over the offsets of their edges.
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
        """Returns the queries' training targets for each of the decoder outputs in `predictions`.

        Each output's queries are matched to the ground-truth objects independently. For speed, the
        outputs are concatenated along the batch axis and passed to the matcher in one call.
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

        D-FINE predicts each box edge as a distribution over offsets from an initial box, which
        `first` holds. The loss is the cross-entropy between a matched query's predicted and target
        distributions, weighted by the IoU of the query's box with its target.
        """
        distributions = bins.encode(targets.center_boxes, first.center_boxes)
        per_edge = losses.softmax_cross_entropy(by_edge(prediction.edge_logits), distributions)
        weights = targets.iou(prediction.center_boxes) * targets.weights
        per_query = tf.reduce_sum(per_edge, [2, 3])
        return self.edge_weight * tf.reduce_sum(per_query * weights, axis=1)

    def distillation_loss(
        self, student: Prediction, teacher: Prediction, targets: QueryTargets
    ) -> tf.Tensor:
        """Returns each image's decoupled distillation focal (DDF) loss [B], from the D-FINE paper.

        The loss is the KL divergence between the teacher's and the student's distributions for a
        box edge, averaged over the four edges. A query that is matched to an object is weighted by
        its IoU, and an unmatched query by the teacher's score. The two groups of queries are
        averaged separately, and then weighted by the square roots of their sizes, so that the many
        unmatched queries do not outweigh the few matched queries.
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
        """Returns each image's loss [B] on the box edge distributions, summed over the layers.

        `predictions` holds the initial boxes, followed by one prediction for each decoder layer.
        Every layer gets `edge_loss`. Every layer but the last also gets `distillation_loss`, with
        the last layer as its teacher.

        The result is later divided by `num_objects`. The distillation loss is already a mean, so it
        is multiplied by `num_objects` here, to cancel that division.
        """
        first, *layers = predictions
        pairs = list(zip(layers, targets[1:], strict=False))
        terms = [self.edge_loss(layer, first, target, bins) for layer, target in pairs]
        for layer, target in pairs[:-1]:
            # This loss is already a mean, so cancel the later division by the number of objects.
            terms.append(num_objects * self.distillation_loss(layer, layers[-1], target))
        return tf.add_n(terms)
