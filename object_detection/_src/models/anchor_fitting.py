"""Fits an anchor generator to a data set's boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.config.settings import chosen
from object_detection._src.datasets.samples import CheckedSample


def fit_anchors(
    generators: Any, resizer: Any, images: Sequence[CheckedSample], findings: Findings
) -> None:
    """Changes the anchors' shapes but not their number, so that pretrained heads still fit."""
    _, anchors = chosen(generators, "anchor_generator")
    fixed = resizer.fixed_shape_resizer
    is_stretched = resizer.HasField("fixed_shape_resizer")
    sizes = np.concatenate(
        [
            (image.boxes[:, 2:] - image.boxes[:, :2])
            * ((fixed.height, fixed.width) if is_stretched else image.picture.size)
            for image in images
        ]
    )
    ratios = np.quantile(
        sizes[:, 1] / sizes[:, 0], np.linspace(0.05, 0.95, len(anchors.aspect_ratios))
    )
    ranks = np.argsort(np.argsort(anchors.aspect_ratios))
    anchors.aspect_ratios[:] = np.maximum(ratios[ranks].round(2), 0.05).tolist()
    findings.note(f"Anchors' aspect ratios: {', '.join(f'{r:.2f}' for r in ratios)}")
