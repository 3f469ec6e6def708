"""Defines `RunSpec`, which holds the model, data and settings that the engine runs with.

`assembly.assemble` checks a config and builds a `RunSpec` from it. The engine never sees the config
itself.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.data.records.source import RecordSource
from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.engine.evaluation.spec import EvaluationSpec
from object_detection._src.engine.optimizer import OptimizerSpec
from object_detection._src.loader.batches import TrainingBatches
from object_detection._src.loader.order import Shard
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.ops.structures import Batch
from object_detection._src.weights.fine_tune import FineTuning
from object_detection._src.weights.reader import Checkpoint


@dataclass
class Adjustments:
    """The config settings that are overridden during a run to meet its time budget.

    A field that is None leaves the config's value unchanged.
    """

    num_steps: int | None = None  # The learning-rate schedule is scaled to this length.
    stored_views: int | None = None


class RunRecord(Protocol):
    """An interface for listing a run's settings, and for saving its config in the run folder."""

    def settings(self, adjustments: Adjustments) -> dict[str, str]:
        """Returns the main settings for display, such as {"batch size": "8"}."""

    def write_config(self, run: RunFolder, adjustments: Adjustments) -> None:
        """Writes the config and the label map to the run folder.

        The written config includes `adjustments`, the settings that a time budget has changed.
        """

    def write_inputs(self, run: RunFolder) -> None:
        """Saves the list of training images and the Python augmentations' names in `run`."""

    def announce_complete(self, run: RunFolder, step: int) -> bool:
        """Logs that the run has already reached its last step, and how to train it for longer.

        Returns whether the user has changed settings since the run was trained. If so, this method
        also warns that the changes have no effect.
        """


class OpenBatches(Protocol):
    """A function that starts the input pipeline, and returns an iterator of training batches.

    The arguments are those of `TrainingBatches`.
    """

    def __call__(
        self,
        *,
        first_batch: int,
        shard: Shard = ...,
        on_first: Callable[[Batch], None] | None = ...,
    ) -> TrainingBatches: ...


@dataclass(frozen=True, kw_only=True)
class TrainingInput:
    """The training records, and the pipeline that turns them into batches."""

    source: RecordSource
    batch_size: int  # Over all replicas and micro-batches.
    open_batches: OpenBatches
    keeps_pixel_range: bool  # Whether the augmentations keep pixel values within 0 to 255.
    # The number of augmented versions of each image whose frozen features are cached, or 0.
    stored_views: int
    balances_classes: bool  # Whether images with rare classes are repeated.

    @property
    def steps_per_epoch(self) -> float:
        return len(self.source) / self.batch_size


@dataclass(frozen=True, kw_only=True)
class TrainingSpec:
    """The objects and settings that only training needs, such as the optimizer and its data."""

    input: TrainingInput
    optimizer: OptimizerSpec
    micro_batches: int  # Gradient accumulation: each replica splits its batch into this many parts.
    regularizes: bool  # Whether the regularization loss is added.
    quantization_delay: int  # The number of steps before fake quantization starts.
    # None trains until the run is stopped. With a time budget, this is only an upper limit.
    last_step: int | None
    schedule_steps: int  # The length that the learning-rate schedule is laid out for, or 0.
    fine_tuning: FineTuning | None
    resume_from: Checkpoint | None
    damaged: Sequence[str]  # The prefixes of broken checkpoints that are newer than `resume_from`.
    keep_checkpoint_every_hours: float
    parameters: Mapping[str, str]  # The main settings, as `Run.settings` gives them.
    record: RunRecord


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """The model, data and initial weights for training or evaluation, all built and checked.

    When a spec is created, no file has been written and no weights have been loaded.
    """

    model: Model
    seed: int
    class_names: dict[int, str]
    acceleration: Acceleration
    training: TrainingSpec | None  # None for a job that only evaluates.
    evaluation: EvaluationSpec
