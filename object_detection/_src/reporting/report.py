"""Renders a run's report as one self-contained HTML file."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from object_detection._src.data.images.codec import inspect_image
from object_detection._src.evaluation.analysis import Analysis
from object_detection._src.reporting.charts import MAX_SERIES, Chart, Points, svg_chart
from object_detection._src.reporting.confusion import commonest_mistakes, confusion_matrix
from object_detection._src.reporting.gallery import Card, Picture, css_color, data_url
from object_detection._src.reporting.history import curve
from object_detection._src.reporting.pages import SELF_CONTAINED, format_metric, render_page
from object_detection._src.reporting.pictures import COLORS
from object_detection._src.reporting.verdict import HEADLINES, precision_by_class

_LOSS = "Loss/total_loss"
_MAX_TABLE_CLASSES = 500
_NUM_WEAKEST_CURVES = 3


@dataclass(frozen=True)
class Report:
    """The content of a run's report, as of one evaluation.

    Attributes:
        title: The page's heading.
        subtitle: The line under the heading.
        lines: The lines of `metrics.jsonl`. The last line holds this evaluation's metrics.
        names: The class names by id.
        boxes: The number of ground-truth boxes, by data set name and then by class id.
        data: A description of each data set, by its name.
        analysis: The evaluation's error analysis.
        worst: The images with the most errors.
        advice: Suggestions on what to try next. Commands and flags are between backticks.
        settings: The values of the run's main settings, by name.
        training_pictures: JPEGs of augmented training images.
    """

    title: str
    subtitle: str
    lines: Sequence[Mapping[str, Any]]
    names: Mapping[int, str]
    boxes: Mapping[str, Mapping[int, int]]
    data: Mapping[str, str]
    analysis: Analysis
    worst: Sequence[Card]
    advice: Sequence[str]
    settings: Mapping[str, str]
    training_pictures: Sequence[bytes] = ()


@dataclass(frozen=True)
class _ClassRow:
    """One class's row in the table of APs."""

    class_id: int
    name: str
    ap: float | None  # None if the class could not be scored.
    curve: str  # The precision-recall curve, as the `points` of an SVG of 100 by 100.
    boxes: list[int]  # The number of boxes in each data set.

    @property
    def color(self) -> str:
        return css_color(self.class_id)


def render(report: Report) -> str:
    """Returns the report as an HTML page."""
    classes = _class_rows(report)
    charts = [_loss_chart(report), _map_chart(report), _precision_recall_chart(report, classes)]
    augmented = [_plain_card(jpeg, row) for row, jpeg in enumerate(report.training_pictures)]
    return render_page(
        __package__,
        "report",
        policy=SELF_CONTAINED,
        content={"worst": report.worst, "augmented": augmented},
        title=report.title,
        subtitle=report.subtitle,
        report=report,
        headlines=_headlines(report),
        charts=list(filter(None, charts)),
        classes=classes[:_MAX_TABLE_CLASSES],
        matrix=confusion_matrix(report.analysis.confusion, report.names),
        mistakes=commonest_mistakes(report.analysis.confusion, report.names),
        outcome_colors=COLORS,
    )


def _headlines(report: Report) -> dict[str, str]:
    """Returns the report's main metrics as formatted text, by their display names.

    They are the mAPs, the best F1, and the score threshold, precision and recall at that F1.
    """
    last = report.lines[-1]
    best = report.analysis.best
    values = {name: last[tag] for tag, name in HEADLINES.items() if "mAP" in name and tag in last}
    values |= {"Best F1": best.f1, "At score threshold": best.threshold}
    values |= {"Precision at best F1": best.precision, "Recall at best F1": best.recall}
    return {name: format_metric(value) for name, value in values.items()}


def _class_rows(report: Report) -> list[_ClassRow]:
    """Returns a row for each class, by ascending AP. The classes without an AP come last."""
    precisions = precision_by_class(report.lines[-1])
    rows = []
    for class_id, name in report.names.items():
        ap = precisions.get(name)
        if ap is not None and not ap >= 0:
            ap = None
        points = report.analysis.curves.get(class_id, [])
        outline = " ".join(f"{100 * x:.0f},{100 * (1 - y):.0f}" for x, y in points)
        boxes = [counts.get(class_id, 0) for counts in report.boxes.values()]
        rows.append(_ClassRow(class_id, name, ap, outline, boxes))
    return sorted(rows, key=lambda row: math.inf if row.ap is None else row.ap)


def _by_step(report: Report, split: str, tag: str) -> Points:
    # A standalone evaluation's line has no step, so it has no place in a chart by step.
    return curve([line for line in report.lines if "step" in line], split=split, tag=tag)


def _loss_chart(report: Report) -> Chart | None:
    series = [
        ("training", _by_step(report, "train", _LOSS)),
        ("evaluation", _by_step(report, "eval", _LOSS)),
    ]
    values = [value for _, points in series for _, value in points]
    max_loss = None
    if values:  # The axis is capped, so that an early spike in the loss does not flatten the rest.
        max_loss = min(max(values), 4 * statistics.median(values))
    return svg_chart("Loss", series, x_label="step", y_max=max_loss)


def _map_chart(report: Report) -> Chart | None:
    series = [
        (name, _by_step(report, "eval", tag)) for tag, name in HEADLINES.items() if "mAP" in name
    ]
    return svg_chart("mAP", series, x_label="step", y_max=1)


def _precision_recall_chart(report: Report, classes: Sequence[_ClassRow]) -> Chart | None:
    """Plots each class's precision-recall curve.

    With too many classes, it plots only the mean curve and the curves of the weakest classes.
    """
    curves = report.analysis.curves
    series = [(row.name, curves[row.class_id]) for row in classes if row.class_id in curves]
    note = ""
    if len(series) > MAX_SERIES:
        mean = np.mean([points for _, points in series], axis=0).tolist()
        series = [(f"mean of {len(series):,} classes", mean), *series[:_NUM_WEAKEST_CURVES]]
        note = f"The {_NUM_WEAKEST_CURVES} weakest classes. The table below has each class's curve."
    title = "Precision-recall curve at IoU 0.5"
    return svg_chart(title, series, x_label="recall", y_max=1, note=note)


def _plain_card(jpeg: bytes, row: int) -> Card:
    """Returns a gallery entry for a training picture that already has its labels drawn on it."""
    info = inspect_image(jpeg, thorough=False)
    picture = Picture(src=data_url(jpeg), width=info.width, height=info.height, marks=[])
    return Card(title=f"Image {row + 1} of a batch", note="", picture=picture)
