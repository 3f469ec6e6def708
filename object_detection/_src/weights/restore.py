"""Finds the checkpoint that a run goes on from, and loads one for inference."""

import contextlib
import logging
import os
import re
from collections.abc import Sequence

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.weights.layout import Layout
from object_detection._src.weights.locate import locate, number_of, prefixes_in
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


def locate_by_step(path: str, findings: Findings) -> str:
    """As `locate`. TF1's name RUN/model.ckpt-STEP also finds our checkpoint of that step."""
    folder, name = os.path.split(path)
    named = re.fullmatch(r"(model\.ckpt-(\d+))(\.index|\.meta)?", name)
    if not named or files.exists(f"{files.join(folder, named[1])}.index"):
        return locate(path, findings)
    ours = [x for x in prefixes_in(folder or ".") if os.path.basename(x).startswith("ckpt-")]
    by_step = {each.step: each.prefix for x in ours if (each := any_whole([x]))}
    if by_step and int(named[2]) not in by_step:
        steps = ", ".join(map(str, sorted(by_step)))
        raise UserError(
            f"{folder or '.'} has no checkpoint of step {named[2]}. It has steps {steps}."
        )
    return by_step.get(int(named[2])) or locate(path, findings)


def any_whole(prefixes: Sequence[str]) -> Checkpoint | None:
    """Returns the last of some checkpoints whose index can be read."""
    for prefix in reversed(prefixes):
        with contextlib.suppress(UserError):
            return Checkpoint(prefix)
    return None


def load_for_inference(checkpoint: Checkpoint, layout: Layout, *, averaged: bool) -> None:
    """Loads the weights, or with `averaged` their moving averages where it has them."""
    checkpoint.load(layout)
    # An evaluator's best/, a download and an export hold the weights that are meant already.
    is_raw = number_of(checkpoint.prefix) and checkpoint.scalar("score") is None
    if averaged and not checkpoint.load(layout, "averages") and is_raw:
        logger.warning(
            "%s has no averaged weights, so use_moving_averages has no effect.", checkpoint.prefix
        )
