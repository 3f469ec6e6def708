"""What a command asks the engine for."""

from dataclasses import KW_ONLY, dataclass

from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.run_folder import RunFolder


@dataclass(frozen=True)
class Job:
    """A config, a run folder and what to do with them. The engine assembles it into a `Plan`."""

    pipeline: Pipeline
    run: RunFolder | None = None  # None for a job that is only checked.
    _: KW_ONLY
    trains: bool = True
    evaluates: bool = True
    seed: int | None = None
    epochs: int | None = None  # Passes over the training records, in place of `num_steps`.
    accumulation_steps: int = 1
    # Also evaluate on every nth training record, or only on those if the job does not train.
    eval_training_data_every: int | None = None
    replicas: int = 1
    has_deadline: bool = False  # A time budget will decide the number of steps.
