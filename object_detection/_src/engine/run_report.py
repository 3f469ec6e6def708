"""Writes a run's report: its last evaluation, with what only training can tell."""

import os
import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.base import files
from object_detection._src.base.signatures import own_path
from object_detection._src.config.description import main_settings
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.datasets.instances import Instances
from object_detection._src.engine.evaluation_report import Lines, gather
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.scores import Scores
from object_detection._src.engine.step import TOTAL_LOSS
from object_detection._src.evaluation.evaluator_builder import main_metric
from object_detection._src.ops.structures import Batch
from object_detection._src.reporting import report
from object_detection._src.reporting.diagnosis import Progress
from object_detection._src.reporting.history import curve
from object_detection._src.reporting.pictures import labelled_picture

_TRAINING_PICTURES, _RECENT_LINES = 4, 3


def write_report(
    run: RunFolder, plan: Plan, scores: Scores, lines: Lines, training_pictures: Sequence[bytes]
) -> None:
    """`scores` are the first evaluation set's, and `lines` the metrics so far."""
    page = report.render(
        gather(
            scores,
            plan.evaluation[0],
            lines,
            title=os.path.basename(files.absolute(run.path).rstrip("/")),
            subject=f"{plan.model.name} at step {lines[-1]['step']:,}",
            settings=main_settings(plan.job.pipeline.config),
            training=plan.training.summary if plan.training else None,
            progress=_progress(plan, lines),
            training_pictures=training_pictures,
        )
    )
    files.write(own_path(run.report, report.SIGNATURE), page.encode(errors="replace"))


def training_pictures(batch: Batch, names: Mapping[int, str]) -> list[bytes]:
    """Returns JPEGs of a batch's first images, with their labels."""
    images = np.asarray(batch.images)[:_TRAINING_PICTURES].clip(0, 255).astype(np.uint8)
    fields = {name: np.asarray(values) for name, values in batch.labels.as_dict().items()}
    present, ids = fields.pop("present"), fields["classes"].argmax(axis=-1) + 1
    pictures = []
    for row, image in enumerate(images):
        own = {name: values[row] for name, values in (fields | {"classes": ids}).items()}
        rgb = np.ascontiguousarray(np.broadcast_to(image, (*image.shape[:2], 3)))
        pictures.append(labelled_picture(rgb, Instances(**own).select(present[row]), names))
    return pictures


def _progress(plan: Plan, lines: Lines) -> Progress:
    config, last = plan.job.pipeline.config, lines[-1]
    history = curve(lines, split="eval", tag=main_metric(config.eval_config))
    recent = [loss for _, loss in curve(lines, split="train", tag=TOTAL_LOSS)[-_RECENT_LINES:]]
    has_losses = len(recent) == _RECENT_LINES and TOTAL_LOSS in last
    return Progress(
        history=[value for _, value in history],
        images_seen=last["step"] * config.train_config.batch_size,
        is_pretrained=bool(config.train_config.fine_tune_checkpoint),
        losses=(statistics.fmean(recent), last[TOTAL_LOSS]) if has_losses else None,
    )
