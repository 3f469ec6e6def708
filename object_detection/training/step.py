"""One training step, as one graph."""

from typing import Any

import tensorflow as tf

from object_detection.core.structures import Batch, Losses
from object_detection.models.detector import Detector
from object_detection.training.graphs import traced
from object_detection.training.state import TrainingState
from slim.mode import Mode
from slim.weights import penalties

TOTAL_LOSS = "Loss/total_loss"
REGULARIZATION_LOSS = "Loss/regularization_loss"
LEARNING_RATE = "learning_rate"


def with_total(terms: dict[str, Any], regularization: Any) -> dict[str, Any]:
    return terms | {
        REGULARIZATION_LOSS: regularization,
        TOTAL_LOSS: sum(terms.values()) + regularization,
    }


def regularization_loss(detector: Detector[Any]) -> tf.Tensor:
    return tf.add_n([tf.zeros([]), *penalties(detector)])


class TrainingStep:
    def __init__(
        self,
        detector: Detector[Any],
        state: TrainingState,
        spec: Batch,
        parts: int,
        *,
        regularize: bool,
    ) -> None:
        """A batch is worked through in `parts`, and the update is that of the whole."""
        self._detector, self._state = detector, state
        self._parts, self._regularize = parts, regularize
        self._variables = list(state.optimizer.variables)
        self._function = traced(self._step, spec)

    def __call__(self, batch: Batch) -> dict[str, float]:
        """Returns the losses and the learning rate, by tag."""
        return {tag: float(value) for tag, value in self._function(batch).items()}

    def _step(self, batch: Batch) -> dict[str, tf.Tensor]:
        step = self._state.step.read_value()
        if self._parts == 1:
            with self._tape() as tape:
                values = with_total(self._losses(batch, step, 0).normalized(), self._penalty())
            gradients = self._gradients(tape, values[TOTAL_LOSS])
        else:
            values, gradients = self._accumulated(batch, step)
        rate = self._state.optimizer.apply(gradients, step)
        self._state.step.assign_add(1, read_value=False)
        return values | {LEARNING_RATE: rate}

    def _accumulated(
        self, batch: Batch, step: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], list[tf.Tensor]]:
        size = batch.images.shape[0] // self._parts

        def rows(values: tf.Tensor | None, part: tf.Tensor) -> tf.Tensor | None:
            if values is None:
                return None
            return tf.ensure_shape(
                values[part * size : (part + 1) * size], [size, *values.shape[1:]]
            )

        @tf.function(autograph=False)
        def work_on(part: tf.Tensor) -> tuple[Losses, list[tf.Tensor]]:
            with self._tape() as tape:
                own = tf.nest.map_structure(lambda values: rows(values, part), batch)
                losses = self._losses(own, step, part)
                total = tf.reduce_sum(list(losses.terms.values()))
            return losses, self._gradients(tape, total)

        # The normalizer is known only at the end, so raw sums are added up and divided then.
        work = work_on.get_concrete_function(tf.TensorSpec([], tf.int32))
        zeros = tf.nest.map_structure(lambda value: tf.zeros(value.shape), work.structured_outputs)
        _, (losses, sums) = tf.while_loop(
            lambda part, _: part < self._parts,
            lambda part, sums: (part + 1, tf.nest.map_structure(tf.add, sums, work(part))),
            (0, zeros),
            parallel_iterations=1,
        )
        with self._tape() as tape:
            penalty = self._penalty()
        gradients = [
            total / losses.divisor() + own
            for total, own in zip(sums, self._gradients(tape, penalty), strict=True)
        ]
        return with_total(losses.normalized(), penalty), gradients

    def _losses(self, batch: Batch, step: tf.Tensor, part: int | tf.Tensor) -> Losses:
        passes = step * self._parts + tf.cast(part, tf.int64)
        mode = Mode(training=True, step=passes, seed=tf.stack([self._state.seed, passes]))
        images = self._detector.normalize(batch.images)
        outputs = self._detector.predict(images, batch.true_sizes, mode, batch.labels)
        return self._detector.loss(outputs, batch.labels)

    def _penalty(self) -> tf.Tensor:
        return regularization_loss(self._detector) if self._regularize else tf.zeros([])

    def _tape(self) -> tf.GradientTape:
        # Frozen layers are not watched, so no gradient is computed for them or through them.
        tape = tf.GradientTape(watch_accessed_variables=False)
        with tape:
            tape.watch(self._variables)
        return tape

    def _gradients(self, tape: tf.GradientTape, loss: tf.Tensor) -> list[tf.Tensor]:
        return tape.gradient(loss, self._variables, unconnected_gradients="zero")
