"""Gathers what the report shows, after an evaluation."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from object_detection._src.base import files
from object_detection._src.base.signatures import own_path
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.source import RecordSource
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.scores import Scores
from object_detection._src.evaluation.analysis import analyse
from object_detection._src.inference.drawing import Mark, encoded, side_by_side
from object_detection._src.reporting import report
from object_detection._src.reporting.diagnosis import Symptoms, diagnose
from object_detection._src.reporting.verdict import map_at_50

_WORST_IMAGES, _MARKS_SHOWN, _PICTURE_WIDTH = 6, 100, 1200


def write_report(
    run: RunFolder, plan: Plan, scores: Scores, lines: Sequence[Mapping[str, Any]]
) -> None:
    """`scores` are the first evaluation set's, and `lines` the metrics so far."""
    checked, names, step = plan.evaluation[0], plan.class_names, lines[-1]["step"]
    config, analysis = plan.job.pipeline.config.train_config, analyse(scores.images)
    sets = {"Training": plan.training, "Evaluation": checked}
    summaries = {title: data.summary for title, data in sets.items() if data}
    counted = summaries.get("Training")
    symptoms = Symptoms(
        history=[map_at_50(line) for line in lines if line["split"] == "eval"],
        images_seen=step * config.batch_size,
        is_pretrained=bool(config.fine_tune_checkpoint),
        box_sides=scores.box_sides,
        anchor_overlaps=scores.anchor_overlaps,
        training_boxes={name: counted.boxes_by_class[id_] for id_, name in names.items()}
        if counted and counted.num_read == counted.num_records
        else {},
    )
    worst = []
    for number in sorted(analysis.mistakes, key=lambda n: -analysis.mistakes[n])[:_WORST_IMAGES]:
        name, jpeg = _picture(
            checked.data.source, number, *scores.images[number], analysis.best.threshold, names
        )
        worst.append((f"{name}: {analysis.mistakes[number]} wrong or missed", jpeg))
    page = report.Report(
        title=os.path.basename(files.absolute(run.path).rstrip("/")),
        subtitle=f"{plan.model.name} at step {step:,}, on {len(scores):,} images",
        lines=lines,
        names=names,
        boxes={title: summary.boxes_by_class for title, summary in summaries.items()},
        data={title: summary.describe(names) for title, summary in summaries.items()},
        analysis=analysis,
        worst=worst,
        causes=diagnose(symptoms),
    )
    path = own_path(run.report, report.SIGNATURE)
    files.write(path, report.render(page).encode(errors="replace"))


def _picture(
    source: RecordSource,
    number: int,
    ground_truth: Instances,
    detections: Instances,
    threshold: float,
    names: Mapping[int, str],
) -> tuple[str, bytes]:
    record = source.load(number)
    assert record is not None
    scale = np.array(record.image.shape[:2] * 2)
    true = [
        Mark(box / scale, id_, names.get(id_, ""))
        for box, id_ in zip(ground_truth.boxes, ground_truth.classes, strict=True)
    ]
    detected = [
        Mark(box / scale, id_, f"{names.get(id_, '')} {score:.0%}")
        for box, id_, score in zip(
            detections.boxes, detections.classes, detections.scores, strict=True
        )
        if score >= threshold
    ]
    both = side_by_side(record.image, true[:_MARKS_SHOWN], detected[:_MARKS_SHOWN])
    both.thumbnail((_PICTURE_WIDTH, _PICTURE_WIDTH))
    return record.example.filename or f"record {number}", encoded(both, "JPEG")
