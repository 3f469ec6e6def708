"""Implements `--overwrite` for a run folder: removes the run's files, but not the user's own."""

import dataclasses
import os

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.run_info import read_run_info
from object_detection._src.artifacts.run_outputs import remove_output
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.store import is_ours, remove_checkpoints
from object_detection._src.weights.tf1_aliases import own_aliases, remove_aliases


def discard_run(run: RunFolder) -> None:
    """Removes a run's checkpoints, metrics and report. The caller holds the folder's lock."""
    run.refuse_foreign_files(trains=True)
    for prefix in prefixes_in(run.checkpoints):
        if not is_ours(prefix):
            raise UserError(
                f"{prefix} was saved by another program, and {flag('overwrite', True)} does not "
                "remove it. Move the checkpoint to another folder, or use a new "
                f"{flag('model_dir')}."
            )
    remove_aliases(own_aliases(run.checkpoints))
    remove_checkpoints(run.best)
    remove_checkpoints(run.checkpoints)
    run.forget_best_config()
    info = read_run_info(run.path)
    if info.keeps_float32:
        dataclasses.replace(info, keeps_float32=False).write(run.path)
    for path in (run.metrics, run.evaluator_metrics, run.trained_on, run.finished_marker):
        files.remove(path)
    remove_output(run.report)
    for split in ("train", "eval"):
        for path in list(files.walk(run.events(split))):
            if os.path.basename(path).startswith("events.out.tfevents."):
                files.remove(path)
