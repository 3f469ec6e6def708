"""Where Vertex AI and SageMaker expect a job's files."""

import os
import time
from dataclasses import dataclass

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.config.run_folder import RunFolder


@dataclass(frozen=True)
class OutputPaths:
    """Where a job writes."""

    run: RunFolder
    events: str | None  # For TensorBoard, in place of the run folder.
    model: str | None  # For the SavedModel of a finished job. None makes no export.

    def refuse_unwritable(self) -> None:
        """Tries the places outside the run folder now, so that no training is spent in vain."""
        for what, folder in (("TensorBoard's events", self.events), ("the model", self.model)):
            try:
                if folder:
                    paths.refuse_unwritable(folder)
            except UserError as error:
                raise UserError(f"The place for {what}: {error}") from None


def output_paths(
    *, model_dir: str | None, job_dir: str | None, is_cluster: bool
) -> OutputPaths | None:
    """Flags win over the platform's variables. Returns None if neither names a run folder."""
    vertex, checkpoints, events, sagemaker = (
        os.environ.get(name) or None
        for name in (
            "AIP_MODEL_DIR",
            "AIP_CHECKPOINT_DIR",
            "AIP_TENSORBOARD_LOG_DIR",
            "SM_MODEL_DIR",
        )
    )
    output = vertex or sagemaker
    run = model_dir or job_dir or checkpoints or (output and files.join(output, "training"))
    if not run:
        return None
    # TensorFlow Serving, which SageMaker uses, wants a numbered version.
    model = vertex or (sagemaker and files.join(sagemaker, "1"))
    if not model and (job_dir or is_cluster):
        model = RunFolder(job_dir or run).serving_export(version=int(time.time()))
    return OutputPaths(run=RunFolder(run), events=events, model=model)
