"""Finds the checkpoint that a run goes on from, and loads one for inference."""

import logging
import os

from object_detection._src.base.findings import Findings
from object_detection._src.weights.layout import Layout
from object_detection._src.weights.locate import number_of, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError

logger = logging.getLogger(__name__)


def newest_whole(folder: str, findings: Findings) -> tuple[Checkpoint | None, list[str]]:
    """Returns the run's newest checkpoint that is intact, and the damaged ones after it."""
    damaged: dict[str, DamagedCheckpointError] = {}
    for prefix in reversed(prefixes_in(folder)):
        if number_of(prefix) is None or os.path.basename(prefix) == "ckpt-0":
            continue  # A download or an export, not a run's.
        try:
            checkpoint = Checkpoint(prefix)
            checkpoint.verify()
        except DamagedCheckpointError as error:
            damaged[prefix] = error
            continue
        for problem in damaged.values():
            findings.warn(f"{problem} Falling back to {prefix}.")
        return checkpoint, list(damaged)
    if damaged:
        findings.error(
            f"{next(iter(damaged.values()))} No older one is whole: use a new model_dir."
        )
    return None, []


def load_for_inference(checkpoint: Checkpoint, layout: Layout, *, averaged: bool) -> None:
    """Loads the weights, or with `averaged` their moving averages where it has them."""
    checkpoint.load(layout)
    # An evaluator's best/, a download and an export hold the weights that are meant already.
    is_raw = number_of(checkpoint.prefix) and checkpoint.scalar("score") is None
    if averaged and not checkpoint.load(layout, "averages") and is_raw:
        logger.warning(
            "%s has no averaged weights, so use_moving_averages has no effect.", checkpoint.prefix
        )
