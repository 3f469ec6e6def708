"""Defines `TrainingStep`, which runs the forward pass, gradients and update as one graph."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.engine.callbacks.interface import LEARNING_RATE, TOTAL_LOSS
from object_detection._src.engine.control import StopRequests
from object_detection._src.engine.distributed.replicas import Replicas
from object_detection._src.engine.state import TrainingState
from object_detection._src.models.network import DetectionNetwork, SplitNetwork
from object_detection._src.ops.graphs import compiled, traced
from object_detection._src.ops.structures import (
    AUXILIARY,
    AnyBatch,
    IntOrTensor,
    Losses,
    StoredBatch,
    slice_batch,
)
from object_detection._src.optim.loss_scale import LossScale
from slim.batch_norm import BatchNorm
from slim.mode import Mode
from slim.weights import layers_of, penalties

logger = logging.getLogger(__name__)

# What XLA raises for an op that it lacks, or where parts of CUDA are missing.
_COMPILE_ERRORS = (
    tf.errors.InvalidArgumentError,
    tf.errors.UnimplementedError,
    tf.errors.InternalError,
    tf.errors.NotFoundError,
    tf.errors.UnknownError,
    tf.errors.FailedPreconditionError,
)
REGULARIZATION_LOSS = "Loss/regularization_loss"


def with_total(terms: dict[str, Any], regularization: Any) -> dict[str, Any]:
    """Returns the named losses `terms`, with two more entries: regularization loss and total loss.

    The total leaves out the auxiliary losses, because evaluation does not compute them.
    """
    total = sum(term for tag, term in terms.items() if not tag.startswith(AUXILIARY))
    return terms | {REGULARIZATION_LOSS: regularization, TOTAL_LOSS: total + regularization}


def regularization_loss(detector: DetectionNetwork[Any]) -> tf.Tensor:
    """Returns the sum of the detector's weight penalties, or 0 if it has none."""
    return tf.add_n([tf.zeros([]), *penalties(detector)])


class TrainingStep:
    """One update of the weights: forward pass, loss, gradients and optimizer.

    The method `_step` implements the update, and `_losses` implements the forward pass. With
    gradient accumulation, each replica splits its part of the batch into micro-batches, and the
    weights are updated once with the gradient of the whole batch.
    """

    def __init__(
        self,
        detector: DetectionNetwork[Any],
        state: TrainingState,
        spec: AnyBatch,
        *,
        micro_batches: int = 1,
        regularize: bool,
        replicas: Replicas | None = None,
        acceleration: Acceleration | None = None,
        steps_before_quantization: int = 0,
    ) -> None:
        """Traces the training step into a TensorFlow graph.

        Args:
            detector: The network to train.
            state: The optimizer, the step counter and the seed.
            spec: The `tf.TensorSpec`s of a `Batch` or a `StoredBatch`.
            micro_batches: The number of micro-batches per replica, for gradient accumulation.
            regularize: Whether to add the regularization loss.
            replicas: The devices that share each batch. By default there is one.
            acceleration: The precision and the compilation. By default float32 without XLA.
            steps_before_quantization: In quantization-aware training, the steps that remain until
                fake quantization starts.
        """
        self._steps_before_quantization = steps_before_quantization
        self._detector = detector
        self._state = state
        self._replicas = replicas or Replicas()
        self._micro_batches = micro_batches
        self._regularize = regularize
        self._variables = list(state.optimizer.variables)
        acceleration = acceleration or Acceleration()
        self._spec = spec
        # `tf.distribute` cannot exchange values from within a compiled function or a graph loop.
        self._syncs_norms = self._replicas.count > 1 and any(
            norm.style.synchronized and not norm.style.frozen
            for norm in layers_of(detector, BatchNorm)
        )
        self._compiles = acceleration.compiles and not self._syncs_norms
        if acceleration.compiles and self._syncs_norms:
            logger.info(
                "XLA is not used, because it cannot compile sync_batch_norm across devices."
            )
        self._mode = Mode(
            training=True,
            dtype=acceleration.dtype,
            for_cpu=acceleration.for_cpu,
            fuses_norms=acceleration.fuses_norms,
            compiles_nms=acceleration.compiles_nms,
            all_reduce=self._replicas.all_reduce if self._syncs_norms else None,
            rounds=detector.quantizer is not None and steps_before_quantization <= 0,
        )
        self._loss_scale: LossScale | None = None
        with self._replicas.scope():
            if acceleration.dtype == tf.float16:
                self._loss_scale = LossScale()
        self._no_stop_requests = tf.constant(StopRequests(), tf.float32)
        self._shapes_seen: set[tuple[int, ...]] = set()
        # Counts the steps that also optimized, compiled or tuned the graph for a batch's shapes.
        self.warm_ups = 0
        self._function = self._trace()

    def __call__(
        self, batch: AnyBatch, stop_requests: StopRequests
    ) -> tuple[dict[str, float], StopRequests]:
        """Takes one step, and waits for its results.

        Args:
            batch: This process's part of the batch.
            stop_requests: Flags that say whether this process wants training to stop, because of a
                signal or a callback.

        Returns:
            The losses and the learning rate by name, and the stop flags combined over all replicas
            with logical OR.
        """
        values, counts = self._launch(batch, tf.constant(stop_requests, tf.float32))
        floats = {tag: float(value) for tag, value in values.items()}
        all_requests = StopRequests(*map(bool, counts.numpy()))
        return floats, all_requests

    def queue(self, batch: AnyBatch) -> None:
        """Launches a training step asynchronously, without waiting for the GPU's results."""
        self._launch(batch, self._no_stop_requests)

    def _launch(self, batch: AnyBatch, stop_requests: tf.Tensor) -> Any:
        """Runs the traced step, and returns its output tensors.

        The step is retraced when fake quantization starts. If XLA compilation fails, the step is
        retraced without XLA and run again.
        """
        if (
            self._detector.quantizer
            and not self._mode.rounds
            and self._steps_before_quantization == 0
        ):
            self._mode = dataclasses.replace(self._mode, rounds=True)
            self._function = self._trace()
        self._steps_before_quantization -= 1
        self._count_warm_up(batch)
        try:
            return self._function((batch, stop_requests))
        except _COMPILE_ERRORS as error:
            if not (self._compiles or self._mode.compiles_nms):
                raise
            logger.warning(
                "XLA cannot compile the training step, so training continues without XLA: %s",
                _without_tracebacks(error.message),
            )
        self._compiles = False
        self._mode = dataclasses.replace(self._mode, compiles_nms=False)
        self._function = self._trace()
        self._count_warm_up(batch)
        return self._function((batch, stop_requests))

    def _count_warm_up(self, batch: AnyBatch) -> None:
        """Increments `self.warm_ups` if this batch will cause a slow warm-up step.

        A step is slow the first time that a batch has these tensor shapes, because the graph is
        then optimized, compiled or autotuned for them.
        """
        shapes: tuple[int, ...] = ()
        if not self._mode.for_cpu:
            shapes = tuple(batch.images.shape)
        if self._compiles:
            shapes += tuple(batch.labels.present.shape)
            if batch.labels.ignored is not None:
                shapes += tuple(batch.labels.ignored.boxes.shape)
        if shapes not in self._shapes_seen:
            self.warm_ups += 1
        self._shapes_seen.add(shapes)

    def _trace(self) -> Callable[[Any], Any]:
        """Traces the step into a graph function that takes one tuple, (batch, stop requests)."""
        self._shapes_seen.clear()
        step: Callable[..., Any] = self._step
        self._replica_sums: Callable[..., Any] = self._micro_batch_sums
        if self._micro_batches > 1:
            self._replica_sums = self._accumulated_sums
        if self._compiles and self._replicas.count > 1:
            # The all-reduce stays outside the compiled part, where `tf.distribute` can run it.
            self._replica_sums = compiled(self._replica_sums)
        elif self._compiles:
            step = compiled(step)
        return traced(
            lambda inputs: self._replicas.run(lambda rows: step(rows, inputs[1]), inputs[0]),
            (self._spec, tf.TensorSpec([len(StopRequests._fields)])),
            on_one_device=self._replicas.count == 1,
        )

    def _step(
        self, batch: AnyBatch, stop_requests: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """Computes one replica's gradients, sums them over all replicas, and applies the update.

        Returns:
            The losses and the learning rate by name, and for each kind of stop request the number
            of replicas that made it.
        """
        step = self._state.step.read_value()
        if self._micro_batches == 1 and self._replicas.count == 1:
            with self._tape() as tape:
                losses = self._losses(batch, step, replica=0, micro_batch=0)
                terms = losses.normalized()
                regularization = self._regularization_loss()
                objective = sum(terms.values()) + regularization
            values = with_total(terms, regularization)
            gradients = self._gradients(tape, objective)
        else:
            # The normalizer is known only at the end, so raw sums are added up and divided then.
            replica_sums = self._replica_sums(batch, step, self._replicas.index())
            (losses, totals), stop_requests = self._all_reduce((replica_sums, stop_requests))
            with self._tape() as tape:
                regularization = self._regularization_loss()
            values = with_total(losses.normalized(), regularization)
            divisor = losses.divisor()
            penalty_gradients = self._gradients(tape, regularization)
            gradients = [
                total / divisor + penalty
                for total, penalty in zip(totals, penalty_gradients, strict=True)
            ]
        if self._loss_scale:
            gradients = self._loss_scale.unscaled(gradients)
            values |= self._loss_scale.values()
        rate = self._state.optimizer.apply(gradients, step)
        self._state.step.assign_add(1, read_value=False)
        return values | {LEARNING_RATE: rate}, stop_requests

    def _all_reduce(self, values: Any) -> Any:
        """Returns a nest of tensors summed over all replicas.

        The same all-reduce also averages batch norm's moving statistics and any quantization
        ranges.
        """
        count = self._replicas.count
        statistics: list[tf.Variable] = []
        if count > 1:
            for norm in layers_of(self._detector, BatchNorm):
                if not norm.style.frozen:
                    statistics += [norm.moving_mean, norm.moving_variance]
            if self._detector.quantizer:
                statistics += self._detector.quantizer.variables
        values, totals = self._replicas.all_reduce((values, statistics))
        for variable, total in zip(statistics, totals, strict=True):
            variable.assign(total / count, read_value=False)
        return values

    def _micro_batch_sums(
        self, batch: AnyBatch, step: tf.Tensor, replica: IntOrTensor, micro_batch: IntOrTensor = 0
    ) -> tuple[Losses, list[tf.Tensor]]:
        """Returns a micro-batch's losses and gradients, not yet divided by the loss normalizer."""
        with self._tape() as tape:
            losses = self._losses(batch, step, replica=replica, micro_batch=micro_batch)
            total = tf.reduce_sum(list(losses.terms.values()))
        if not self._loss_scale:
            return losses, self._gradients(tape, total)
        # Backpropagating the unnormalized sum would overflow in float16. So the loss is divided
        # first, and the weights' gradients, which are float32, are multiplied back.
        divisor = losses.divisor()
        gradients = self._gradients(tape, total, 1 / divisor)
        return losses, [gradient * divisor for gradient in gradients]

    def _accumulated_sums(
        self, batch: AnyBatch, step: tf.Tensor, replica: IntOrTensor
    ) -> tuple[Losses, list[tf.Tensor]]:
        """Returns unnormalized losses and gradients, summed over one replica's micro-batches."""

        def sums_of(micro_batch: IntOrTensor) -> tuple[Losses, list[tf.Tensor]]:
            rows = slice_batch(batch, micro_batch, self._micro_batches)
            return self._micro_batch_sums(rows, step, replica, micro_batch)

        if self._syncs_norms:
            sums = sums_of(0)
            for micro_batch in range(1, self._micro_batches):
                with tf.control_dependencies(tf.nest.flatten(sums)):  # One at a time.
                    sums = tf.nest.map_structure(tf.add, sums, sums_of(micro_batch))
            return sums
        traced_sums_of = tf.function(sums_of, autograph=False).get_concrete_function(
            tf.TensorSpec([], tf.int32)
        )
        zeros = tf.nest.map_structure(
            lambda value: tf.zeros(value.shape), traced_sums_of.structured_outputs
        )
        _, total = tf.while_loop(
            lambda micro_batch, _: micro_batch < self._micro_batches,
            lambda micro_batch, sums: (
                micro_batch + 1,
                tf.nest.map_structure(tf.add, sums, traced_sums_of(micro_batch)),
            ),
            (0, zeros),
            parallel_iterations=1,
        )
        return total

    def _losses(
        self, batch: AnyBatch, step: tf.Tensor, *, replica: IntOrTensor, micro_batch: IntOrTensor
    ) -> Losses:
        """Runs the forward pass on a batch or micro-batch, and returns its unnormalized losses."""
        micro_batch = tf.cast(micro_batch, tf.int64)
        # Each micro-batch on each replica draws its own dropout and samples.
        draw = (step * self._replicas.count + replica) * self._micro_batches + micro_batch
        seed = tf.stack([self._state.seed, draw])
        mode = dataclasses.replace(
            self._mode, step=step * self._micro_batches + micro_batch, seed=seed
        )
        detector = self._detector
        if isinstance(batch, StoredBatch):
            assert isinstance(detector, SplitNetwork)
            outputs = detector.predict_from(
                batch.features, batch.images, batch.true_sizes, mode, batch.labels
            )
        else:
            images = detector.normalize(tf.cast(batch.images, tf.float32))
            outputs = detector.predict(images, batch.true_sizes, mode, batch.labels)
        return detector.loss(outputs, batch.labels)

    def _regularization_loss(self) -> tf.Tensor:
        return regularization_loss(self._detector) if self._regularize else tf.zeros([])

    def _tape(self) -> tf.GradientTape:
        """Returns a gradient tape that watches only the variables being trained."""
        # Frozen layers are not watched, so no gradient is computed for them or through them.
        tape = tf.GradientTape(watch_accessed_variables=False)
        with tape:
            tape.watch(self._variables)
        return tape

    def _gradients(
        self, tape: tf.GradientTape, loss: tf.Tensor, multiplier: float | tf.Tensor = 1.0
    ) -> list[tf.Tensor]:
        """Returns the gradients of `loss` for the trained variables.

        If float16 loss scaling is on, the gradients are multiplied by the loss scale and by
        `multiplier`. Otherwise `multiplier` is ignored.
        """
        factor = None
        if self._loss_scale:
            factor = multiplier * self._loss_scale.factor.read_value()
        return tape.gradient(loss, self._variables, factor, unconnected_gradients="zero")


def _without_tracebacks(message: str) -> str:
    """Returns a TensorFlow error message on one short line, without its embedded tracebacks."""
    traceback_starts = ("File ", "Detected at")
    lines = (
        line for line in message.splitlines() if not line.lstrip().startswith(traceback_starts)
    )
    return " ".join(" ".join(lines).split())[:400]
