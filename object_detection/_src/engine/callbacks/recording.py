"""Writes the config to the run folder, and rewrites it when a time budget changes a setting."""

import dataclasses

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.engine.callbacks.interface import Callback, Run, StepResult
from object_detection._src.engine.spec import Adjustments, RunRecord


class Recording(Callback):
    """Saves the run's config and a description of its inputs in the run folder.

    The description lists the training images and the Python augmentations. The config and the
    description are written when training starts.

    `adjustments` holds the settings, such as `num_steps`, that a time budget overrides. The config
    is written again whenever they change.
    """

    def __init__(self, record: RunRecord, folder: RunFolder, adjustments: Adjustments) -> None:
        self._record = record
        self._folder = folder
        self._adjustments = adjustments
        self._written: Adjustments | None = None

    def on_start(self, run: Run) -> None:
        self._record.write_inputs(self._folder)
        self._write_config()

    def on_step(self, run: Run, result: StepResult) -> None:
        if self._adjustments != self._written:
            self._write_config()

    def _write_config(self) -> None:
        self._record.write_config(self._folder, self._adjustments)
        self._written = dataclasses.replace(self._adjustments)
