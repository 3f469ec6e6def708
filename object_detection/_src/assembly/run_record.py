"""Writes a run's config to its folder, including the settings that a time budget changed."""

import copy
import dataclasses
import logging

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.training_images import TrainingImages
from object_detection._src.assembly import leaks
from object_detection._src.assembly.inputs import CheckedInput
from object_detection._src.assembly.job import Job
from object_detection._src.assembly.python_augmentations import record_augmentations
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.description import differences, main_settings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.run_length import set_length
from object_detection._src.engine.spec import Adjustments
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)


class ConfigRecord:
    """Saves a run's pipeline config in the run folder. This implements `RunRecord`.

    A time budget can change settings such as the number of steps. Such changes appear in the saved
    file, but the config object in `job` is never modified.
    """

    def __init__(
        self,
        job: Job,
        label_map: LabelMap | None,
        training: CheckedInput,
        training_images: TrainingImages | None,
    ) -> None:
        """Keeps the config and data that are later saved in the run folder. Nothing is written yet.

        Args:
            job: The resolved config, and the user's Python augmentations.
            label_map: The label map, if the config names one.
            training: The training set.
            training_images: Every image that the weights are or were trained on. It is None in
                every process but the chief trainer, because only the chief writes files.
        """
        self._pipeline = job.pipeline
        self._augmentations = job.augmentations
        self._label_map = label_map
        self._training = training
        self._training_images = training_images

    def settings(self, adjustments: Adjustments) -> dict[str, str]:
        return main_settings(self._adjusted(adjustments))

    def write_config(self, run: RunFolder, adjustments: Adjustments) -> None:
        adjusted = dataclasses.replace(self._pipeline, config=self._adjusted(adjustments))
        run.record(adjusted, self._label_map)

    def write_inputs(self, run: RunFolder) -> None:
        assert self._training_images is not None
        leaks.store_training_images(run, self._training, self._training_images)
        record_augmentations(run, self._augmentations)

    def announce_complete(self, run: RunFolder, step: int) -> bool:
        length_settings = "num_steps and the schedule's length"
        changed: list[str] = []
        if self._pipeline.is_runs_own:
            length_settings = f"{flag('epochs')}, {flag('time_budget')} or {flag('num_steps')}"
            stored = read_pipeline(run.config, Findings()).config
            changes = differences([main_settings(stored), main_settings(self._pipeline.config)])
            changed = [name for name in changes if name != "steps"]
        logger.info(
            "This run is complete, at step %d. To extend it, raise %s. To start again, use a new "
            f"{flag('model_dir')}.",
            step,
            length_settings,
        )
        if changed:
            logger.warning(
                "No training steps remain, so these changed settings have no effect: %s.",
                ", ".join(changed),
            )
        return bool(changed)

    def _adjusted(self, adjustments: Adjustments) -> TrainEvalPipelineConfig:
        """Returns a copy of the config with the step count and cache size that the run really uses.

        A time budget can change both. The cache size is `stored_views`: the number of augmented
        versions of each image for which the frozen layers' outputs are cached.
        """
        config = copy.deepcopy(self._pipeline.config)
        if adjustments.num_steps is not None:
            set_length(config.train_config, adjustments.num_steps)
        if adjustments.stored_views is not None:
            config.train_config.stored_views = adjustments.stored_views
        return config
