"""Defines the public `Callback`, and the read-only values that its methods receive.

This module does not import TensorFlow.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

TOTAL_LOSS = "Loss/total_loss"
LEARNING_RATE = "learning_rate"
_LOSS_PREFIX = "Loss/"


class _Progress(Protocol):
    """The current and the last step of a run. `Run` exposes them to callbacks, read-only."""

    step: int
    last_step: int | None

    def request_stop(self) -> None: ...


class Run:
    """A training run in progress. Its attributes are read-only, and always up to date."""

    def __init__(
        self, progress: _Progress, folder: str, settings: Mapping[str, str], steps_per_epoch: float
    ) -> None:
        self._progress = progress
        self._folder = folder
        self._settings = settings
        self._steps_per_epoch = steps_per_epoch

    def __repr__(self) -> str:
        return f"Run({self.folder!r}, step={self.step}, last_step={self.last_step})"

    @property
    def folder(self) -> str:
        """The run's folder, which `fit` was given as `model_dir`."""
        return self._folder

    @property
    def settings(self) -> dict[str, str]:
        """The main settings as text, such as `{"batch_size": "8"}`, for logging as parameters."""
        return dict(self._settings)

    @property
    def step(self) -> int:
        """The number of steps taken, including the steps before a resume."""
        return self._progress.step

    @property
    def last_step(self) -> int | None:
        """The step at which the run will end, or None if that is not known.

        With a time budget, the value is None for the first few steps, and is then re-estimated
        from the measured speed.
        """
        return self._progress.last_step

    @property
    def epoch(self) -> float:
        """The number of epochs done, such as 2.5 in the middle of the third epoch."""
        return self.step / self._steps_per_epoch

    @property
    def last_epoch(self) -> float | None:
        """The value of `epoch` at `last_step`, or None if that is not known."""
        if self.last_step is None:
            return None
        return self.last_step / self._steps_per_epoch

    def stop(self) -> None:
        """Ends training after the current step.

        The run saves a checkpoint and evaluates it, as at a normal end, and can be resumed.
        """
        self._progress.request_stop()


@dataclass(frozen=True, kw_only=True)
class StepResult:
    """The losses and the duration of a training step.

    Attributes:
        step: The step's number, counting from 1.
        values: The losses and the learning rate, by their names in `metrics.jsonl` and TensorBoard.
        seconds: The mean duration of the steps since the previous result.
        input_seconds: The part of `seconds` that was spent waiting for the batch.
        is_steady: Whether `seconds` is a typical duration. False if it includes compiling the step.
        is_last: Whether the run was already known to end with this step.
    """

    step: int
    values: Mapping[str, float]
    seconds: float
    input_seconds: float
    is_steady: bool
    is_last: bool

    @property
    def loss(self) -> float:
        """The total loss of the step's batch."""
        return self.values[TOTAL_LOSS]

    @property
    def losses(self) -> dict[str, float]:
        """The step's losses by name, such as `classification_loss`. Includes `total_loss`."""
        return {
            tag.removeprefix(_LOSS_PREFIX): value
            for tag, value in self.values.items()
            if tag.startswith(_LOSS_PREFIX)
        }

    @property
    def learning_rate(self) -> float:
        """The learning rate that the step used."""
        return self.values[LEARNING_RATE]


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """The metrics of one evaluation, on the config's first evaluation set.

    Attributes:
        step: The step whose weights were evaluated.
        metrics: The metrics by name, as `Detector.evaluate` returns them: short names such as
            `mAP50`, beside long names such as `DetectionBoxes_Precision/mAP@.50IOU`.
        score: The metric that selects the best checkpoint, normally `mAP`. It is None if the
            evaluation set has no objects to score.
    """

    step: int
    metrics: Mapping[str, float]
    score: float | None


class Callback:
    """The base class of code that runs during training. Override only the methods that you need.

    An exception from any method ends the run. The run first saves a checkpoint, and `fit` then
    raises that same exception.

    Example:
        class StopWhenGood(object_detection.Callback):
            def on_evaluation(self, run, result):
                if result.metrics["mAP50"] > 0.9:
                    run.stop()

        object_detection.fit("photos", "runs/first", eval_every_n=100, callbacks=[StopWhenGood()])
    """

    def on_start(self, run: Run) -> None:
        """Called once the data and settings have passed their checks, and the weights are loaded.

        For a resumed run, `run.step` is the step of its checkpoint.
        """

    def on_step(self, run: Run, result: StepResult) -> None:
        """Called after a training step, before any checkpoint or evaluation at that step.

        On a GPU, steps are queued asynchronously, and this is called only about every fourth step.
        """

    def on_save(self, run: Run, checkpoint: str) -> None:
        """Called after a checkpoint is saved.

        `checkpoint` is the path prefix of its files, which can be passed to `load`.
        """

    def on_evaluation(self, run: Run, result: EvaluationResult) -> None:
        """Called after an evaluation, once the best checkpoint has been updated."""

    def on_end(self, run: Run, error: BaseException | None) -> None:
        """Called last, however the run ends, provided that `on_start` was called.

        `error` is the exception that `fit` is about to raise, such as `KeyboardInterrupt`. It is
        None if the run is complete, or was ended by early stopping or by `run.stop()`.
        """
