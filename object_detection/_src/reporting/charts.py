"""Line charts as SVG. Their words stay text, and drawing one takes a millisecond."""

import html
import math
from collections.abc import Mapping, Sequence

Points = Sequence[tuple[float, float]]

_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#777777")
MAX_SERIES = len(_COLORS)
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 384, 10, 210
_MAX_POINTS = 500


def line_chart(
    title: str, x_label: str, series: Mapping[str, Points], top: float | None = None
) -> str:
    """Returns a <figure>. Both axes start at 0. Points above `top` are left out."""
    series = {name: points for name, points in series.items() if points}
    if not series:
        return ""
    xs = _ticks(max(x for points in series.values() for x, _ in points))
    ys = _ticks(top or max(y for points in series.values() for _, y in points))

    def place(x: float, y: float) -> tuple[float, float]:
        across, up = x / xs[-1], min(max(y / ys[-1], 0), 1)
        return round(_LEFT + across * (_RIGHT - _LEFT), 1), round(
            _BOTTOM - up * (_BOTTOM - _TOP), 1
        )

    series = {
        name: [p for p in points if p[1] <= ys[-1]] or points for name, points in series.items()
    }
    parts, legend = [], []
    for value in ys:
        y = place(0, value)[1]
        parts.append(f'<path d="M{_LEFT} {y}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{value:g}</text>')
    parts += [f'<text x="{place(value, 0)[0]}" y="{_BOTTOM + 16}">{value:g}</text>' for value in xs]
    parts.append(
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 34}">{html.escape(x_label)}</text>'
    )
    for color, (name, points) in zip(_COLORS, series.items(), strict=False):
        places = [place(*point) for point in points[:: math.ceil(len(points) / _MAX_POINTS)]]
        parts.append(
            f'<polyline stroke="{color}" points="{" ".join(f"{x},{y}" for x, y in places)}"/>'
        )
        if len(places) < 30:
            parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{color}"/>' for x, y in places]
        legend.append(f'<li><i style="background:{color}"></i>{html.escape(name)}</li>')
    return (
        f"<figure><figcaption>{html.escape(title)}</figcaption>"
        f'<svg viewBox="0 0 410 250" role="img" aria-label="{html.escape(title)}">'
        f"{''.join(parts)}</svg>"
        f'<ul class="legend">{"".join(legend)}</ul></figure>'
    )


def _ticks(highest: float) -> list[float]:
    """Round numbers from 0 to just past the highest."""
    highest = highest if highest > 0 else 1
    unit = 10 ** math.floor(math.log10(highest / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5.001 * unit * factor >= highest)
    return [step * count for count in range(math.ceil(highest / step - 1e-9) + 1)]
