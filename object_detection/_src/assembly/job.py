"""Defines `Job`, which describes a request to train, evaluate or only validate a config."""

from dataclasses import KW_ONLY, dataclass

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.loader.custom.functions import PythonAugmentation


@dataclass(frozen=True)
class Job:
    """A request to train a model, to evaluate one, or only to check a config for mistakes.

    It holds the config, the run folder and the options. `assemble` turns it into a `RunSpec`, which
    is ready to run.
    """

    pipeline: Pipeline
    run: RunFolder | None = None  # None for a job that is only checked.
    _: KW_ONLY
    trains: bool = True
    evaluates: bool = True
    seed: int | None = None
    # The user's Python augmentations. None if none were mentioned, and () if none are wanted.
    augmentations: tuple[PythonAugmentation, ...] | None = None
    epochs: int | None = None  # If set, the run's length in epochs, which overrides `num_steps`.
    accumulation_steps: int = 1  # Gradient accumulation: each batch is split into this many parts.
    # Also evaluate on every nth training record, or on these alone if the job does not train.
    eval_training_data_every: int | None = None
    replicas: int = 1  # The number of data-parallel copies of the model, which share each batch.
    has_deadline: bool = False  # Whether a time budget will decide the number of steps.
