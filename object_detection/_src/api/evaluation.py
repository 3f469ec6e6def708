"""Scores a checkpoint or an export, all through the same code."""

import contextlib
import copy
import dataclasses
import json
import logging
import os
import tempfile

from object_detection._src.api.class_names import use_models_names
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.base.staging import staged
from object_detection._src.base.wording import counted
from object_detection._src.config.description import main_settings
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.datasets.dataset import read_data
from object_detection._src.datasets.records import is_record_file
from object_detection._src.datasets.shards import write_split
from object_detection._src.datasets.skeleton import Skeleton
from object_detection._src.engine.evaluation_report import gather
from object_detection._src.engine.inputs import JobInputs
from object_detection._src.engine.scores import Scores, sides_at_input
from object_detection._src.evaluation.evaluator_builder import COCO_KEYPOINTS, COCO_MASKS
from object_detection._src.inference.runner import Runner
from object_detection._src.inference.tiles import by_tiles
from object_detection._src.reporting.report import render
from object_detection._src.reporting.verdict import describe_evaluation
from object_detection.protos.eval_pb2 import EvalConfig
from object_detection.protos.input_reader_pb2 import PNG_MASKS, InputReader
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

_REPORT, _METRICS = "report.html", "metrics.json"


def evaluate(
    runner: Runner,
    model_path: str,
    data: str | None,
    *,
    split: str | None,
    tile: int,
    out: str | None,
) -> dict[str, float]:
    """Prints and returns the metrics, and writes the report if there is an `out`."""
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
    config.eval_config.num_visualizations, config.eval_config.tile_size = 0, tile
    with contextlib.ExitStack() as stack:
        draft = out and stack.enter_context(staged(out, expected=[_REPORT, _METRICS]))
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        _choose_data(data, split, runner, reader, scratch, findings)
        use_models_names(runner.card, reader, scratch, findings)
        _drop_idle_metrics(config.eval_config, reader, findings)
        opened = JobInputs(Job(pipeline, trains=False), findings, runner)
        opened.open()
        try:
            findings.report()
        except UserError as error:
            advice = "" if data else "\nOr name other data with --data."
            raise UserError(f"{error}{advice}") from None
        (checked,) = opened.evaluation
        names = opened.class_names or {i: str(i) for i in checked.summary.boxes_by_class}
        scores, source = Scores(config, names, "0"), checked.data.source
        for number in Counter("Evaluating", len(source)).over(source.numbers):
            if record := source.load(number):
                scores.add(record, by_tiles(runner, record.image, tile), {})
                scores.box_sides += sides_at_input(record, config)
        values = scores.metrics()
        verdict = describe_evaluation(values, scores.boxes_by_name(), per_class=len(names) > 1)
        logger.info("Evaluation on %s: %s", counted(len(scores), "image"), verdict)
        if draft:
            subject, settings = data or "Its own evaluation data", main_settings(config)
            page = gather(
                scores, checked, [values], title=model_path, subject=subject, settings=settings
            )
            files.write(os.path.join(draft, _REPORT), render(page).encode(errors="replace"))
            files.write(os.path.join(draft, _METRICS), json.dumps(values, indent=1))
    if out:
        logger.info("Wrote %s", files.join(out, _REPORT))
    return values


def _drop_idle_metrics(config: EvalConfig, reader: InputReader, findings: Findings) -> None:
    for metric, labels, are_read in (
        (COCO_MASKS, "masks", reader.load_instance_masks),
        (COCO_KEYPOINTS, "keypoints", reader.num_keypoints),
    ):
        if metric in config.metrics_set and not are_read:
            findings.warn(f"{metric} has no effect: no {labels} are read from this data.")
            config.metrics_set.remove(metric)
    if config.parameterized_metric and not reader.num_keypoints:
        findings.warn("parameterized_metric has no effect: no keypoints are read from this data.")
        config.ClearField("parameterized_metric")


def _choose_data(
    data: str | None,
    split: str | None,
    runner: Runner,
    reader: InputReader,
    scratch: str,
    findings: Findings,
) -> None:
    """Points `reader` at records, at those that a config names, or at annotations in any format."""
    if data:
        reader.ClearField("sample_1_of_n_examples")
    if data and data.endswith(".config"):
        if not (others := read_pipeline(data, findings).config.eval_input_reader):
            raise UserError(f"{data} has no eval_input_reader. Name the records themselves.")
        reader.CopyFrom(others[0])
    elif data and is_record_file(paths.expand(data)[0]):
        reader.tf_record_input_reader.input_path[:] = [data]
    elif data:
        _use_annotations(data, split, runner, reader, scratch, findings)
        return
    if split:
        raise UserError(
            "--eval_split chooses among labelled images. Name their folder with --data."
        )
    findings.note(f"Evaluating on {', '.join(reader.tf_record_input_reader.input_path)}")


def _use_annotations(
    data: str,
    split: str | None,
    runner: Runner,
    reader: InputReader,
    scratch: str,
    findings: Findings,
) -> None:
    data_set = read_data(
        data,
        findings,
        eval_split=split,
        for_training=False,
        with_keypoints=runner.num_keypoints > 0,
    )
    if names := dict(runner.card.names):
        ids = runner.card.ids_by_text()
        for name in data_set.ids.keys() - ids.keys():
            findings.error(
                f"{data} has class {name!r}, and the model has not.{did_you_mean(name, ids)}"
            )
        data_set = dataclasses.replace(data_set, names=names, ids=ids)
    if data_set.skeleton:
        own = runner.card.keypoint_names
        for name in (name for name in data_set.skeleton.names if name not in own):
            findings.error(
                f"{data} has keypoints that the model lacks. Its are {', '.join(own)}.", name
            )
        data_set = dataclasses.replace(data_set, skeleton=Skeleton(tuple(own)))
    findings.raise_errors()
    with_masks, stem = runner.has_masks and data_set.has_masks, os.path.join(scratch, "eval")
    shards = write_split(data_set, data_set.evaluation, stem, with_masks=with_masks)
    reader.tf_record_input_reader.input_path[:] = shards
    reader.load_instance_masks, reader.mask_type = with_masks, PNG_MASKS
    reader.num_keypoints = runner.num_keypoints if data_set.skeleton else 0
