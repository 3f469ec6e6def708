"""Checks the config settings that freeze some of a model's variables."""

import re

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.network import SplitNetwork
from object_detection._src.weights import selection
from object_detection._src.weights.layout import Layout


def check_freezing(layout: Layout, pipeline: Pipeline, findings: Findings) -> None:
    """Checks the patterns in `freeze_variables` and `update_trainable_variables`.

    A pattern that matches none of the model's variables, which `layout` lists, gets a warning.

    Raises:
        UserError: If a pattern is not a regular expression, or no variable is left to train.
    """
    config = pipeline.config.train_config
    trainable = selection.trainable_variables(layout)
    for name in ("update_trainable_variables", "freeze_variables"):
        field = f"train_config.{name}"
        for pattern in filter(None, getattr(config, name)):
            try:
                count = len(selection.matching(layout, [pattern]))
            except re.error as error:
                problem = (
                    f"the pattern {pattern!r} is not a regular expression: {error}. Use .* to "
                    "match any text."
                )
                raise UserError(pipeline.describe(field, problem)) from None
            if count:
                findings.note(
                    f"The {name} pattern {pattern!r} matches {count} of {len(trainable)} variables"
                )
            else:
                example = layout[0].tf1_key(next(iter(layout[0].variables)))
                problem = (
                    f"the pattern {pattern!r} matches no variable, so it has no effect. A pattern "
                    f"must match from the start of a variable's name, such as {example}."
                )
                findings.warn(pipeline.describe(field, problem))
    if not selection.to_train(layout, config.update_trainable_variables, config.freeze_variables):
        problem = (
            "these patterns and those in update_trainable_variables leave nothing to train. Change "
            "the patterns, so that some variable stays trainable."
        )
        raise UserError(pipeline.describe("train_config.freeze_variables", problem))


def check_partial_training(model: Model, pipeline: Pipeline, findings: Findings) -> None:
    """Checks that the model supports the config's `stored_views` and `class_rate_factor`.

    `stored_views` is the number of augmented versions of each image for which the frozen layers'
    outputs are cached. It gets an error if the model cannot use such a cache.

    `class_rate_factor` scales the learning rate of the class-specific weights. It gets a warning if
    it has no effect on this model.
    """
    config = pipeline.config.train_config
    detector = model.detector
    has_class_rate = config.optimizer.class_rate_factor != 1
    if has_class_rate and all(part.first_class is None for part in model.layout):
        problem = (
            "this setting has no effect: it applies only to DETR, OWL-ViT, D-FINE and anchor_free."
        )
        findings.warn(pipeline.describe("train_config.optimizer.class_rate_factor", problem))
    if not config.stored_views:
        return
    if not (isinstance(detector, SplitNetwork) and detector.has_frozen_stages):
        problem = (
            "this setting caches the output of frozen layers, so it needs a DETR or an OWL-ViT "
            "with frozen_stages. Set stored_views to 0."
        )
    elif model.resizer.output_size is None:
        problem = (
            "this setting caches the output of frozen layers, which needs a fixed input size. Use "
            "fixed_shape_resizer, or set stored_views to 0."
        )
    else:
        findings.note(
            "The output of the frozen layers is cached for "
            f"{counted(config.stored_views, 'augmented view')} of each image"
        )
        return
    findings.error(pipeline.describe("train_config.stored_views", problem))
