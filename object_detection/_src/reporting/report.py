"""Renders a run's report as one self-contained HTML file without scripts."""

import base64
import importlib.resources
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from object_detection._src.evaluation.analysis import BACKGROUND, Analysis
from object_detection._src.reporting.charts import MAX_SERIES, html_chart
from object_detection._src.reporting.history import curve
from object_detection._src.reporting.pictures import ABBREVIATIONS, COLORS
from object_detection._src.reporting.verdict import HEADLINES, precision_by_class

_LOSS = "Loss/total_loss"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8">\n'
    f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
)
SIGNATURE = re.compile(re.escape(_HEAD.encode()))  # Matches the start of any version's report.
_MAX_CONFUSION_CLASSES = 20
_MAX_TABLE_CLASSES = 500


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
        worst: A caption and a JPEG for each of the images with the most errors.
        advice: Suggestions on what to try next.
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
    worst: Sequence[tuple[str, bytes]]
    advice: Sequence[str]
    settings: Mapping[str, str]
    training_pictures: Sequence[bytes] = ()


def render(report: Report) -> str:
    """Returns the report as an HTML page."""
    style = importlib.resources.files(__package__).joinpath("report.css").read_text()
    advice = "".join(f"<li>{escape(text)}</li>" for text in report.advice)
    data = (f"<p><b>{escape(name)}:</b> {escape(text)}</p>" for name, text in report.data.items())
    return "\n".join(
        [
            _HEAD,
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(report.title)}</title><style>{style}</style>",
            f"<header><h1>{escape(report.title)}</h1><p>{escape(report.subtitle)}</p></header>",
            _headlines(report),
            f'<div class="grid" id="curves">{_curves(report)}</div><div class="grid">',
            _section("classes", "AP per class", _class_table(report)),
            _section("confusion", "Confusion matrix", _confusion_matrix(report)),
            "</div>",
            _section("worst", "The worst images", _worst_images(report)),
            _section("augmented", "Training images", _training_images(report)),
            '<div class="grid">',
            _section("settings", "Settings", _settings(report)),
            _section("data", "Data", "".join(data)),
            "</div>",
            _section("diagnosis", "What to try next", f"<ul>{advice}</ul>"),
            "</html>\n",
        ]
    )


def _section(key: str, title: str, content: str) -> str:
    """Wraps HTML in a titled section whose id is `key`. Returns "" if there is no content."""
    if not content:
        return ""
    return f'<section id="{key}"><h2>{title}</h2>{content}</section>'


def _headlines(report: Report) -> str:
    """Renders the main metrics: the mAPs, and the operating point with the best F1."""
    last = report.lines[-1]
    best = report.analysis.best
    tiles = {name: last[tag] for tag, name in HEADLINES.items() if "mAP" in name and tag in last}
    tiles |= {"Best F1": best.f1, "At score threshold": best.threshold}
    tiles |= {"Precision at best F1": best.precision, "Recall at best F1": best.recall}
    cells = (
        f"<div><dt>{name}</dt><dd>{_format_metric(value)}</dd></div>"
        for name, value in tiles.items()
    )
    return f'<dl id="headlines">{"".join(cells)}</dl>'


def _curves(report: Report) -> str:
    """Renders the charts of loss by step, mAP by step, and precision by recall."""
    # A standalone evaluation's line has no step, so it has no place in the charts by step.
    lines = [line for line in report.lines if "step" in line]
    losses = {
        "training": curve(lines, split="train", tag=_LOSS),
        "evaluation": curve(lines, split="eval", tag=_LOSS),
    }
    values = [value for series in losses.values() for _, value in series]
    max_loss = None
    if values:  # The axis is capped, so that an early spike in the loss does not flatten the rest.
        max_loss = min(max(values), 4 * statistics.median(values))
    precisions = {
        name: curve(lines, split="eval", tag=tag)
        for tag, name in HEADLINES.items()
        if "mAP" in name
    }
    commonest = list(report.analysis.curves.items())[:MAX_SERIES]
    by_class = {_class_name(report, id_): points for id_, points in commonest}
    return (
        html_chart("Loss", losses, x_label="step", y_max=max_loss)
        + html_chart("mAP", precisions, x_label="step", y_max=1)
        + html_chart("Precision-recall curve at IoU 0.5", by_class, x_label="recall", y_max=1)
    )


def _class_table(report: Report) -> str:
    """Renders a table of each class's AP and its number of boxes in each data set."""
    precisions = precision_by_class(report.lines[-1])
    rows = []
    for id_, name in list(report.names.items())[:_MAX_TABLE_CLASSES]:
        value = precisions.get(name)
        meter = ""
        if value is not None and value >= 0:
            meter = f'<meter value="{value:.3f}"></meter> '
        counts = (f"<td>{boxes.get(id_, 0):,}</td>" for boxes in report.boxes.values())
        rows.append((name, f"<td>{meter}{_format_metric(value)}</td>{''.join(counts)}"))
    return _table(["Class", "AP", *(f"{title} boxes" for title in report.boxes)], rows)


def _confusion_matrix(report: Report) -> str:
    """Renders the confusion matrix of the commonest classes and the background."""
    counts = report.analysis.confusion
    present = list(dict.fromkeys(id_ for pair, _ in counts.most_common() for id_ in pair if id_))
    ids = [*sorted(present[:_MAX_CONFUSION_CLASSES]), BACKGROUND]
    rows = []
    for true in ids:
        total = sum(counts[true, predicted] for predicted in ids) or 1
        cells = ""
        for predicted in ids:
            hue = "0 158 115" if true == predicted else "213 94 0"
            count = counts[true, predicted]
            opacity = count / total / 2
            color = f"rgb({hue} / {opacity:.2f})"
            cells += f'<td style="background:{color}">{count or ""}</td>'
        rows.append((_class_name(report, true), cells))
    note = (
        "Rows are ground-truth classes and columns are predicted classes, at the score threshold "
        "above."
    )
    if len(present) > _MAX_CONFUSION_CLASSES:
        note += f" Only the {_MAX_CONFUSION_CLASSES} most frequent classes are shown."
    header = ["", *(_class_name(report, id_) for id_ in ids)]
    return _table(header, rows) + f'<p class="note">{note}</p>'


def _worst_images(report: Report) -> str:
    """Renders the images with the most errors, with a legend of the boxes' colours."""
    figures = (
        f"<figure>{_image(jpeg, caption)}<figcaption>{escape(caption)}</figcaption></figure>"
        for caption, jpeg in report.worst
    )
    legend = (
        f'<li><i style="background:{color}"></i>{kind} ({ABBREVIATIONS[kind]})</li>'
        for kind, color in COLORS.items()
    )
    return f'<ul class="legend">{"".join(legend)}</ul><div class="grid">{"".join(figures)}</div>'


def _training_images(report: Report) -> str:
    """Renders the augmented training images. Returns "" if there are none."""
    images = "".join(_image(jpeg, "An augmented image") for jpeg in report.training_pictures)
    note = (
        "Training images after augmentation, as the model receives them. Each annotation should "
        "fit its object."
    )
    if not images:
        return ""
    return f'<p class="note">{note}</p><div class="grid">{images}</div>'


def _settings(report: Report) -> str:
    """Renders a table of the run's settings. Returns "" if there are none."""
    rows = [(name, f"<td>{escape(value)}</td>") for name, value in report.settings.items()]
    if not rows:
        return ""
    return _table(["Setting", "Value"], rows)


def _image(jpeg: bytes, description: str) -> str:
    """Returns an <img> element with the JPEG embedded in it, and `description` as its alt text."""
    content = base64.b64encode(jpeg).decode()
    return f'<img alt="{escape(description)}" src="data:image/jpeg;base64,{content}">'


def _table(header: Iterable[str], rows: Iterable[tuple[str, str]]) -> str:
    """Renders an HTML table. Each row is a plain-text heading and the HTML of its other cells."""
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in header)
    body = "".join(f'<tr><th scope="row">{escape(name)}</th>{cells}</tr>' for name, cells in rows)
    return f'<div class="scroll"><table><tr>{head}</tr>{body}</table></div>'


def _class_name(report: Report, class_id: int) -> str:
    if class_id == BACKGROUND:
        return "(nothing)"
    return report.names.get(class_id, str(class_id))


def _format_metric(value: float | None) -> str:
    """Formats a metric with three decimals, or as "none" if it is None, negative or NaN."""
    if value is not None and value >= 0:
        return f"{value:.3f}"
    return "none"
