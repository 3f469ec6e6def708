"""Starts TensorFlow for a subcommand, if the subcommand's model needs it."""

from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.loading.opening import needs_tensorflow


def start_runtime_of(model: str) -> None:
    """Imports and configures TensorFlow, if the model needs it.

    `load` would import TensorFlow too. But a command-line program does not share its process with
    user code, so it can use process-wide settings that make the import faster and quieter.
    """
    if needs_tensorflow(model):
        start_tensorflow()
