"""The options for converting labelled images to TFRecords, in `prepare`, `train` and `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from object_detection._src.data.ingest.reading_options import ReadingOptions


@dataclass(frozen=True)
class Preparation:
    """The options for turning labelled images into records and a config.

    Each field except `reading` is a command-line flag of the same name. None means that the value
    is chosen automatically.
    """

    model: str | None = None  # A preset, "auto", a published detector or a zoo name.
    weights: str | None = None  # A run or checkpoint to start from, or "none" for random weights.
    train_split: str | None = None
    eval_split: str | None = None
    task: str | None = None  # "boxes", "masks" or "keypoints". By default the model's own task.
    tile: int | None = None  # The side of the tiles in pixels, or 0 for whole images.
    labelled_classes: str | Sequence[str] | None = None  # Names, or one text with commas.
    drop_old_classes: bool = False
    reading: ReadingOptions = field(default_factory=ReadingOptions)
