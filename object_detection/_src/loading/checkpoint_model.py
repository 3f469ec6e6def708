"""Defines `CheckpointModel`, which puts off building a model's layers until they are needed.

If the model's traced TensorFlow graphs are cached on disk, inference needs no layers at all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.loading.graph_cache import GraphCache
from object_detection._src.loading.trained import Trained
from object_detection._src.models.builders.detector_builder import Model


class Facts(NamedTuple):
    """The few properties of a model that inference needs, such as whether it predicts masks.

    They are cached on disk with the model's traced TensorFlow graphs, so that a later process can
    run those graphs without building the model.
    """

    has_masks: bool
    predicts_in_bfloat16: bool
    max_input_pixels: int | None  # None if the input grows with the image.

    @classmethod
    def of(cls, model: Model) -> "Facts":
        max_input_pixels = None
        if model.resizer.largest_size is not None:
            height, width = model.resizer.largest_size
            max_input_pixels = height * width
        return cls(model.detector.has_masks, model.predicts_in_bfloat16, max_input_pixels)


@dataclass(frozen=True)
class CheckpointModel:
    """A model given by a checkpoint and its config. Its layers are built when first needed."""

    prefix: str
    card: ModelCard
    facts: Facts
    built: Callable[[], Trained]  # Returns the same object on every call.
    graph_cache: GraphCache | None = None

    @classmethod
    def of(cls, trained: Trained) -> "CheckpointModel":
        """Wraps a model that is already built."""
        return cls(trained.prefix, trained.card, Facts.of(trained.model), lambda: trained)
