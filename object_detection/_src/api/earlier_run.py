"""`--weights RUN`: what a new run takes over from one of ours."""

import os
from dataclasses import dataclass

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_folder import RunFolder, is_recorded_copy
from object_detection._src.weights.locate import locate, prefixes_in
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


@dataclass(frozen=True)
class EarlierRun:
    """A run's config without its data, set to start from its weights, and its classes."""

    config: TrainEvalPipelineConfig
    label_map: LabelMap | None


def earlier_run(weights: str | None) -> EarlierRun | None:
    """Takes a run's folder, its `best/`, or a checkpoint in either. Anything else gives None."""
    if not weights or weights == "none" or weights.startswith(("hf://", "http://", "https://")):
        return None
    is_folder = files.is_folder(weights)
    run = RunFolder.holding(
        files.absolute(weights if is_folder else os.path.dirname(weights) or ".")
    )
    has_checkpoint = is_folder or os.path.basename(weights).startswith("ckpt-")
    if not (has_checkpoint and files.exists(run.config) and is_recorded_copy(run.config)):
        return None
    if not is_folder:
        prefix = locate(weights, Findings())
    elif not (prefix := next(reversed(prefixes_in(run.best) or prefixes_in(run.checkpoints)), "")):
        raise UserError(f"The run {weights} holds no checkpoint. Train it first.")
    config = read_pipeline(run.config, Findings()).config
    config.ClearField("train_input_reader")
    config.ClearField("eval_input_reader")
    config.train_config.fine_tune_checkpoint = files.absolute(prefix)
    config.train_config.fine_tune_checkpoint_type = "full"
    for name in ("export_path", "visualization_export_dir"):  # Those files are the earlier run's.
        config.eval_config.ClearField(name)
    return EarlierRun(config, run.recorded_label_map())
