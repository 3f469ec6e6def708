"""Checks the patterns that keep variables from being trained."""

import re

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.weights import selection
from object_detection._src.weights.layout import Layout


def check_freezing(layout: Layout, pipeline: Pipeline, findings: Findings) -> None:
    config = pipeline.config.train_config
    everything = selection.trainable_variables(layout)
    for name in ("update_trainable_variables", "freeze_variables"):
        field = f"train_config.{name}"
        for pattern in filter(None, getattr(config, name)):
            try:
                count = len(selection.matching(layout, [pattern]))
            except re.error as error:
                problem = (
                    f"{pattern!r} is not a regular expression: {error}. Write '.*' for any text."
                )
                raise UserError(pipeline.describe(field, problem)) from None
            if count:
                findings.note(f"{name} {pattern!r} matches {count} of {len(everything)} variables")
            else:
                example = layout[0].tf1_key(next(iter(layout[0].variables)))
                problem = (
                    f"{pattern!r} matches no variable. It must match from the start of a name "
                    f"such as {example}."
                )
                findings.warn(pipeline.describe(field, problem))
    if not selection.to_train(layout, config.update_trainable_variables, config.freeze_variables):
        problem = (
            "with update_trainable_variables, it leaves nothing to train. Change the patterns."
        )
        raise UserError(pipeline.describe("train_config.freeze_variables", problem))
