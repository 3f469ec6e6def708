"""Defines the results of reviewing data with a model: suspect labels, and images to label next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["missing box", "wrong class", "loose box", "spurious box"]


@dataclass(frozen=True)
class Opinion:
    """An object's box and class, according to either a label or the model.

    Attributes:
        box: ymin, xmin, ymax, xmax, as fractions of the image.
        name: The class name.
        score: The model's confidence, from 0 to 1. None for a label.
    """

    box: tuple[float, ...]
    name: str
    score: float | None = None


@dataclass(frozen=True)
class Suspect:
    """A likely error in an image's labels.

    Attributes:
        kind: "missing box", "wrong class", "loose box" or "spurious box".
        image: The image's path within the data.
        sample_index: The image's position among the data's labelled images.
        score: How likely the error is, from 0 to 1. Scores rank errors of all kinds together.
        label: The suspect label. None for a missing box.
        proposal: What the model would label instead. None if the model sees nothing there.
    """

    kind: Kind
    image: str
    sample_index: int
    score: float
    label: Opinion | None
    proposal: Opinion | None


@dataclass(frozen=True)
class ImageToLabel:
    """An unlabelled image, with an estimate of how much the model would learn from its labels.

    Attributes:
        image: The image's path within the data.
        score: How unsure the model is of the image, from 0 to 1.
        proposals: The objects that the model finds or suspects, by descending confidence.
    """

    image: str
    score: float
    proposals: Sequence[Opinion]
