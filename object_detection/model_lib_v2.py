"""The training and evaluation loops that users' copies of upstream's `model_main_tf2.py` call."""

import os
from typing import Any

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.job import Job
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.compat.script_arguments import (
    keep_only_eval_reader,
    note_unused,
    read_config,
)
from object_detection._src.engine.distributed.cluster import Cluster
from object_detection._src.engine.options import EvaluationOptions, TrainingOptions
from object_detection._src.jobs.continuous_eval import evaluate_continuously
from object_detection._src.jobs.training import train


def train_loop(
    pipeline_config_path: str,
    model_dir: str,
    config_override: str | None = None,
    train_steps: int | None = None,
    use_tpu: bool = False,
    save_final_config: bool = False,
    checkpoint_every_n: int = 1000,
    checkpoint_max_to_keep: int = 7,
    record_summaries: bool = True,
    performance_summary_exporter: object = None,
    num_steps_per_iteration: int = 100,
    **kwargs: Any,
) -> None:
    """Trains a model without evaluating it. Uses the caller's `tf.distribute` strategy, if any.

    Args:
        pipeline_config_path: The pipeline config file.
        model_dir: The run folder, for checkpoints and summaries.
        config_override: Config text that is merged over the file's config.
        train_steps: Overrides `train_config.num_steps`.
        use_tpu: Must be false. TPUs are not supported.
        save_final_config: Has no effect, because training always saves the config in `model_dir`.
        checkpoint_every_n: The number of steps between checkpoints.
        checkpoint_max_to_keep: The number of checkpoints to keep. 0 or None keeps all.
        record_summaries: Whether to write TensorBoard summaries.
        performance_summary_exporter: Has no effect.
        num_steps_per_iteration: Has no effect.
        **kwargs: Overrides, as in `config_util.merge_external_params_with_configs`.
    """
    findings = Findings()
    note_unused(
        findings,
        performance_summary_exporter=performance_summary_exporter is not None,
        num_steps_per_iteration=num_steps_per_iteration != 100,
    )
    if save_final_config:
        findings.note(
            f"save_final_config is not needed: training always saves the config in {model_dir}."
        )
    options = TrainingOptions(
        checkpoint_every_n=checkpoint_every_n,
        checkpoints_kept=checkpoint_max_to_keep or 2**32,
        record_summaries=record_summaries,
        cluster=Cluster.from_environment(),
    )
    with console():
        pipeline = read_config(
            pipeline_config_path,
            findings,
            override_text=config_override,
            named_overrides=kwargs | {"train_steps": train_steps or None},
            use_tpu=use_tpu,
        )
        job = Job(pipeline, RunFolder(os.fspath(model_dir)), evaluates=False)
        train(job, options, findings)


def eval_continuously(
    pipeline_config_path: str,
    config_override: str | None = None,
    train_steps: int | None = None,
    sample_1_of_n_eval_examples: int | None = 1,
    sample_1_of_n_eval_on_train_examples: int = 1,
    use_tpu: bool = False,
    override_eval_num_epochs: bool = True,
    postprocess_on_cpu: bool = False,
    model_dir: str | None = None,
    checkpoint_dir: str | None = None,
    wait_interval: float = 180,
    timeout: float = 3600,
    eval_index: int = 0,
    save_final_config: bool = False,
    **kwargs: Any,
) -> None:
    """Evaluates each new checkpoint, until training's last step or until `timeout` expires.

    The arguments that are not listed here have no effect.

    Args:
        pipeline_config_path: The pipeline config file.
        config_override: Config text that is merged over the file's config.
        train_steps: Overrides `train_config.num_steps`, the step at which evaluation ends.
        sample_1_of_n_eval_examples: Evaluates every n-th record. None keeps the config's value.
        use_tpu: Must be false. TPUs are not supported.
        model_dir: The folder for the results. The default is `checkpoint_dir`.
        checkpoint_dir: The folder to watch for checkpoints. The default is `model_dir`.
        timeout: How many seconds to wait for a new checkpoint.
        eval_index: Which of the config's `eval_input_reader` blocks to evaluate, from 0.
        **kwargs: Overrides, as in `config_util.merge_external_params_with_configs`.
    """
    findings = Findings()
    source = checkpoint_dir or model_dir
    if not source:
        raise UserError("checkpoint_dir is required. Pass the folder with the checkpoints.")
    note_unused(
        findings,
        sample_1_of_n_eval_on_train_examples=sample_1_of_n_eval_on_train_examples != 1,
        override_eval_num_epochs=not override_eval_num_epochs,
        postprocess_on_cpu=postprocess_on_cpu,
        wait_interval=wait_interval != 180,
        save_final_config=save_final_config,
    )
    with console():
        pipeline = read_config(
            pipeline_config_path,
            findings,
            override_text=config_override,
            named_overrides=kwargs | {"train_steps": train_steps or None},
            use_tpu=use_tpu,
        )
        readers = pipeline.config.eval_input_reader
        if eval_index not in range(len(readers)):
            raise UserError(
                f"eval_index is {eval_index}, but {pipeline.path} has "
                f"{counted(len(readers), 'eval_input_reader block')}. The first has index 0."
            )
        keep_only_eval_reader(pipeline, eval_index)
        if sample_1_of_n_eval_examples:
            readers[0].sample_1_of_n_examples = sample_1_of_n_eval_examples
        job = Job(pipeline, RunFolder(os.fspath(model_dir or source)), trains=False)
        options = EvaluationOptions(checkpoint_dir=os.fspath(source), timeout=timeout)
        evaluate_continuously(job, options, findings)
