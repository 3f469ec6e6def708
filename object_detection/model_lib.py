"""The functions that users' copies of upstream's TF1 `model_main.py` call.

TensorFlow no longer has Estimator. Importing this module adds a replacement `estimator` attribute
to the `tf` module, with `RunConfig`, `TrainSpec`, `EvalSpec` and `train_and_evaluate`.

If a script fails at `from tensorflow.compat.v1 import estimator as tf_estimator`, replace that line
with this one:

    from object_detection.model_lib import tf_estimator
"""

import copy
from collections.abc import Sequence
from typing import Any

from object_detection import inputs
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.compat.copied_scripts import require_eager
from object_detection._src.compat.estimator import (
    Estimator,
    EvalSpec,
    InputFn,
    Inputs,
    RunConfig,
    TrainSpec,
    install_stand_in,
)
from object_detection._src.compat.script_arguments import note_unused, read_config
from object_detection._src.engine.distributed.cluster import Cluster
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

tf_estimator = install_stand_in()
__getattr__ = other_names(
    __name__,
    "Use create_estimator_and_inputs, create_train_and_eval_specs or continuous_eval. For a "
    "training loop of your own, use builders.model_builder.",
)


def create_estimator_and_inputs(
    run_config: RunConfig,
    hparams: Any = None,
    pipeline_config_path: str | None = None,
    config_override: str | None = None,
    train_steps: int | None = None,
    sample_1_of_n_eval_examples: int | None = 1,
    sample_1_of_n_eval_on_train_examples: int | None = 1,
    model_fn_creator: Any = None,
    use_tpu_estimator: bool = False,
    use_tpu: bool = False,
    num_shards: int = 1,
    params: Any = None,
    override_eval_num_epochs: bool = True,
    save_final_config: bool = False,
    postprocess_on_cpu: bool = False,
    export_to_tpu: bool | None = None,
    **kwargs: Any,
) -> dict[str, Any]:
    """Reads a pipeline config, and returns an estimator for it with its input functions.

    The arguments that are not listed here have no effect.

    Args:
        run_config: The run folder, the seed and the checkpoint settings.
        hparams: The result of `model_hparams.create_hparams`. Its values override `kwargs`.
        pipeline_config_path: The pipeline config file.
        config_override: Config text that is merged over the file's config.
        train_steps: Overrides `train_config.num_steps`.
        sample_1_of_n_eval_examples: Evaluates every n-th record. None keeps the config's value.
        sample_1_of_n_eval_on_train_examples: When evaluating on the training data, uses every n-th
            record.
        model_fn_creator: Must be None. Custom model functions are not supported.
        use_tpu_estimator: Must be false. TPUs are not supported.
        use_tpu: Must be false.
        **kwargs: Overrides, as in `config_util.merge_external_params_with_configs`.

    Returns:
        A dict with "estimator", "train_input_fn", "eval_input_fns", "eval_input_names",
        "eval_on_train_input_fn", "predict_input_fn" and "train_steps". The estimator has the
        methods `train`, `evaluate` and `latest_checkpoint`.
    """
    require_eager("model_main")
    if not pipeline_config_path:
        raise UserError("pipeline_config_path is required. Pass the pipeline config file.")
    if model_fn_creator is not None:
        raise UserError(
            "The argument model_fn_creator is not supported, because it builds a TF1 graph. "
            "Remove the argument. For a training loop of your own, use builders.model_builder."
        )
    if Cluster.from_environment().trainers:
        raise UserError(
            "TF_CONFIG describes a cluster, but this script can train on only one machine. On each "
            "machine, with the same flags, run: python -m object_detection.model_main"
        )
    overrides = kwargs | {
        "train_steps": train_steps,
        "sample_1_of_n_eval_examples": sample_1_of_n_eval_examples or None,
    }
    if hparams is not None:
        overrides |= hparams.values()
    loads_pretrained = overrides.pop("load_pretrained", True)
    findings = Findings()
    note_unused(
        findings,
        num_shards=num_shards != 1,
        params=bool(params),
        override_eval_num_epochs=not override_eval_num_epochs,
        save_final_config=save_final_config,
        postprocess_on_cpu=postprocess_on_cpu,
        export_to_tpu=bool(export_to_tpu),
        **{name: value is not None for name, value in run_config.unused.items()},
    )
    with console():
        pipeline = read_config(
            pipeline_config_path,
            findings,
            override_text=config_override,
            named_overrides=overrides,
            use_tpu=use_tpu or use_tpu_estimator,
        )
        findings.report()
    config = pipeline.config
    if not loads_pretrained:
        config.train_config.ClearField("fine_tune_checkpoint")
    input_fns = _input_functions(config, sample_1_of_n_eval_on_train_examples or 1)
    estimator = Estimator(run_config, pipeline, input_fns)
    return {
        "estimator": estimator,
        "train_input_fn": input_fns.train,
        "eval_input_fns": list(input_fns.evaluation),
        "eval_input_names": [reader.name for reader in config.eval_input_reader],
        "eval_on_train_input_fn": input_fns.evaluation_on_train,
        "predict_input_fn": estimator.export_saved_model,  # Only an export would call it.
        "train_steps": config.train_config.num_steps or None,
    }


def create_train_and_eval_specs(
    train_input_fn: InputFn,
    eval_input_fns: Sequence[InputFn],
    eval_on_train_input_fn: InputFn,
    predict_input_fn: InputFn,
    train_steps: int | None,
    eval_on_train_data: bool = False,
    final_exporter_name: str = "Servo",
    eval_spec_names: Sequence[str] | None = None,
) -> tuple[TrainSpec, list[EvalSpec]]:
    """Returns the `TrainSpec` and the `EvalSpec`s for `train_and_evaluate`.

    There is one `EvalSpec` for each of `eval_input_fns`. If `eval_on_train_data` is true, one more
    `EvalSpec` is appended, which evaluates on the training data.

    `predict_input_fn` and `final_exporter_name` have no effect, because no model is exported after
    training.
    """
    names = eval_spec_names or [str(index) for index in range(len(eval_input_fns))]
    eval_specs = [
        EvalSpec(input_fn, name=name) for input_fn, name in zip(eval_input_fns, names, strict=False)
    ]
    if eval_on_train_data:
        eval_specs.append(EvalSpec(eval_on_train_input_fn, name="eval_on_train"))
    return TrainSpec(train_input_fn, train_steps), eval_specs


def continuous_eval(
    estimator: Estimator,
    model_dir: str,
    input_fn: InputFn,
    train_steps: int | None,
    name: str,
    max_retries: int = 0,
) -> None:
    """Evaluates each new checkpoint in `model_dir`, and logs the results in `estimator.model_dir`.

    Evaluation ends with the checkpoint of step `train_steps`, or when no new checkpoint appears for
    an hour.

    `name` has no effect, because the results are logged under the input reader's name.
    `max_retries` has no effect, because an unreadable checkpoint is skipped.
    """
    findings = Findings()
    note_unused(findings, max_retries=max_retries != 0)
    with console():
        findings.report()
        estimator.evaluate_continuously(input_fn, model_dir, train_steps)


def _input_functions(config: TrainEvalPipelineConfig, train_sample_every: int) -> Inputs:
    """Returns the input functions for training, evaluation, and evaluation on training data.

    Evaluation on training data reads every `train_sample_every`-th record.
    """
    train_sample = copy.deepcopy(config.train_input_reader)
    train_sample.sample_1_of_n_examples = train_sample_every
    return Inputs(
        train=inputs.create_train_input_fn(
            config.train_config, config.train_input_reader, config.model
        ),
        evaluation=[
            inputs.create_eval_input_fn(config.eval_config, reader, config.model)
            for reader in config.eval_input_reader
        ],
        evaluation_on_train=inputs.create_eval_input_fn(
            config.eval_config, train_sample, config.model
        ),
        evaluation_on_train_every=train_sample_every,
    )
