"""Where Vertex AI and SageMaker expect a job's files."""

import os
import time
from dataclasses import dataclass

from object_detection._src.base import files


@dataclass(frozen=True)
class Places:
    run: str | None
    events: str | None
    model: str | None  # For the SavedModel of a finished job. None makes no export.


def places_for(model_dir: str | None, job_dir: str | None, *, is_cluster: bool) -> Places:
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
    # TensorFlow Serving, which SageMaker uses, wants a numbered version.
    model = vertex or (sagemaker and files.join(sagemaker, "1"))
    if not model and run and (job_dir or is_cluster):
        model = files.join(job_dir or run, "export", "Servo", str(int(time.time())))
    return Places(run, events, model)
