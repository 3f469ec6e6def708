"""Collects the contents of the HTML report for one evaluation, without using TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from object_detection._src.base.wording import counted
from object_detection._src.data.records.examples import filename_in
from object_detection._src.data.records.source import RecordSource
from object_detection._src.data.records.summary import Summary
from object_detection._src.evaluation.analysis import judge
from object_detection._src.evaluation.scores import Scores
from object_detection._src.reporting import report
from object_detection._src.reporting.diagnosis import Progress, Symptoms, diagnose
from object_detection._src.reporting.gallery import Card
from object_detection._src.reporting.pictures import judged_card
from object_detection._src.reporting.private_paths import last_names, without_private_folders
from object_detection._src.reporting.verdict import map_at_50, precision_by_class
from object_detection._src.structures.boxes import area

_NUM_WORST_IMAGES = 6
Lines = Sequence[Mapping[str, Any]]


def gather(
    scores: Scores,
    source: RecordSource,
    summary: Summary,
    lines: Lines,
    *,
    title: str,
    subject: str,
    settings: Mapping[str, str],
    training: Summary | None = None,
    progress: Progress | None = None,
    training_pictures: Sequence[bytes] = (),
) -> report.Report:
    """Returns the contents of the report: metrics, data summaries, error examples and advice.

    Args:
        scores: The results on the evaluation set.
        source: The evaluation set's records.
        summary: The statistics of the evaluation set's images and boxes.
        lines: The entries of `metrics.jsonl`. The last entry holds this evaluation's metrics.
        title: The report's title.
        subject: The name and training step of the evaluated model, for the report's subtitle.
        settings: The config's main settings, by name.
        training: The statistics of the training set's images and boxes, if known.
        progress: A summary of training so far, if known.
        training_pictures: JPEGs of augmented training images.
    """
    names = scores.names
    analysis = scores.analysis
    summaries: dict[str, Summary] = {}
    if training:
        summaries["Training"] = training
    summaries["Evaluation"] = summary
    training_boxes: dict[str, int] = {}
    if training and training.num_read == training.num_records:
        training_boxes = {name: training.boxes_by_class[id_] for id_, name in names.items()}
    symptoms = Symptoms(
        map_at_50=map_at_50(lines[-1]),
        progress=progress,
        box_sides=scores.box_sides,
        shrinkage=_shrinkage(scores),
        anchor_overlaps=scores.anchor_overlaps,
        training_boxes=training_boxes,
        precisions={name: ap for name, ap in precision_by_class(lines[-1]).items() if ap >= 0},
        confusion={
            (names[true], names[predicted]): count
            for (true, predicted), count in analysis.confusion.items()
            if true in names and predicted in names
        },
        suspects=[_image_name(source, number) for number in analysis.suspects],
    )
    ranked = sorted(analysis.mistakes, key=lambda number: -analysis.mistakes[number])
    return report.Report(
        title=last_names(title),
        subtitle=f"{last_names(subject)}, on {counted(len(scores), 'image')}",
        lines=lines,
        names=names,
        boxes={name: each.boxes_by_class for name, each in summaries.items()},
        data={name: each.describe(names) for name, each in summaries.items()},
        analysis=analysis,
        worst=[_card(source, number, scores) for number in ranked[:_NUM_WORST_IMAGES]],
        advice=diagnose(symptoms),
        settings={name: last_names(value) for name, value in settings.items()},
        training_pictures=training_pictures,
    )


def _image_name(source: RecordSource, number: int) -> str:
    """Returns the name that the report shows for the image in record `number`.

    This is the file name that the record stores, with folder names that could be private replaced
    by "...". If the record stores no file name, the result is like "record 12".
    """
    filename = filename_in(source.index.read(number))
    return without_private_folders(filename, public_levels=0) or f"record {number}"


def _shrinkage(scores: Scores) -> float:
    """Returns the factor by which resizing to the model's input shrinks the median object."""
    if not scores.box_sides:
        return 1.0
    areas = np.concatenate([area(image.ground_truth.boxes) for image in scores.images.values()])
    return float(np.sqrt(np.median(areas)) / max(np.median(scores.box_sides), 1e-6))


def _card(source: RecordSource, number: int, scores: Scores) -> Card:
    """Returns the report's gallery entry for record `number`: its image and detection errors."""
    record = source.load(number)
    assert record is not None
    best = scores.analysis.best
    verdicts = judge(scores.images[number], best.threshold, is_multi_label=best.is_multi_label)
    return judged_card(_image_name(source, number), record.image, verdicts, scores.names)
