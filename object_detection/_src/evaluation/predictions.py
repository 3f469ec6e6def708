"""Runs a model on records, and pairs its detections with the ground truth, for scoring."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from object_detection._src.data.records.source import DecodedRecord, RecordSource
from object_detection._src.inference.batches import paired_with_results
from object_detection._src.inference.tiles import DetectEach, by_tiles
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import Size


@dataclass(frozen=True)
class Prediction:
    """An image with its ground truth, and the model's results for that image.

    Attributes:
        record: The image and its ground truth.
        detections: The detections, with boxes as fractions of the image.
        losses: The image's unnormalized loss terms by name, if they were computed.
        normalizer: The image's share of the loss normalizer, such as its number of matched anchors.
            The summed losses are divided by the sum of these shares.
        box_sides: The square root of each ground-truth box's area, in pixels of the model's input.
        anchor_overlaps: Each ground-truth box's best IoU with any anchor.
    """

    record: DecodedRecord
    detections: Instances
    losses: Mapping[str, float] = field(default_factory=dict)
    normalizer: float = 0.0
    box_sides: Sequence[float] = ()
    anchor_overlaps: Sequence[float] = ()

    def scored_only_for(self, class_ids: frozenset[int]) -> "Prediction":
        """Returns a copy in which only the given classes are scored."""
        example = self.record.example
        if example.labelled_classes is not None:
            class_ids &= example.labelled_classes
        record = replace(self.record, example=replace(example, labelled_classes=class_ids))
        return replace(self, record=record)


def predict_each(
    source: RecordSource, detect_each: DetectEach, *, tile_size: int, input_size: Size | None
) -> Iterator[Prediction]:
    """Runs a detector on the records of `source`, and yields a `Prediction` for each.

    Records that cannot be loaded are skipped. No losses are computed.

    Args:
        source: The images and their ground truth.
        detect_each: Detects the objects in each of several images or tiles.
        tile_size: The side of the tiles in pixels, or 0 for whole images.
        input_size: The height and width of the model's input, or None if they vary.
    """

    def detect_in_records(records: Iterable[DecodedRecord]) -> Iterable[Instances]:
        return by_tiles(detect_each, (record.image for record in records), tile_size)

    loaded = map(source.load, source.numbers)
    usable = (record for record in loaded if record is not None)
    for record, detections in paired_with_results(usable, detect_in_records):
        box_sides: list[float] = []
        if input_size is not None:
            box_sides = _sides_at_input(record, tile_size, input_size)
        yield Prediction(record, detections, box_sides=box_sides)


def _sides_at_input(record: DecodedRecord, tile_size: int, input_size: Size) -> list[float]:
    """Returns the square root of each ground-truth box's area, in pixels of the model's input.

    With tiles, the scale is that of one tile resized to the model's input.
    """
    image_size = np.array(record.image.shape[:2])
    view_size = np.minimum(image_size, tile_size or image_size)
    boxes = record.instances.boxes
    box_sizes = (boxes[:, 2:] - boxes[:, :2]) * image_size / view_size * input_size
    return np.sqrt(box_sizes.prod(axis=1)).tolist()
