"""A run's report: one HTML file that needs no other, and runs no script."""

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
from object_detection._src.reporting.pictures import COLORS
from object_detection._src.reporting.verdict import HEADLINES, precision_by_class

_LOSS = "Loss/total_loss"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8">\n'
    f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
)
SIGNATURE = re.compile(re.escape(_HEAD.encode()))  # How every version's reports start.
_CONFUSED_CLASSES, _LISTED_CLASSES = 20, 500


@dataclass(frozen=True)
class Report:
    """What the page shows of a run, as of one evaluation."""

    title: str
    subtitle: str
    lines: Sequence[Mapping[str, Any]]  # Of metrics.jsonl. The last is this evaluation's.
    names: Mapping[int, str]
    boxes: Mapping[str, Mapping[int, int]]  # For each data set, by class.
    data: Mapping[str, str]  # Each data set in words.
    analysis: Analysis
    worst: Sequence[tuple[str, bytes]]  # Captions and JPEGs.
    advice: Sequence[str]
    settings: Mapping[str, str]
    training_pictures: Sequence[bytes] = ()  # JPEGs.


def render(report: Report) -> str:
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
            _section("classes", "AP per class", _classes(report)),
            _section("confusion", "Confusion matrix", _confusion(report)),
            "</div>",
            _section("worst", "The worst images", _worst(report)),
            _section("augmented", "Training images", _augmented(report)),
            '<div class="grid">',
            _section("settings", "Settings", _settings(report)),
            _section("data", "Data", "".join(data)),
            "</div>",
            _section("diagnosis", "What to try next", f"<ul>{advice}</ul>"),
            "</html>\n",
        ]
    )


def _section(key: str, title: str, content: str) -> str:
    return f'<section id="{key}"><h2>{title}</h2>{content}</section>' if content else ""


def _headlines(report: Report) -> str:
    last, best = report.lines[-1], report.analysis.best
    tiles = {name: last[tag] for tag, name in HEADLINES.items() if "mAP" in name and tag in last}
    tiles |= {"Best F1": best.f1, "At score threshold": best.threshold}
    tiles |= {"Precision there": best.precision, "Recall there": best.recall}
    cells = (
        f"<div><dt>{name}</dt><dd>{_figure(value)}</dd></div>" for name, value in tiles.items()
    )
    return f'<dl id="headlines">{"".join(cells)}</dl>'


def _curves(report: Report) -> str:
    """A line without a step is of an evaluation on its own, which has no curves by step."""
    lines = [line for line in report.lines if "step" in line]
    losses = {
        "training": curve(lines, split="train", tag=_LOSS),
        "evaluation": curve(lines, split="eval", tag=_LOSS),
    }
    values = [value for series in losses.values() for _, value in series]
    top = min(max(values), 4 * statistics.median(values)) if values else None  # Past a first spike.
    precisions = {
        name: curve(lines, split="eval", tag=tag)
        for tag, name in HEADLINES.items()
        if "mAP" in name
    }
    commonest = list(report.analysis.curves.items())[:MAX_SERIES]
    by_class = {_name(report, id_): points for id_, points in commonest}
    return (
        html_chart("Loss", losses, x_label="step", y_max=top)
        + html_chart("mAP", precisions, x_label="step", y_max=1)
        + html_chart("Precision by recall, at IoU 0.5", by_class, x_label="recall", y_max=1)
    )


def _classes(report: Report) -> str:
    precisions, rows = precision_by_class(report.lines[-1]), []
    for id_, name in list(report.names.items())[:_LISTED_CLASSES]:
        value = precisions.get(name)
        meter = f'<meter value="{value:.3f}"></meter> ' if value is not None and value >= 0 else ""
        counts = (f"<td>{boxes.get(id_, 0):,}</td>" for boxes in report.boxes.values())
        rows.append((name, f"<td>{meter}{_figure(value)}</td>{''.join(counts)}"))
    return _table(["Class", "AP", *(f"{title} boxes" for title in report.boxes)], rows)


def _confusion(report: Report) -> str:
    counts = report.analysis.confusion
    present = list(dict.fromkeys(id_ for pair, _ in counts.most_common() for id_ in pair if id_))
    ids, rows = [*sorted(present[:_CONFUSED_CLASSES]), BACKGROUND], []
    for true in ids:
        total, cells = sum(counts[true, predicted] for predicted in ids) or 1, ""
        for predicted in ids:
            hue = "0 158 115" if true == predicted else "213 94 0"
            color = f"rgb({hue} / {counts[true, predicted] / total / 2:.2f})"
            cells += f'<td style="background:{color}">{counts[true, predicted] or ""}</td>'
        rows.append((_name(report, true), cells))
    note = "Rows are the truth and columns what was found, at the threshold above."
    if len(present) > _CONFUSED_CLASSES:
        note += f" These are the {_CONFUSED_CLASSES} commonest classes."
    return _table(["", *(_name(report, id_) for id_ in ids)], rows) + f'<p class="note">{note}</p>'


def _worst(report: Report) -> str:
    figures = (
        f"<figure>{_image(jpeg, caption)}<figcaption>{escape(caption)}</figcaption></figure>"
        for caption, jpeg in report.worst
    )
    legend = (
        f'<li><i style="background:{color}"></i>{kind}</li>' for kind, color in COLORS.items()
    )
    return f'<ul class="legend">{"".join(legend)}</ul><div class="grid">{"".join(figures)}</div>'


def _augmented(report: Report) -> str:
    images = "".join(_image(jpeg, "An augmented image") for jpeg in report.training_pictures)
    note = "As the model gets them, after augmentation. Each label should fit its object."
    return images and f'<p class="note">{note}</p><div class="grid">{images}</div>'


def _settings(report: Report) -> str:
    rows = [(name, f"<td>{escape(value)}</td>") for name, value in report.settings.items()]
    return _table(["Setting", "Value"], rows) if rows else ""


def _image(jpeg: bytes, description: str) -> str:
    content = base64.b64encode(jpeg).decode()
    return f'<img alt="{escape(description)}" src="data:image/jpeg;base64,{content}">'


def _table(header: Iterable[str], rows: Iterable[tuple[str, str]]) -> str:
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in header)
    body = "".join(f'<tr><th scope="row">{escape(name)}</th>{cells}</tr>' for name, cells in rows)
    return f'<div class="scroll"><table><tr>{head}</tr>{body}</table></div>'


def _name(report: Report, class_id: int) -> str:
    return report.names.get(class_id, str(class_id)) if class_id else "(nothing)"


def _figure(value: float | None) -> str:
    return f"{value:.3f}" if value is not None and value >= 0 else "none"
