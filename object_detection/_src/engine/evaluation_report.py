"""Gathers what the report shows of one evaluation. It needs no TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

from object_detection._src.base.wording import counted
from object_detection._src.checks.records import Summary
from object_detection._src.datasets.examples import filename_in
from object_detection._src.datasets.source import RecordSource
from object_detection._src.engine.inputs import CheckedInput
from object_detection._src.engine.scores import Scores
from object_detection._src.evaluation.analysis import judge
from object_detection._src.reporting import report
from object_detection._src.reporting.diagnosis import Progress, Symptoms, diagnose
from object_detection._src.reporting.pictures import judged_picture
from object_detection._src.reporting.verdict import map_at_50, precision_by_class

_WORST_IMAGES = 6
Lines = Sequence[Mapping[str, Any]]


def gather(
    scores: Scores,
    checked: CheckedInput,
    lines: Lines,
    *,
    title: str,
    subject: str,
    settings: Mapping[str, str],
    training: Summary | None = None,
    progress: Progress | None = None,
    training_pictures: Sequence[bytes] = (),
) -> report.Report:
    """The last of `lines` holds the metrics of `scores`, which are those of the data `checked`."""
    names, analysis, source = scores.names, scores.analysis, checked.data.source
    summaries = ({"Training": training} if training else {}) | {"Evaluation": checked.summary}
    symptoms = Symptoms(
        map_at_50=map_at_50(lines[-1]),
        progress=progress,
        box_sides=scores.box_sides,
        anchor_overlaps=scores.anchor_overlaps,
        training_boxes={name: training.boxes_by_class[id_] for id_, name in names.items()}
        if training and training.num_read == training.num_records
        else {},
        precisions={name: x for name, x in precision_by_class(lines[-1]).items() if x >= 0},
        suspects=[_name(source, number) for number in analysis.suspects],
    )
    ranked = sorted(analysis.mistakes, key=lambda number: -analysis.mistakes[number])
    return report.Report(
        title=title,
        subtitle=f"{subject}, on {counted(len(scores), 'image')}",
        lines=lines,
        names=names,
        boxes={title: summary.boxes_by_class for title, summary in summaries.items()},
        data={title: summary.describe(names) for title, summary in summaries.items()},
        analysis=analysis,
        worst=[_captioned_picture(source, number, scores) for number in ranked[:_WORST_IMAGES]],
        advice=diagnose(symptoms),
        settings=settings,
        training_pictures=training_pictures,
    )


def _name(source: RecordSource, number: int) -> str:
    return filename_in(source.index.read(number)) or f"record {number}"


def _captioned_picture(source: RecordSource, number: int, scores: Scores) -> tuple[str, bytes]:
    record, analysis = source.load(number), scores.analysis
    assert record is not None
    verdicts = judge(scores.images[number], analysis.best.threshold)
    caption = f"{_name(source, number)}: {analysis.mistakes[number]} false or missed"
    return caption, judged_picture(record.image, verdicts, scores.names)
