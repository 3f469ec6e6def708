"""Defines `Plan`, the checked model, inputs and initial weights that `assemble` returns."""

from dataclasses import dataclass

from object_detection._src.artifacts.training_images import TrainingImages
from object_detection._src.assembly.inputs import CheckedInput
from object_detection._src.assembly.job import Job
from object_detection._src.config.label_map import LabelMap
from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.engine.evaluation.spec import EvaluationSpec
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.weights.fine_tune import FineTuning
from object_detection._src.weights.reader import Checkpoint


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The model, data and choice of initial weights for training or evaluation, all validated.

    When a plan is created, no file has been written and no weights have been loaded.
    """

    job: Job
    model: Model
    seed: int
    class_names: dict[int, str]
    label_map: LabelMap | None
    training: CheckedInput | None
    evaluation: EvaluationSpec
    # Every image that the weights are or were trained on. None except in the chief trainer.
    training_images: TrainingImages | None
    last_step: int | None  # None trains until the run is stopped.
    acceleration: Acceleration
    fine_tuning: FineTuning | None
    resume_from: Checkpoint | None
    damaged: list[str]  # The prefixes of broken checkpoints that are newer than `resume_from`.
