"""Checks that a checkpoint matches a model, and names the settings that explain a mismatch."""

import itertools
import os

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.settings import settings_in
from object_detection._src.weights.fine_tune import describe
from object_detection._src.weights.layout import Layout
from object_detection._src.weights.reader import Checkpoint


def check_fits(checkpoint: Checkpoint, layout: Layout, pipeline: Pipeline) -> None:
    """Raises `UserError` if a checkpoint's variables do not match the model's variables.

    `layout` maps the model's variables to checkpoint keys.

    The message names the model settings that have changed since training, if they can be found.
    """
    problem = next(filter(None, map(checkpoint.mismatch, layout)), None)
    if problem is None:
        return
    changes = changed_settings(RunFolder(os.path.dirname(checkpoint.prefix)), pipeline)
    if changes:
        cause = f"These settings changed: {'; '.join(changes)}"
    else:
        cause = f"The checkpoint holds {describe(checkpoint)}"
    raise UserError(
        f"The checkpoint {checkpoint.prefix} does not match the model in {pipeline.path}: "
        f"{problem}. {cause}. Use the config that the checkpoint was trained with. To train "
        "another model, use a new model_dir."
    )


def changed_settings(run: RunFolder, pipeline: Pipeline, without: str | None = None) -> list[str]:
    """Describes up to three model settings that differ between a run's config and `pipeline`.

    Settings whose path contains `without` are left out. If the run's config cannot be read, the
    result is empty.
    """
    try:
        before = _model_settings(read_pipeline(run.config, Findings()))
    except UserError:
        return []
    now = _model_settings(pipeline)
    changed = (path for path in before | now if before.get(path) != now.get(path))
    changed = (path for path in changed if without is None or without not in path)
    return [
        f"{path} was {before.get(path, 'unset')} and is {now.get(path, 'unset')}"
        for path in itertools.islice(changed, 3)
    ]


def _model_settings(pipeline: Pipeline) -> dict[str, str]:
    """Returns the non-default values in a config's `model` block, as text by field path."""
    settings = settings_in(pipeline.config.model, "model.")
    return {
        setting.path: str(setting.value)
        for setting in settings
        if not setting.descriptor.message_type and not setting.is_default
    }
