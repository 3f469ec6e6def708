"""Plots a run's curves on matplotlib's Agg canvas, which needs no display."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from object_detection._src.base.signatures import SOFTWARE


def curves(lines: Sequence[Mapping[str, Any]], tags: Sequence[str]) -> bytes:
    """Returns a PNG with a panel for each tag, from the lines of a metrics.jsonl."""
    figure = Figure(figsize=(4.5 * len(tags), 3.2), layout="constrained")
    for index, tag in enumerate(tags, start=1):
        axes = figure.add_subplot(1, len(tags), index, title=tag, xlabel="step")
        for split in ("train", "eval"):
            points = [
                (line["step"], line[tag])
                for line in lines
                if line["split"] == split and tag in line
            ]
            if points:
                axes.plot(*zip(*points, strict=True), marker="o", markersize=3, label=split)
        axes.legend()
    encoded = io.BytesIO()
    FigureCanvasAgg(figure).print_png(encoded, metadata={"Software": SOFTWARE})  # type: ignore[no-untyped-call]
    return encoded.getvalue()
