"""Scores a checkpoint or an export, all through the same code."""

import copy
import dataclasses
import logging
import os
import tempfile

from object_detection._src.api.class_names import use_models_names
from object_detection._src.base import paths
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.datasets.dataset import read_data
from object_detection._src.datasets.records import is_record_file
from object_detection._src.datasets.shards import write_split
from object_detection._src.engine.inputs import JobInputs
from object_detection._src.engine.scores import Scores
from object_detection._src.evaluation.evaluator_builder import COCO_MASKS
from object_detection._src.inference.runner import Runner
from object_detection._src.reporting.verdict import describe_evaluation
from object_detection.protos.input_reader_pb2 import PNG_MASKS, InputReader
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)


def evaluate(runner: Runner, model_path: str, data: str | None) -> dict[str, float]:
    findings = Findings()
    pipeline = copy.deepcopy(runner.card.pipeline) or Pipeline(
        TrainEvalPipelineConfig(), model_path
    )
    config = pipeline.config
    del config.eval_input_reader[1:]
    if not (config.eval_input_reader or data):
        raise UserError(f"{model_path} names no evaluation records. Give some with --data.")
    reader = (
        config.eval_input_reader[0] if config.eval_input_reader else config.eval_input_reader.add()
    )
    with tempfile.TemporaryDirectory() as scratch:
        if data:
            _use(data, runner, reader, scratch, findings)
        use_models_names(runner.card, reader, scratch, findings)
        if COCO_MASKS in config.eval_config.metrics_set and not reader.load_instance_masks:
            findings.warn(f"{COCO_MASKS} has no effect: no masks are read from this data.")
            config.eval_config.metrics_set.remove(COCO_MASKS)
        opened = JobInputs(Job(pipeline, trains=False), findings, runner)
        opened.open()
        try:
            findings.report()
        except UserError as error:
            advice = "" if data else "\nOr name other data with --data."
            raise UserError(f"{error}{advice}") from None
        (checked,) = opened.evaluation
        names = opened.class_names or {i: str(i) for i in checked.summary.boxes_by_class}
        config.eval_config.num_visualizations = 0
        scores, source = Scores(config.eval_config, names, "0"), checked.data.source
        for number in Counter("Evaluating", len(source)).over(source.numbers):
            if record := source.load(number):
                scores.add(record, runner(record.image), {})
    values = scores.metrics()
    verdict = describe_evaluation(values, scores.boxes_by_name(), per_class=len(names) > 1)
    logger.info("Evaluation on %d images: %s", len(scores), verdict)
    return values


def _use(data: str, runner: Runner, reader: InputReader, scratch: str, findings: Findings) -> None:
    """Takes records, a config that names some, or annotations in any format."""
    inputs = reader.tf_record_input_reader.input_path
    reader.ClearField("sample_1_of_n_examples")
    if data.endswith(".config"):
        if not (others := read_pipeline(data, findings).config.eval_input_reader):
            raise UserError(f"{data} has no eval_input_reader. Name the records themselves.")
        reader.CopyFrom(others[0])
    elif is_record_file(paths.expand(data)[0]):
        inputs[:] = [data]
    else:
        data_set = read_data(data, findings, for_training=False)
        if names := dict(runner.card.names):
            ids = runner.card.ids_by_text()
            for name in data_set.ids.keys() - ids.keys():
                findings.error(
                    f"{data} has class {name!r}, and the model has not.{did_you_mean(name, ids)}"
                )
            findings.raise_errors()
            data_set = dataclasses.replace(data_set, names=names, ids=ids)
        with_masks, stem = runner.has_masks and data_set.has_masks, os.path.join(scratch, "eval")
        inputs[:] = write_split(data_set, data_set.evaluation, stem, with_masks=with_masks)
        reader.load_instance_masks, reader.mask_type = with_masks, PNG_MASKS
