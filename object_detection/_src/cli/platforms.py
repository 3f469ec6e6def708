"""Chooses the output folders of a training job.

The folders come from command-line flags, or from the environment variables that Vertex AI and
SageMaker set.
"""

import os
import time
from dataclasses import dataclass

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError


@dataclass(frozen=True)
class OutputPaths:
    """The folders for a job's checkpoints, its TensorBoard events and its final exported model."""

    run: RunFolder
    events: str | None  # For TensorBoard, in place of the run folder.
    model: str | None  # For the SavedModel of a finished job. None makes no export.

    def refuse_unwritable(self) -> None:
        """Raises `UserError` if the events folder or the model folder is not writable.

        This is called before training, so that no training time is wasted.
        """
        for what, folder in (
            ("TensorBoard events", self.events),
            ("the exported model", self.model),
        ):
            try:
                if folder:
                    paths.refuse_unwritable(folder)
            except UserError as error:
                raise UserError(f"The folder for {what} cannot be used: {error}") from None


def output_paths(
    *, model_dir: str | None, job_dir: str | None, is_cluster: bool
) -> OutputPaths | None:
    """Returns a job's output folders, or None if no flag or environment variable names one.

    The folder for checkpoints is taken from `model_dir`, or else from `job_dir`, or else from the
    environment variables of Vertex AI or SageMaker.

    Args:
        model_dir: The value of `--model_dir`, or of the legacy trainer's `--train_dir`.
        job_dir: The value of `--job-dir`, a flag that cloud platforms add to a job's command line.
        is_cluster: Whether TF_CONFIG describes a cluster. If so, the result always includes a
            folder for the exported model.
    """
    vertex = os.environ.get("AIP_MODEL_DIR") or None
    checkpoints = os.environ.get("AIP_CHECKPOINT_DIR") or None
    events = os.environ.get("AIP_TENSORBOARD_LOG_DIR") or None
    sagemaker = os.environ.get("SM_MODEL_DIR") or None
    output = vertex or sagemaker
    run = model_dir or job_dir or checkpoints
    if not run and output:
        run = files.join(output, "training")
    if not run:
        return None
    model = vertex
    if not model and sagemaker:
        # TensorFlow Serving, which SageMaker uses, wants a numbered version.
        model = files.join(sagemaker, "1")
    if not model and (job_dir or is_cluster):
        model = RunFolder(job_dir or run).serving_export(version=int(time.time()))
    return OutputPaths(run=RunFolder(run), events=events, model=model)
