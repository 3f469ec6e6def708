"""Validates a data set's TFRecords by reading them as the trainer will, and gathers statistics."""

import math
from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.data.images.codec import BadImageError, ImageInfo, inspect_image
from object_detection._src.data.records.examples import DROPPED, Example
from object_detection._src.data.records.record_files import BadRecordError
from object_detection._src.data.records.source import RecordSource, too_many_bad
from object_detection._src.data.records.summary import Summary

# A larger data set is sampled evenly. The trainer names any bad record among the rest.
MAX_RECORDS = 20_000
MAX_BYTES = 2**30
MAX_DECODED = 400
MAX_DECODED_BYTES = 64 * 2**20

_MAX_KINDS = 30  # Distinct error messages. A wrong label map gives one for every class.
_WRONG_SIZE = (
    "The records' image/width and image/height differ from the images' real sizes. The real sizes "
    "are used, but boxes that were normalized by the declared sizes are misplaced. Write the "
    "records again with the real sizes."
)
_ROTATED = (
    "Some images in the records have an EXIF rotation, which training does not apply. If the "
    "images were labelled as displayed, their boxes are misplaced. Apply the rotation to the "
    "pixels, and write the records again."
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
                f"Too many images of the {title} cannot be decoded. Replace or remove the "
                "images listed below.",
                case,
            )
        else:
            findings.warn(
                "Some images cannot be decoded, so they are skipped. To use them, replace the "
                "files.",
                case,
            )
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
            (
                _WRONG_SIZE,
                f"the record says {width}x{height}, but the image is {image.width}x{image.height}",
            )
        )
    if image.exif_orientation in range(2, 9) and len(example.instances):
        warnings.append((_ROTATED, f"EXIF orientation {image.exif_orientation}"))
    return warnings
