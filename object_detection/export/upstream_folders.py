"""The folders that upstream's four export scripts write."""

import contextlib
import logging
import os
from collections.abc import Iterator

import tensorflow as tf
from google.protobuf import text_format

from object_detection.checkpoints.locate import number_of, prefixes_in
from object_detection.config.pipeline import Pipeline
from object_detection.config.run_files import back_up
from object_detection.core import files, staging
from object_detection.core.errors import UserError
from object_detection.core.findings import Findings
from object_detection.core.standard_fields import DetectionResultFields as Keys
from object_detection.export import saved_models, tflite_graphs
from object_detection.export.exporter import checked
from object_detection.export.one_stage import OneStage
from object_detection.export.serving import check_input_type, serving_graph
from object_detection.export.tflite_graphs import PostProcessing
from object_detection.export.trained import Trained, find_checkpoint, open_trained

logger = logging.getLogger(__name__)


def export_tf2(pipeline: Pipeline, checkpoint: str, out: str, input_type: str) -> None:
    check_input_type(input_type)
    with _exporting(pipeline, checkpoint, out, with_config=True) as (trained, draft):
        folder = os.path.join(draft, "saved_model")
        saved_models.write_saved_model(trained, serving_graph(trained.model, input_type), folder)
        saved_models.write_tf2_checkpoint(trained, os.path.join(draft, "checkpoint"))
        checked(trained, folder)


def export_tf1(
    pipeline: Pipeline,
    checkpoint: str,
    out: str,
    input_type: str,
    shape: list[int | None] | None = None,
    *,
    with_text: bool = False,
) -> None:
    check_input_type(input_type)
    with _exporting(pipeline, checkpoint, out, with_config=True) as (trained, draft):
        frozen = serving_graph(trained.model, input_type, shape, (Keys.detection_anchor_indices,))
        saved_models.write_tf1_files(trained, frozen, draft)
        if with_text:
            tf.io.write_graph(frozen.graph_def, draft, "inference_graph.pbtxt")
        size = tuple(shape[1:3]) if shape and all(shape[1:3]) else None
        checked(trained, os.path.join(draft, saved_models.FROZEN_GRAPH), size=size)


def export_tflite_tf2(pipeline: Pipeline, checkpoint: str, out: str, given: PostProcessing) -> None:
    with _exporting(pipeline, checkpoint, out) as (trained, draft):
        stage = OneStage(trained.model, "TFLite")
        tflite_graphs.write_tf2_graph(stage, given, os.path.join(draft, "saved_model"))


def export_tflite_tf1(
    pipeline: Pipeline, checkpoint: str, out: str, given: PostProcessing | None
) -> None:
    with _exporting(pipeline, checkpoint, out) as (trained, draft):
        graph_def = tflite_graphs.tf1_graph(OneStage(trained.model, "TFLite"), given)
        tf.io.write_graph(graph_def, draft, "tflite_graph.pb", as_text=False)
        tf.io.write_graph(graph_def, draft, "tflite_graph.pbtxt")


@contextlib.contextmanager
def _exporting(
    pipeline: Pipeline, checkpoint: str, out: str, *, with_config: bool = False
) -> Iterator[tuple[Trained, str]]:
    findings = Findings()
    prefix = find_checkpoint(checkpoint, findings, prefer_best=False)
    homes = os.path.dirname(prefix), os.path.dirname(prefix).removesuffix("checkpoint")
    is_run = any(map(number_of, prefixes_in(out)))
    if with_config and (is_run or any(files.same(out, home or ".") for home in homes)):
        raise UserError(f"{out} holds checkpoints, which an export would replace. Choose another.")
    trained = open_trained(prefix, findings, pipeline)
    findings.report()
    logger.info("Exporting %s, step %d", prefix, trained.step)
    with staging.staged(out, is_ours=files.exists, marked=False) as draft:
        yield trained, draft
        if with_config:
            text, target = (
                text_format.MessageToString(pipeline.config, as_utf8=True),
                files.join(out, "pipeline.config"),
            )
            if files.same(pipeline.path, target):
                back_up(target)
            files.write(os.path.join(draft, "pipeline.config"), text)
    logger.info("Wrote %s", out)
