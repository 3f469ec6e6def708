"""What is asked for, and what the checks hand on once it is known to be sound."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from object_detection._src.checks import memory
from object_detection._src.checks.acceleration import Acceleration
from object_detection._src.checks.records import Summary
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.pipeline.batches import Batching
from object_detection._src.pipeline.source_builder import Data
from object_detection._src.weights.fine_tune import FineTuning
from object_detection._src.weights.reader import Checkpoint


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline
    model_dir: str | None = None
    trains: bool = True
    evaluates: bool = True
    seed: int | None = None
    accumulation_steps: int = 1
    # Also evaluate on every nth training record, or only on those if the job does not train.
    eval_training_data_every: int | None = None
    replicas: int = 1
    variable_scope: Callable[[], AbstractContextManager[None]] = nullcontext
    drawn_seed: int | None = None  # For a run without one. All trainers must draw the same.
    has_deadline: bool = False  # It will decide the number of steps.


@dataclass(frozen=True)
class CheckedData:
    name: str
    data: Data
    summary: Summary

    def batching(self, model: Model, batch_size: int) -> Batching:
        masks = self.data.source.parser.mask_type is not None
        workers = memory.workers(self.summary)
        return Batching(model.resizer, model.detector.num_classes, batch_size, workers, masks)


@dataclass
class Plan:
    job: Job
    model: Model
    seed: int
    class_names: dict[int, str]
    label_map: LabelMap | None
    training: CheckedData | None = None
    evaluation: list[CheckedData] = field(default_factory=list)
    last_step: int | None = None  # None trains until the run is stopped.
    acceleration: Acceleration = field(default_factory=Acceleration)
    fine_tuning: FineTuning | None = None
    resume_from: Checkpoint | None = None
    damaged: list[str] = field(default_factory=list)  # Checkpoints newer than that one.
