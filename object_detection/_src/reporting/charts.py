"""Draws line charts with Matplotlib, without pyplot, so that no display is needed.

Matplotlib is slow to import, so it is imported with the first chart, and does not delay the first
training step.
"""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from object_detection._src.base.outputs.signatures import SOFTWARE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Points = Sequence[tuple[float, float]]  # As (x, y).

_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#777777")
MAX_SERIES = len(_COLORS)
_MAX_POINTS = 500  # A longer series is subsampled.
_MAX_MARKED_POINTS = 30  # Only a shorter series gets a marker on each point.
_INCHES = (4.1, 2.5)
_GRAY = "#777777"  # Legible on a light page and on a dark one.
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Chart:
    """A line chart for an HTML page: an SVG drawing, with its title, legend and note as text.

    The title and the legend are kept out of the SVG for two reasons. The browser can then wrap long
    class names, and Matplotlib never parses a class name as a formula (mathtext).
    """

    title: str
    svg: str
    legend: list[tuple[str, str]]  # Each series' name and colour.
    note: str


def svg_chart(
    title: str,
    series: Sequence[tuple[str, Points]],
    *,
    x_label: str,
    y_max: float | None = None,
    note: str = "",
) -> Chart | None:
    """Draws an SVG line chart, or returns None if there are no points.

    `series` has each line's name and points, for at most `MAX_SERIES` lines.
    """
    import matplotlib
    from matplotlib.figure import Figure

    series = [(name, points) for name, points in series if points]
    if not series:
        return None
    figure = Figure(figsize=_INCHES)
    axes = figure.add_axes((0.12, 0.18, 0.83, 0.78))
    _plot(axes, series, x_label=x_label, y_max=y_max)
    document = io.StringIO()
    # Labels stay text instead of becoming paths, and the same chart always gets the same SVG ids.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": SOFTWARE}):
        figure.savefig(document, format="svg", transparent=True, metadata=_NO_METADATA)
    svg = document.getvalue().partition("<svg ")[2]
    legend = [(name, _COLORS[index]) for index, (name, _) in enumerate(series)]
    return Chart(title, f"<svg {svg}", legend, note)


def png_charts(panels: Mapping[str, Mapping[str, Points]], *, x_label: str) -> bytes:
    """Returns a PNG of line charts side by side. `panels` maps each chart's title to its series."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(panels), 3.2), layout="constrained")
    for index, (title, series) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), index, title=title)
        _plot(axes, series.items(), x_label=x_label)
        axes.legend()
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", metadata={"Software": SOFTWARE})
    return encoded.getvalue()


def _plot(
    axes: "Axes", series: Iterable[tuple[str, Points]], *, x_label: str, y_max: float | None = None
) -> None:
    """Draws each series as a line, on axes that both start at 0."""
    for index, (name, points) in enumerate(series):
        if points:
            color = _COLORS[index]
            stride = math.ceil(len(points) / _MAX_POINTS)
            xs, ys = zip(*points[::stride], strict=True)
            marker = "o" if len(xs) < _MAX_MARKED_POINTS else ""
            axes.plot(xs, ys, color=color, marker=marker, ms=4, label=name, gid=f"series-{index}")
    axes.set_xlim(left=0)
    top = None
    if y_max:
        top = 1.03 * y_max  # Leaves room for a line at the maximum.
    axes.set_ylim(bottom=0, top=top)
    axes.set_xlabel(x_label, color=_GRAY, fontsize=9)
    axes.set_frame_on(False)
    axes.locator_params(nbins=5)
    axes.tick_params(colors=_GRAY, length=0, labelsize=9)
    axes.grid(axis="y", color=_GRAY, alpha=0.25)
