"""Converts a config's `data_augmentation_options` to arguments for `preprocessor.preprocess`."""

from collections.abc import Callable
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.compat.inputs.step_options import options_of
from object_detection._src.config.settings import chosen
from object_detection._src.models.builders.detector_builder import mistakes_in
from object_detection.core import preprocessor
from object_detection.protos.preprocessor_pb2 import PreprocessingStep


def build(preprocessor_step_config: PreprocessingStep) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Returns the function of one augmentation step, and the function's keyword options.

    Example:
        steps = config.train_config.data_augmentation_options
        tensors = preprocessor.preprocess(tensors, [build(step) for step in steps])

    Raises:
        UserError: The step is empty or unsupported, or one of its values is out of range.
    """
    name, message = chosen(preprocessor_step_config, "data_augmentation_options")
    for mistake in mistakes_in(preprocessor_step_config):
        raise mistake
    if name == "random_mosaic":
        raise UserError(
            "The augmentation random_mosaic combines four images, but preprocess takes only one. "
            "Leave the step out, or preview it with inputs.train_input."
        )
    function = getattr(preprocessor, name)
    return function, options_of(message, function.defaults)
