"""Implements `Detector.evaluate`, with the same code for checkpoints and exported models."""

import contextlib
import copy
import json
import logging
import os
import tempfile
from collections.abc import Iterator

from object_detection._src.api.evaluation.records import EvaluationRecords, open_records
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.scoring import resolve_scoring
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs.staging import staged
from object_detection._src.base.wording import counted, flag
from object_detection._src.config.description import main_settings
from object_detection._src.config.model_block import fixed_input_size
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.ingest.reading_options import DEFAULT_READING, ReadingOptions
from object_detection._src.data.sources.description import DataSource
from object_detection._src.evaluation.metric_names import with_short_names
from object_detection._src.evaluation.predictions import Prediction, predict_each
from object_detection._src.evaluation.scores import score
from object_detection._src.inference.runner import Runner
from object_detection._src.reporting.contents import gather
from object_detection._src.reporting.report import render
from object_detection._src.reporting.verdict import describe_evaluation
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

_REPORT = "report.html"
_METRICS = "metrics.json"


def evaluate(
    runner: Runner,
    model_path: str,
    data: DataSource | None,
    *,
    split: str | None,
    tile: int,
    out: str | None,
    reading: ReadingOptions = DEFAULT_READING,
    overwrite: bool = False,
) -> dict[str, float]:
    """Evaluates a model, logs and returns its metrics by name, and optionally writes a report.

    Args:
        runner: The loaded model.
        model_path: The path or name that the model was loaded from.
        data: Labelled images, records, a config or a run folder. None uses the evaluation records
            in the model's own config.
        split: The split of `data` to evaluate on, as `eval_split` in `Detector.evaluate`.
        tile: The side of the tiles in pixels, or 0 for whole images.
        out: The folder for `report.html` and `metrics.json`, or None to write neither.
        reading: How to read ambiguous annotations.
        overwrite: Whether to replace any conflicting file in `out`.
    """
    pipeline = _evaluation_pipeline(runner.card, model_path, tile)
    config = pipeline.config
    if not (data or config.eval_input_reader[0].tf_record_input_reader.input_path):
        raise UserError(
            f"The model {model_path} has no evaluation data of its own. Set {flag('data')} to "
            "labelled images, to TFRecords, or to a run folder that has evaluation records."
        )
    with contextlib.ExitStack() as stack:
        draft = None
        if out:
            if not overwrite:
                _refuse_to_replace_run_report(RunFolder(out))
            draft = stack.enter_context(
                staged(out, expected=[_REPORT, _METRICS], overwrite=overwrite)
            )
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        records = open_records(
            data,
            pipeline,
            runner,
            model_path=model_path,
            split=split,
            reading=reading,
            scratch=scratch,
        )
        predictions = _predictions(runner, records, config)
        scores = score(predictions, resolve_scoring(config, records.names), len(records.source))
        values = with_short_names(scores.metrics())
        verdict = describe_evaluation(
            values, scores.boxes_by_name(), per_class=len(records.names) > 1
        )
        logger.info("Evaluation on %s: %s", counted(len(scores), "image"), verdict)
        if draft:
            subject = str(data or "The model's own evaluation data")
            settings = main_settings(config)
            page = gather(
                scores,
                records.source,
                records.summary,
                [values],
                title=model_path,
                subject=subject,
                settings=settings,
            )
            files.write(os.path.join(draft, _REPORT), render(page).encode(errors="replace"))
            files.write(os.path.join(draft, _METRICS), json.dumps(values, indent=1))
    if out:
        logger.info("Wrote %s", files.join(out, _REPORT))
    return values


def _refuse_to_replace_run_report(run: RunFolder) -> None:
    """Raises `UserError` if the output folder holds a training run with its report.

    Files that this package wrote may normally be replaced, but only training can recreate this
    report.
    """
    paths.refuse_unusable(run.path)
    if files.exists(run.metrics) and files.exists(run.report):
        raise UserError(
            f"{run.report} is the report of a training run, and this evaluation would replace it. "
            f"Choose another {flag('out')}, or add {flag('overwrite', True)}."
        )


def _evaluation_pipeline(card: ModelCard, model_path: str, tile: int) -> Pipeline:
    """Returns a copy of the model's config, set up for evaluation on tiles of `tile` pixels.

    The copy has exactly one `eval_input_reader`, and `num_visualizations` is 0. A `tile` of 0 means
    whole images.
    """
    pipeline = copy.deepcopy(card.pipeline)
    if pipeline is None:
        pipeline = Pipeline(TrainEvalPipelineConfig(), model_path)
    config = pipeline.config
    del config.eval_input_reader[1:]
    if not config.eval_input_reader:
        config.eval_input_reader.add()
    config.eval_config.num_visualizations = 0
    config.eval_config.tile_size = tile
    return pipeline


def _predictions(
    runner: Runner, records: EvaluationRecords, config: TrainEvalPipelineConfig
) -> Iterator[Prediction]:
    """Runs the model on each evaluation image, and yields its predictions.

    If `records.scored_ids` is set, only those classes count towards the metrics.
    """
    input_size = None
    if config.model.WhichOneof("model"):  # A model from elsewhere may have no config.
        input_size = fixed_input_size(config)
    tile_size = config.eval_config.tile_size
    for prediction in predict_each(
        records.source, runner.detect_each, tile_size=tile_size, input_size=input_size
    ):
        if records.scored_ids:
            yield prediction.scored_only_for(records.scored_ids)
        else:
            yield prediction
