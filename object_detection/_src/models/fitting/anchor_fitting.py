"""Chooses an anchor generator's aspect ratios from the shapes of a data set's boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.config.settings import chosen
from object_detection._src.data.ingest.samples import CheckedSample


def fit_anchors(
    generators: Any, resizer: Any, images: Sequence[CheckedSample], findings: Findings
) -> None:
    """Sets the anchors' aspect ratios, in place, to quantiles of the boxes' aspect ratios.

    The number of ratios does not change, and neither does their order by size. Each output channel
    of a pretrained head therefore still belongs to an anchor of a similar shape.

    Args:
        generators: The config's `AnchorGenerator` message.
        resizer: The config's `ImageResizer` message. If it is a `fixed_shape_resizer`, which
            stretches images, the boxes are measured after that stretching.
        images: The training images with their boxes.
        findings: Collects messages for the user. A note with the new ratios is added to it.
    """
    _, anchors = chosen(generators, "anchor_generator")
    fixed = resizer.fixed_shape_resizer
    is_stretched = resizer.HasField("fixed_shape_resizer")
    sizes_by_image = []
    for image in images:
        relative_sizes = image.boxes[:, 2:] - image.boxes[:, :2]
        if is_stretched:
            sizes_by_image.append(relative_sizes * (fixed.height, fixed.width))
        else:
            sizes_by_image.append(relative_sizes * image.picture.size)
    sizes = np.concatenate(sizes_by_image)
    quantiles = np.linspace(0.05, 0.95, len(anchors.aspect_ratios))
    ratios = np.quantile(sizes[:, 1] / sizes[:, 0], quantiles)
    ranks = np.argsort(np.argsort(anchors.aspect_ratios))
    anchors.aspect_ratios[:] = np.maximum(ratios[ranks].round(2), 0.05).tolist()
    ratios_text = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    findings.note(f"Anchor aspect ratios, chosen from the training boxes: {ratios_text}")
