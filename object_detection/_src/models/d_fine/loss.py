"""D-FINE's loss: a set loss on every layer, and two more on the distributions of the edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.models.d_fine.decoder import Prediction
from object_detection._src.models.d_fine.denoising import NoisyQueries
from object_detection._src.models.d_fine.edges import EdgeBins, by_edge
from object_detection._src.models.set_loss import BOX_LOSS, CLASS_LOSS, QueryTargets, SetLoss
from object_detection._src.ops import losses
from object_detection._src.ops.structures import AUXILIARY, Labels, Losses

_EDGE_LOSS, _DENOISING_LOSS = "Loss/edge_loss", f"{AUXILIARY}denoising"
_TEMPERATURE = 5.0


@dataclass(frozen=True)
class DFineLoss:
    """Each layer has its own matching. The paper's union of all layers' matches is left out."""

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
        """`refined` and `denoised` hold the first box's prediction, and then each layer's."""
        predictions, count = [*refined, proposals], tf.reduce_sum(labels.weights, axis=1)
        targets = self.targets(predictions, labels)
        terms = self._set_terms(predictions, targets)
        terms[_EDGE_LOSS] = self._edge_terms(refined, targets, bins, count)
        if noisy is not None:
            known = QueryTargets.of(noisy.matches, labels)
            known = known._replace(weights=known.weights * noisy.weights, background=noisy.weights)
            targets = [known] * len(denoised)
            terms[_DENOISING_LOSS] = self._edge_terms(denoised, targets, bins, count) + tf.add_n(
                list(self._set_terms(denoised, targets).values())
            )
        return Losses(terms, normalizer=count)

    def targets(self, predictions: Sequence[Prediction], labels: Labels) -> list[QueryTargets]:
        """Matches all predictions in one pass."""
        boxes = tf.concat([prediction.center_boxes for prediction in predictions], axis=0)
        logits = tf.concat([prediction.logits for prediction in predictions], axis=0)
        repeated = labels.map(lambda values: tf.concat([values] * len(predictions), axis=0))
        matches = tf.split(self.set_loss.match(boxes, logits, repeated), len(predictions))
        return [QueryTargets.of(own, labels) for own in matches]

    def edge_loss(
        self, prediction: Prediction, first: Prediction, targets: QueryTargets, bins: EdgeBins
    ) -> tf.Tensor:
        """The fine-grained localization loss, as each image's sum. Better boxes count more."""
        wanted = bins.encode(targets.center_boxes, first.center_boxes)
        each = losses.softmax_cross_entropy(by_edge(prediction.edge_logits), wanted)
        weights = targets.iou(prediction.center_boxes) * targets.weights
        return self.edge_weight * tf.reduce_sum(tf.reduce_sum(each, [2, 3]) * weights, axis=1)

    def distillation_loss(
        self, student: Prediction, teacher: Prediction, targets: QueryTargets
    ) -> tf.Tensor:
        """The decoupled distillation focal loss, as each image's mean over its edges.

        Matched queries count by their IoU, and the others by the teacher's score. The two groups
        are averaged apart, and weighed by the roots of their sizes, or the few matched would drown.
        """
        wanted, own = (
            tf.nn.log_softmax(by_edge(logits) / _TEMPERATURE)
            for logits in (tf.stop_gradient(teacher.edge_logits), student.edge_logits)
        )
        divergence = tf.reduce_mean(tf.reduce_sum(tf.exp(wanted) * (wanted - own), 3), axis=2)
        scores = tf.stop_gradient(tf.sigmoid(tf.reduce_max(teacher.logits, axis=2)))
        each = divergence * tf.where(targets.is_matched, targets.iou(student.center_boxes), scores)
        groups = tf.cast(tf.stack([targets.is_matched, ~targets.is_matched]), tf.float32)
        roots = tf.sqrt(tf.reduce_sum(groups, axis=2))
        total = tf.reduce_sum(tf.math.divide_no_nan(tf.reduce_sum(each * groups, 2), roots), axis=0)
        return self.distillation_weight * _TEMPERATURE**2 * total / tf.reduce_sum(roots, axis=0)

    def _set_terms(
        self, predictions: Sequence[Prediction], targets: Sequence[QueryTargets]
    ) -> dict[str, tf.Tensor]:
        pairs, loss = list(zip(predictions, targets, strict=True)), self.set_loss
        return {
            CLASS_LOSS: tf.add_n([loss.class_loss(p.center_boxes, p.logits, t) for p, t in pairs]),
            BOX_LOSS: tf.add_n([loss.box_loss(p.center_boxes, t) for p, t in pairs]),
        }

    def _edge_terms(
        self,
        predictions: Sequence[Prediction],
        targets: Sequence[QueryTargets],
        bins: EdgeBins,
        count: tf.Tensor,
    ) -> tf.Tensor:
        first, *layers = predictions
        pairs = list(zip(layers, targets[1:], strict=False))
        return tf.add_n(
            [self.edge_loss(layer, first, own, bins) for layer, own in pairs]
            # It is a mean already, so this undoes the division by the number of objects.
            + [count * self.distillation_loss(layer, layers[-1], own) for layer, own in pairs[:-1]]
        )
