import json
import math

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.reporting.history import last_evaluation, read_metrics


def test_the_last_evaluation_is_not_an_older_one_of_a_separate_evaluator(tmp_path):
    run = RunFolder(str(tmp_path))
    files.write(run.evaluator_metrics, json.dumps({"step": 1, "split": "eval", "a/b": 0.1}))
    earlier_lines = read_metrics(run)
    assert last_evaluation(run, earlier_lines) is None
    files.write(run.metrics, json.dumps({"step": 2, "split": "eval", "a/b": 0.2, "a/c": None}))
    step, metrics = last_evaluation(run, earlier_lines)
    assert (step, metrics["a/b"]) == (2, 0.2)
    assert math.isnan(metrics["a/c"])
