"""Replacements for the `tf.estimator` classes that upstream's `model_main.py` script uses.

TensorFlow 2.16 removed Estimator. These classes collect a script's settings, and run this package's
trainer and evaluator with them.
"""

import copy
import dataclasses
import importlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

import tensorflow as tf

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.job import Job
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import shell_argument
from object_detection._src.compat.script_arguments import keep_only_eval_reader, note_unused
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.engine.options import EvaluationOptions, TrainingOptions
from object_detection._src.jobs import training
from object_detection._src.jobs.continuous_eval import evaluate_continuously
from object_detection._src.reporting.history import last_evaluation, read_metrics
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint

InputFn = Callable[..., Any]

_DEFAULT_SAVE_SECONDS = 600
_NO_LIMIT = 2**32
_WAIT_SECONDS = 3600  # For a new checkpoint, in continuous evaluation.
# A shorter `throttle_secs` is how scripts ask for an evaluation of every checkpoint.
_SHORTEST_EVAL_SECONDS = 60
_OWN_SCRIPT_ADVICE = (
    "The best checkpoint is always kept in the run's best folder. For early stopping, run: "
    "python -m object_detection.model_main --early_stopping_patience=N"
)


class RunConfig:
    """Replaces `tf.estimator.RunConfig`: the model directory, seed and checkpoint settings.

    Other arguments, such as `session_config` or `train_distribute`, are accepted but have no
    effect. A message lists them when the run starts.
    """

    def __init__(
        self,
        model_dir: str | None = None,
        tf_random_seed: int | None = None,
        *,
        save_checkpoints_steps: int | None = None,
        save_checkpoints_secs: float | None = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float | None = None,
        **unused: Any,
    ) -> None:
        self.model_dir = model_dir
        self.tf_random_seed = tf_random_seed
        self.save_checkpoints_steps = save_checkpoints_steps
        self.save_checkpoints_secs = save_checkpoints_secs
        self.keep_checkpoint_max = keep_checkpoint_max
        self.keep_checkpoint_every_n_hours = keep_checkpoint_every_n_hours
        self.unused = unused

    def replace(self, **changes: Any) -> "RunConfig":
        """Returns a copy with the given arguments changed."""
        arguments = dict(vars(self))
        unused = arguments.pop("unused")
        return RunConfig(**(arguments | unused | changes))


class TrainSpec(NamedTuple):
    """The training input and the step to stop at, for `train_and_evaluate`."""

    input_fn: InputFn
    max_steps: int | None = None
    hooks: Sequence[Any] | None = None


class EvalSpec(NamedTuple):
    """The evaluation input and the minimum time between evaluations, for `train_and_evaluate`."""

    input_fn: InputFn
    steps: int | None = None
    name: str | None = None
    hooks: Sequence[Any] | None = None
    exporters: Any = None
    start_delay_secs: float | None = None
    throttle_secs: float | None = None  # None uses the config's `eval_interval_secs`.


@dataclass(frozen=True)
class Inputs:
    """The input functions that `create_estimator_and_inputs` returns to a user's script.

    The script later passes one of these functions to the `Estimator`. The `Estimator` does not call
    the function. It only checks which one it was given, to choose the data to read.
    """

    train: InputFn
    evaluation: Sequence[InputFn]  # One for each `eval_input_reader`.
    evaluation_on_train: InputFn
    evaluation_on_train_every: int  # `evaluation_on_train` reads every n-th training record.


class Estimator:
    """Replaces `tf.estimator.Estimator`: trains and evaluates a pipeline config's model."""

    def __init__(self, config: RunConfig, pipeline: Pipeline, inputs: Inputs) -> None:
        if not config.model_dir:
            raise UserError("The RunConfig has no model_dir. Write RunConfig(model_dir=FOLDER).")
        self.config = config
        self.model_dir = os.fspath(config.model_dir)
        self._pipeline = pipeline
        self._inputs = inputs

    def latest_checkpoint(self) -> str | None:
        """Returns the prefix of the run's newest checkpoint, or None if there is no checkpoint."""
        prefixes = prefixes_in(self.model_dir)
        if not prefixes:
            return None
        return prefixes[-1]

    def train(
        self,
        input_fn: InputFn,
        hooks: Sequence[Any] | None = None,
        steps: int | None = None,
        max_steps: int | None = None,
    ) -> "Estimator":
        """Trains for `steps` more steps, or up to step `max_steps`, without evaluating."""
        if steps and max_steps:
            raise UserError(
                f"Estimator.train got both steps={steps} and max_steps={max_steps}. Give only one."
            )
        if steps:
            max_steps = steps
            newest = self.latest_checkpoint()
            if newest:
                max_steps += Checkpoint(newest).step
        job = Job(copy.deepcopy(self._pipeline), RunFolder(self.model_dir), evaluates=False)
        self._train(job, TrainSpec(input_fn, max_steps, hooks), self._options(), Findings())
        return self

    def train_and_evaluate(self, train_spec: TrainSpec, eval_spec: EvalSpec) -> dict[str, Any]:
        """Trains with periodic evaluations, and returns the last evaluation's metrics."""
        _refuse_hooks(eval_spec.hooks)
        findings = Findings()
        note_unused(
            findings,
            steps=eval_spec.steps is not None,
            exporters=bool(eval_spec.exporters),
            start_delay_secs=eval_spec.start_delay_secs is not None,
        )
        job = self._job_evaluating(eval_spec.input_fn, trains=True)
        options = self._options()
        throttle = eval_spec.throttle_secs
        if throttle is not None:
            # Estimator evaluates only saved checkpoints, and at most once in `throttle_secs`.
            save_steps = self.config.save_checkpoints_steps
            if save_steps and throttle < _SHORTEST_EVAL_SECONDS:
                options = dataclasses.replace(options, eval_every_n=save_steps)
            else:
                seconds = max(throttle, options.checkpoint_every_seconds or 0)
                job.pipeline.config.eval_config.eval_interval_secs = round(seconds)
        findings.note(f"Training exports no SavedModel. {self._export_advice()}")
        earlier_lines = read_metrics(RunFolder(self.model_dir))
        self._train(job, train_spec, options, findings)
        return self._metrics_since(earlier_lines)

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Sequence[Any] | None = None,
        checkpoint_path: str | None = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """Evaluates a checkpoint, by default the run's newest, on at most `steps` batches.

        Returns:
            The metrics by name, including "loss" and "global_step".
        """
        _refuse_hooks(hooks)
        max_images = None
        if steps:
            max_images = steps * self._pipeline.config.eval_config.batch_size
        source = checkpoint_path or self.latest_checkpoint() or self.model_dir
        options = EvaluationOptions(
            checkpoint_dir=os.fspath(source), timeout=0, max_evaluations=1, max_images=max_images
        )
        findings = Findings()
        note_unused(findings, name=name is not None)
        earlier_lines = read_metrics(RunFolder(self.model_dir))
        with console():
            evaluate_continuously(self._job_evaluating(input_fn, trains=False), options, findings)
        return self._metrics_since(earlier_lines)

    def evaluate_continuously(
        self, input_fn: InputFn, checkpoint_dir: str, last_step: int | None
    ) -> None:
        """Evaluates each new checkpoint that appears in `checkpoint_dir`.

        Stops at the checkpoint of step `last_step`, or when no checkpoint arrives for an hour.
        """
        job = self._job_evaluating(input_fn, trains=False)
        if last_step:
            job.pipeline.config.train_config.num_steps = last_step
        options = EvaluationOptions(checkpoint_dir=os.fspath(checkpoint_dir), timeout=_WAIT_SECONDS)
        with console():
            evaluate_continuously(job, options, Findings())

    def export_saved_model(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Unsupported. Raises `UserError` with the export command to use instead."""
        raise UserError(
            "export_saved_model needs TensorFlow's Estimator, which no longer exists. Remove the "
            f"call. {self._export_advice()}"
        )

    export_savedmodel = export_saved_model

    def predict(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Unsupported. Raises `UserError` with the prediction call to use instead."""
        raise UserError(
            "predict needs TensorFlow's Estimator, which no longer exists. Replace the call with: "
            f"object_detection.load({self.model_dir!r}).predict(image)"
        )

    def _export_advice(self) -> str:
        return (
            f"To export the model, run: object-detection export {shell_argument(self.model_dir)} "
            "--format saved_model"
        )

    def _options(self) -> TrainingOptions:
        """Converts the `RunConfig`'s checkpoint interval and count to `TrainingOptions`."""
        config = self.config
        seconds = config.save_checkpoints_secs
        if not (seconds or config.save_checkpoints_steps):
            seconds = _DEFAULT_SAVE_SECONDS
        return TrainingOptions(
            checkpoint_every_n=config.save_checkpoints_steps or TrainingOptions.checkpoint_every_n,
            checkpoint_every_seconds=seconds,
            checkpoints_kept=config.keep_checkpoint_max or _NO_LIMIT,
            adds_tf1_alias=True,
        )

    def _train(
        self, job: Job, spec: TrainSpec, options: TrainingOptions, findings: Findings
    ) -> None:
        _refuse_hooks(spec.hooks)
        if spec.input_fn is not self._inputs.train:
            _refuse_input_fn('"train_input_fn"')
        train_config = job.pipeline.config.train_config
        if spec.max_steps:
            train_config.num_steps = spec.max_steps
        if self.config.keep_checkpoint_every_n_hours:
            train_config.keep_checkpoint_every_n_hours = self.config.keep_checkpoint_every_n_hours
        with console():
            job = dataclasses.replace(job, seed=self.config.tf_random_seed)
            training.train(job, options, findings)

    def _job_evaluating(self, input_fn: InputFn, *, trains: bool) -> Job:
        """Returns a `Job` that evaluates the model on the data set that `input_fn` stands for.

        That data set is either a sample of the training data, or one of the config's
        `eval_input_reader` blocks. If `trains` is true, the job also trains the model. The job has
        its own copy of the config.
        """
        pipeline = copy.deepcopy(self._pipeline)
        every = None
        if input_fn is self._inputs.evaluation_on_train:
            every = self._inputs.evaluation_on_train_every
        elif input_fn in self._inputs.evaluation:
            keep_only_eval_reader(pipeline, self._inputs.evaluation.index(input_fn))
        else:
            _refuse_input_fn('"eval_on_train_input_fn" or an item of "eval_input_fns"')
        return Job(
            pipeline, RunFolder(self.model_dir), trains=trains, eval_training_data_every=every
        )

    def _metrics_since(self, earlier_lines: list[dict[str, Any]]) -> dict[str, Any]:
        """Returns the newest evaluation metrics in `metrics.jsonl`, or {} if none were added.

        `earlier_lines` is the parsed content of that log file from before the training or
        evaluation started. Evaluations in those lines are not returned.
        """
        evaluation = last_evaluation(RunFolder(self.model_dir), earlier_lines)
        if evaluation is None:
            return {}
        step, values = evaluation
        metrics = {"global_step": step, **values}
        if "Loss/total_loss" in metrics:
            metrics["loss"] = metrics["Loss/total_loss"]
        return metrics


def train_and_evaluate(
    estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec
) -> tuple[dict[str, Any], list[Any]]:
    """Trains with periodic evaluations, in place of `tf.estimator.train_and_evaluate`.

    Returns the last evaluation's metrics, and a list of export results that is always empty.
    """
    return estimator.train_and_evaluate(train_spec, eval_spec), []


def install_stand_in() -> ModuleType:
    """Builds and returns a replacement for the `tf.estimator` module.

    If TensorFlow has no `estimator` attribute, the module is also installed as `tf.estimator`. This
    patch is needed because users' scripts access Estimator through `tf`.
    """
    module = ModuleType("estimator", __doc__)
    for member in (RunConfig, TrainSpec, EvalSpec, train_and_evaluate):
        setattr(module, member.__name__, member)
    vars(module)["__getattr__"] = _refuse_name
    # The attribute `tf.compat.v1` and the imported `tensorflow.compat.v1` can be two modules.
    for owner in (tf, tf.compat.v1, importlib.import_module("tensorflow.compat.v1")):
        if not hasattr(owner, "estimator"):
            owner.estimator = module  # type: ignore[union-attr]
    return module


def _refuse_name(name: str) -> NoReturn:
    raise AttributeError(
        f"tf.estimator.{name} no longer exists in TensorFlow, and object_detection replaces only "
        f"RunConfig, TrainSpec, EvalSpec and train_and_evaluate. Remove the lines that use {name}. "
        f"{_OWN_SCRIPT_ADVICE}"
    )


def _refuse_hooks(hooks: Sequence[Any] | None) -> None:
    if hooks:
        names = ", ".join(type(hook).__name__ for hook in hooks)
        raise UserError(
            f"The hooks ({names}) need a TF1 session, and cannot run. Remove the hooks argument. "
            f"{_OWN_SCRIPT_ADVICE}"
        )


def _refuse_input_fn(expected: str) -> NoReturn:
    raise UserError(
        f"A custom input_fn is not supported. Pass {expected} from the result of "
        "create_estimator_and_inputs, and choose the data in the config's input readers."
    )
