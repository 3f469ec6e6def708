"""The evaluation function that users' copies of upstream's `eval.py` call."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.console import console
from object_detection._src.base.findings import Findings
from object_detection._src.cli.scripts import evaluate_as_legacy
from object_detection._src.compat.copied_scripts import pipeline_of
from object_detection._src.reporting.history import last_evaluation, read_metrics
from object_detection.protos.eval_pb2 import EvalConfig


def evaluate(
    create_input_dict_fn: Callable[..., Any],
    create_model_fn: Callable[..., Any],
    eval_config: EvalConfig,
    categories: Sequence[dict[str, Any]],
    checkpoint_dir: str,
    eval_dir: str,
    graph_hook_fn: Callable[..., Any] | None = None,
    evaluator_list: Sequence[Any] | None = None,
) -> dict[str, float]:
    """Evaluates checkpoints as the `legacy.eval` script does, and returns the latest metrics.

    `create_input_dict_fn`, `create_model_fn` and `graph_hook_fn` are never called. This function
    only extracts the config messages that are bound to them, as `functools.partial` arguments or as
    closure variables.

    `categories` and `evaluator_list` are ignored: the classes come from the input reader's label
    map, and the metrics from `eval_config.metrics_set`.
    """
    findings = Findings()
    folder = os.fspath(eval_dir)
    if evaluator_list:
        findings.warn(
            "The argument evaluator_list has no effect. To choose the metrics, set "
            "eval_config.metrics_set."
        )
    earlier_lines = read_metrics(RunFolder(folder))
    with console():
        pipeline = pipeline_of(
            "eval",
            eval_config,
            folder,
            inputs=create_input_dict_fn,
            model=create_model_fn,
            graph_hook=graph_hook_fn,
        )
        evaluate_as_legacy(pipeline, os.fspath(checkpoint_dir), folder, findings)
    evaluation = last_evaluation(RunFolder(folder), earlier_lines)
    if evaluation is None:
        return {}
    _, metrics = evaluation
    return metrics
