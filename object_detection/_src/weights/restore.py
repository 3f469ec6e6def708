"""Finds the checkpoint from which a run resumes, and loads checkpoints for inference."""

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
    """Returns a run's newest intact checkpoint, and the prefixes of any newer, damaged ones.

    A warning is added to `findings` for each of those damaged checkpoints. If the folder has no
    intact checkpoint, the result is `(None, [])`. In that case, if it has damaged checkpoints, one
    error is added to `findings` instead of the warnings.
    """
    damaged: dict[str, DamagedCheckpointError] = {}
    for prefix in reversed(prefixes_in(folder)):
        if number_of(prefix) is None or os.path.basename(prefix) == "ckpt-0":
            continue  # This is a download or an export, and was not saved by a run.
        try:
            checkpoint = Checkpoint(prefix)
            checkpoint.verify()
        except DamagedCheckpointError as error:
            damaged[prefix] = error
            continue
        for problem in damaged.values():
            findings.warn(f"{problem} The run resumes from the older checkpoint {prefix}.")
        return checkpoint, list(damaged)
    if damaged:
        newest_problem = next(iter(damaged.values()))
        findings.error(
            f"{newest_problem} There is no intact older checkpoint. To start again, use a new "
            "model_dir."
        )
    return None, []


def locate_by_step(path: str, findings: Findings) -> str:
    """Returns the prefix of the checkpoint that a path refers to, and accepts TF1-style names.

    This works like `locate`, with one addition. If the path is RUN/model.ckpt-STEP and no such
    checkpoint exists, the result is the checkpoint `ckpt-N` that the run saved at training step
    STEP.
    """
    folder, name = os.path.split(path)
    named = re.fullmatch(r"(model\.ckpt-(\d+))(\.index|\.meta)?", name)
    if not named or files.exists(f"{files.join(folder, named[1])}.index"):
        return locate(path, findings)
    by_step: dict[int, str] = {}
    for prefix in prefixes_in(folder or "."):
        if os.path.basename(prefix).startswith("ckpt-"):
            checkpoint = newest_readable([prefix])
            if checkpoint:
                by_step[checkpoint.step] = checkpoint.prefix
    if by_step and int(named[2]) not in by_step:
        steps = ", ".join(map(str, sorted(by_step)))
        raise UserError(
            f"The folder {folder or '.'} has no checkpoint of step {named[2]}. Choose one of "
            f"these steps: {steps}."
        )
    return by_step.get(int(named[2])) or locate(path, findings)


def newest_readable(prefixes: Sequence[str]) -> Checkpoint | None:
    """Opens the last checkpoint in `prefixes` whose index is readable, or returns None."""
    for prefix in reversed(prefixes):
        with contextlib.suppress(UserError):
            return Checkpoint(prefix)
    return None


def load_for_inference(checkpoint: Checkpoint, layout: Layout, *, averaged: bool) -> None:
    """Loads a checkpoint's weights into a model.

    With `averaged`, each weight that has a moving average in the checkpoint is set to that average.
    If `averaged` is true but the checkpoint has no moving averages at all, a warning is logged.
    There is no warning for a downloaded, exported or best/ checkpoint, because its weights are
    already the ones meant for inference.
    """
    checkpoint.load(layout)
    # A checkpoint in best/, a download or an export already holds the weights meant for inference.
    is_from_training = number_of(checkpoint.prefix) and checkpoint.scalar("score") is None
    if averaged and not checkpoint.load(layout, "averages") and is_from_training:
        logger.warning(
            "%s has no averaged weights, so use_moving_averages has no effect.", checkpoint.prefix
        )
