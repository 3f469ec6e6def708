"""The training function that users' copies of upstream's `train.py` call."""

import os
from collections.abc import Callable
from typing import Any

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.job import Job
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.cli.scripts import LEGACY_TRAINING
from object_detection._src.compat.copied_scripts import pipeline_of
from object_detection._src.jobs import training
from object_detection.protos.train_pb2 import TrainConfig


def train(
    create_tensor_dict_fn: Callable[..., Any],
    create_model_fn: Callable[..., Any],
    train_config: TrainConfig,
    master: str,
    task: int,
    num_clones: int,
    worker_replicas: int,
    clone_on_cpu: bool,
    ps_tasks: int,
    worker_job_name: str,
    is_chief: bool,
    train_dir: str,
    graph_hook_fn: Callable[..., Any] | None = None,
) -> None:
    """Trains a detector in `train_dir`, as the `legacy.train` script does.

    `create_tensor_dict_fn`, `create_model_fn` and `graph_hook_fn` are never called. This function
    only extracts the config messages that are bound to them, as `functools.partial` arguments or as
    closure variables.

    Every GPU is used, regardless of `num_clones`.

    Raises:
        UserError: `master`, `ps_tasks` or `worker_replicas` asks for a TF1 cluster.
    """
    if master or ps_tasks or worker_replicas > 1:
        raise UserError(
            "Distributed training through a TF1 server (master, ps_tasks, worker_replicas) is not "
            "supported. On each machine, with the same flags and TF_CONFIG, run: python -m "
            "object_detection.legacy.train"
        )
    findings = Findings()
    folder = os.fspath(train_dir)
    if num_clones != 1 or clone_on_cpu:
        findings.warn(
            "num_clones and clone_on_cpu have no effect: GPUs are detected automatically."
        )
    with console():
        pipeline = pipeline_of(
            "train",
            train_config,
            folder,
            inputs=create_tensor_dict_fn,
            model=create_model_fn,
            graph_hook=graph_hook_fn,
        )
        job = Job(pipeline, RunFolder(folder), evaluates=False)
        training.train(job, LEGACY_TRAINING, findings)
