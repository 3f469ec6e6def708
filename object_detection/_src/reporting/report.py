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
from object_detection._src.reporting.metrics_log import curve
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
    causes: Sequence[str]


def render(report: Report) -> str:
    style = importlib.resources.files(__package__).joinpath("report.css").read_text()
    causes = "".join(f"<li>{escape(cause)}</li>" for cause in report.causes)
    data = (f"<p><b>{escape(name)}:</b> {escape(text)}</p>" for name, text in report.data.items())
    return "\n".join(
        [
            _HEAD,
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(report.title)}</title><style>{style}</style>",
            f"<header><h1>{escape(report.title)}</h1><p>{escape(report.subtitle)}</p></header>",
            _headlines(report),
            _section("diagnosis", "Why mAP may be low", f"<ul>{causes}</ul>") if causes else "",
            f'<div class="grid" id="curves">{_curves(report)}</div><div class="grid">',
            _section("classes", "AP per class", _classes(report)),
            _section("confusion", "Confusion matrix", _confusion(report)),
            "</div>",
            _section("worst", "The worst images", _worst(report)),
            _section("data", "Data", "".join(data)),
            "</html>\n",
        ]
    )


def _section(key: str, title: str, content: str) -> str:
    return f'<section id="{key}"><h2>{title}</h2>{content}</section>'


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
    losses = {
        "training": curve(report.lines, split="train", tag=_LOSS),
        "evaluation": curve(report.lines, split="eval", tag=_LOSS),
    }
    values = [value for series in losses.values() for _, value in series]
    top = min(max(values), 4 * statistics.median(values)) if values else None  # Past a first spike.
    precisions = {
        name: curve(report.lines, split="eval", tag=tag)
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
        f'<figure><img alt="{escape(caption)}" src="data:image/jpeg;base64,'
        f'{base64.b64encode(jpeg).decode()}"><figcaption>{escape(caption)}</figcaption></figure>'
        for caption, jpeg in report.worst
    )
    note = "The truth is on the left, and the prediction on the right."
    return f'<p class="note">{note}</p><div class="grid">{"".join(figures)}</div>'


def _table(header: Iterable[str], rows: Iterable[tuple[str, str]]) -> str:
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in header)
    body = "".join(f'<tr><th scope="row">{escape(name)}</th>{cells}</tr>' for name, cells in rows)
    return f'<div class="scroll"><table><tr>{head}</tr>{body}</table></div>'


def _name(report: Report, class_id: int) -> str:
    return report.names.get(class_id, str(class_id)) if class_id else "(nothing)"


def _figure(value: float | None) -> str:
    return f"{value:.3f}" if value is not None and value >= 0 else "none"
