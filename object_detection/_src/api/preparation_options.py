"""The user's choices for `prepare`, which `train` and `fit` share."""

from collections.abc import Sequence
from dataclasses import dataclass

from object_detection._src.datasets.reading_options import BY_THE_DATA, ReadingOptions


@dataclass(frozen=True)
class Preparation:
    """Each field but `reading` is a flag of the same name. None leaves the choice to us."""

    model: str | None = None  # A preset, "auto", a published detector or a zoo name.
    weights: str | None = None  # In place of the preset's, or "none".
    train_split: str | None = None
    eval_split: str | None = None
    task: str | None = None  # By default the model's own.
    tile: int | None = None  # 0 is for whole images.
    labelled_classes: str | Sequence[str] | None = None  # Names, or one text with commas.
    drop_old_classes: bool = False
    reading: ReadingOptions = BY_THE_DATA
