"""Validates a data set's TFRecords by reading them as the trainer will, and gathers statistics."""

import collections
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.base.tiles import most_in_a_tile
from object_detection._src.base.wording import counted
from object_detection._src.data.images.codec import BadImageError, ImageInfo, inspect_image
from object_detection._src.data.records.examples import DROPPED, Example
from object_detection._src.data.records.record_files import BadRecordError
from object_detection._src.data.records.source import RecordSource, too_many_bad

# A larger data set is sampled evenly. The trainer names any bad record among the rest.
MAX_RECORDS = 20_000
MAX_BYTES = 2**30
MAX_DECODED = 400
MAX_DECODED_BYTES = 64 * 2**20

_CLASSES_SHOWN = 20
_MAX_KINDS = 30  # Distinct error messages. A wrong label map gives one for every class.
_WRONG_SIZE = (
    "The records' image/width and image/height differ from the images' real sizes. The real sizes "
    "are used, but boxes that were normalized by the declared sizes are misplaced. Write the "
    "records again with the real sizes."
)
_ROTATED = (
    "Images have an EXIF rotation, which training does not apply. If the images were labelled as "
    "displayed, their boxes are misplaced. Apply the rotation to the pixels, and write the "
    "records again."
)


@dataclass
class Summary:
    """Statistics of the images and boxes in the records that were read."""

    num_records: int  # In the whole data set.
    num_read: int = 0  # Less than `num_records` if records were sampled, or some are bad.
    num_empty: int = 0  # Images without an object.
    num_crowds: int = 0  # Crowd boxes with a positive weight, which are trained on.
    num_ignored: int = 0  # Crowd boxes with a weight of 0. No other count includes them.
    most_objects: int = 0  # The most objects in one image.
    most_of_one_class: int = 0  # The most objects of one class in one image.
    most_in_view: int = 0  # The most objects in one tile, or in one image without tiling.
    most_pixels: int = 0  # The pixel count of the largest image.
    boxes_by_class: collections.Counter[int] = field(default_factory=collections.Counter)
    # A histogram of box size: sqrt(box area / image area), in percent, rounded up.
    box_sides: collections.Counter[int] = field(default_factory=collections.Counter)

    def add(self, example: Example, image: ImageInfo, tile: int = 0) -> None:
        """Adds one record to the statistics. `tile` is the tile size in pixels, or 0 for none."""
        instances = example.instances
        is_object = ~instances.is_crowd | (instances.weights > 0)
        boxes = instances.boxes[is_object]
        by_class = collections.Counter(instances.classes[is_object].tolist())
        self.num_read += 1
        if len(boxes) == 0:
            self.num_empty += 1
        self.num_crowds += int(instances.is_crowd[is_object].sum())
        self.num_ignored += len(instances) - len(boxes)
        self.most_objects = max(self.most_objects, len(boxes))
        self.most_of_one_class = max([self.most_of_one_class, *by_class.values()])
        if len(boxes) > self.most_in_view:
            in_view = most_in_a_tile(boxes, (image.height, image.width), tile)
            self.most_in_view = max(self.most_in_view, in_view)
        self.most_pixels = max(self.most_pixels, image.height * image.width)
        self.boxes_by_class.update(by_class)
        sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))
        self.box_sides.update(np.ceil(100 * sides).astype(int).tolist())

    def describe(self, names: Mapping[int, str]) -> str:
        """Returns the statistics as text for the console. `names` holds class names by id."""
        text = counted(self.num_records, "image")
        if self.num_read < self.num_records:
            text += f"; in {self.num_read:,} of them"
        text += f", {counted(self.boxes_by_class.total(), 'box')}"
        if self.num_empty:
            text += f" ({counted(self.num_empty, 'image')} with none)"
        if self.num_ignored:
            text += f", {counted(self.num_ignored, 'ignored region')}"
        if not self.box_sides:
            return text
        counts = [
            f"{names.get(id_, id_)} {n:,}"
            for id_, n in self.boxes_by_class.most_common(_CLASSES_SHOWN)
        ]
        more = len(self.boxes_by_class) - _CLASSES_SHOWN
        if more > 0:
            counts.append(f"and {more:,} more classes")
        sides = sorted(self.box_sides)
        cumulative_counts = np.cumsum([self.box_sides[side] for side in sides])
        median_index = np.searchsorted(cumulative_counts, self.box_sides.total() / 2)
        return (
            f"{text}\n  Boxes per class: {', '.join(counts)}\n  Box sides: {sides[0]}% to "
            f"{sides[-1]}% of the image side, median {sides[median_index]}%"
        )


def check_records(source: RecordSource, title: str, findings: Findings, tile: int = 0) -> Summary:
    """Reads a data set's records, reports their problems, and returns their statistics.

    A large data set is sampled evenly, and only some of the images are fully decoded.

    Args:
        source: The records to check. Problems that are reported here are also added to
            `source.reported`, so that training does not report them again.
        title: The data set's name in messages.
        findings: Receives the errors and warnings.
        tile: The side in pixels of the tiles that images are cut into, or 0 for no tiling.
    """
    mean_bytes = source.index.num_bytes / len(source.index)
    numbers = _evenly_spaced(source.numbers, min(MAX_RECORDS, MAX_BYTES / mean_bytes))
    decoded = set(_evenly_spaced(numbers, min(MAX_DECODED, MAX_DECODED_BYTES / mean_bytes)))
    summary = Summary(len(source))
    counter = Counter(f"Checking {title}", len(numbers))
    bad_images: list[str] = []
    error_kinds: set[str] = set()
    dropped = 0
    for number in numbers:
        counter.advance()
        data = b""
        try:
            data = source.index.read(number)
            example = source.parser(data)
            image = inspect_image(example.encoded_image, thorough=number in decoded)
            if number in decoded:
                example.decode_instances(image.height, image.width)
        except BadImageError as error:
            source.reported.add(number)
            bad_images.append(source.describe(number, data, error.detail))
            continue
        except BadRecordError as error:
            if len(error_kinds) < _MAX_KINDS or error.kind in error_kinds:
                error_kinds.add(error.kind)
                findings.error(error.kind, source.describe(number, data, error.detail))
            continue
        summary.add(example, image, tile)
        for kind, case in [*example.repairs, *_image_warnings(example, image)]:
            source.reported.add(kind)
            if kind == DROPPED:
                dropped += 1
            findings.warn(kind, source.describe(number, data, case))

    for case in bad_images:
        if too_many_bad(len(bad_images), len(numbers)):
            findings.error(
                f"Too many images of the {title} cannot be decoded. Replace or remove them.", case
            )
        else:
            findings.warn("Images cannot be decoded, and are skipped.", case)
    kept = summary.boxes_by_class.total()
    path = source.index.paths[0]
    if dropped > kept:
        findings.error(
            f"{path}: {dropped:,} of {dropped + kept:,} boxes are empty or inverted. The columns "
            "were probably mixed up: xmax and ymax must be coordinates, not a width and a height."
        )
    elif not kept and summary.num_ignored and summary.num_read == len(source):
        findings.error(
            f"{path}: every box of the {title} is a crowd or an ignored region, so there is no "
            "object to train or evaluate on. If the boxes are single objects, write the records "
            "without is_crowd."
        )
    elif not kept and summary.num_read == len(source):
        findings.error(
            f"{path}: no image has a box. The records need the features image/object/bbox/xmin, "
            "ymin, xmax and ymax."
        )
    return summary


def _evenly_spaced(numbers: Sequence[int], most: float) -> Sequence[int]:
    """Returns an evenly spaced sample of `numbers`, of up to about `most` items."""
    return numbers[:: math.ceil(len(numbers) / max(most, 1))]


def _image_warnings(example: Example, image: ImageInfo) -> list[tuple[str, str]]:
    """Returns the warnings about one record's image, as (message, detail) pairs.

    There is a warning if the record's height and width differ from the image's real size, and a
    warning if an image with boxes has an EXIF rotation.
    """
    warnings = []
    if example.declared_size not in (None, image[:2]):
        assert example.declared_size is not None
        height, width = example.declared_size
        warnings.append(
            (_WRONG_SIZE, f"declared {width}x{height}, stored {image.width}x{image.height}")
        )
    if image.exif_orientation in range(2, 9) and len(example.instances):
        warnings.append((_ROTATED, f"orientation {image.exif_orientation}"))
    return warnings
