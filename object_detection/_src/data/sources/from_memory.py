"""Reads labelled images from a Python sequence, with the same checks as for annotation files.

Only labels and thumbnails are kept. Each image is loaded again when its pixels are needed.
"""

import functools
import hashlib
import io
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.data.folders import names
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Ledger
from object_detection._src.data.formats.annotations import AnnotationFile, ImageEntry
from object_detection._src.data.images.codec import encode_image
from object_detection._src.data.ingest.discovery import Reading, apply_reserved_labels
from object_detection._src.data.ingest.pictures import StoredImage, inspect_picture, open_pictures
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import check_samples
from object_detection._src.data.interpretation.backgrounds import skip_or_warn_of_empty_images
from object_detection._src.data.interpretation.class_spellings import unify_spellings
from object_detection._src.data.interpretation.crowds import complete_ignore_regions, decide_crowds
from object_detection._src.data.interpretation.duplicate_boxes import drop_duplicate_boxes
from object_detection._src.data.interpretation.resized_images import scale_to_images
from object_detection._src.data.sources import arrays
from object_detection._src.data.sources.description import MemoryItem, MemorySource
from object_detection._src.data.sources.source_data import SourceData, stop_at_errors
from object_detection._src.structures.skeleton import Skeleton, numbered


def read_memory(
    source: MemorySource,
    name: str,
    findings: Findings,
    options: ReadingOptions,
    *,
    with_keypoints: bool,
    earlier_names: Collection[str],
) -> SourceData:
    """Loads and checks each image of `source`. The other arguments are those of `read_files`."""
    origin = f"<{name}>"  # It stands where an annotation file's path would.
    ledger = Ledger(findings)
    folder = Folder(origin, ledger, options, is_in_memory=True)
    inspected, num_keypoints = _load_entries(
        source, origin, findings, with_keypoints=with_keypoints
    )
    annotations = AnnotationFile(list(inspected), list(source.class_names.values()))
    apply_reserved_labels(annotations, ledger)
    unify_spellings([annotations], earlier_names, options.get("similar_classes"), findings)
    decide_crowds(annotations.entries, options.get("crowds"), findings)
    pictures = open_pictures(annotations.entries, folder, inspected)
    arrays.check_coordinates(source, origin, pictures)
    scale_to_images(pictures, options.get("resized_images"), findings)
    stop_at_errors(findings)
    drop_duplicate_boxes(pictures, ledger)
    samples = check_samples([[entry] for entry in pictures], pictures, folder)
    keypoint_names = tuple(source.keypoint_names) or numbered(num_keypoints)
    return SourceData(
        name=name,
        identity=origin,
        folder=folder,
        reading=Reading(),
        samples=complete_ignore_regions(skip_or_warn_of_empty_images(samples, folder)),
        listed_classes=annotations.classes,
        label_map=None,
        unknown_classes={},
        category_ids=frozenset(),
        skeletons=[Skeleton(keypoint_names)],
    )


def _load_entries(
    source: MemorySource, origin: str, findings: Findings, *, with_keypoints: bool
) -> tuple[dict[ImageEntry, StoredImage | str], int]:
    """Loads and checks every image of an in-memory data set, and converts its labels.

    `origin` is the data set's name, for messages.

    Returns:
        A pair. The first item maps each image's annotations to the image's metadata, or to an error
        message if the image cannot be decoded. The second is the number of keypoints per object,
        including any that are never labelled.
    """
    num_keypoints = 0
    has_coco_visibilities = False
    inspected: dict[ImageEntry, StoredImage | str] = {}
    taken_names: set[str] = set()
    for index in Counter("Checking images", source.length).over(range(source.length)):
        place = f"{origin}: image {index}"
        item = _load(source, index, place)
        name = item.name or f"{index:06d}{_suffix_of(item.image)}"
        while name.casefold() in taken_names:
            name = f"{index:06d}/{name}"
        taken_names.add(name.casefold())
        entry = ImageEntry(name, origin, size=item.size, in_fractions=source.normalized)
        entry.format = source.kind
        if item.split:
            entry.splits = {names.split_in(item.split) or item.split.lower()}
        picture = inspect_picture(_uncompressed(item.image), entry.place, findings)
        if isinstance(picture, StoredImage):
            if not isinstance(item.image, bytes):
                picture = replace(picture, format="PNG")
            size = picture.frame(entry)
            entry.shapes = arrays.shapes_of(
                item, source, size, place, with_keypoints=with_keypoints
            )
            if with_keypoints and entry.shapes and item.keypoints is not None:
                num_keypoints = max(num_keypoints, len(item.keypoints[0]))
                has_coco_visibilities |= arrays.has_coco_visibilities(item.keypoints)
            entry.read_embedded = functools.partial(_encoded, source, index, picture.digest, place)
        else:
            entry.read_embedded = bytes  # It marks the image as embedded, and is never called.
        inspected[entry] = picture
    if num_keypoints and not has_coco_visibilities:  # A visibility of 1 then means visible.
        for entry in inspected:
            entry.shapes = [
                replace(shape, occluded_keypoints=frozenset()) for shape in entry.shapes
            ]
    return inspected, num_keypoints


def _load(source: MemorySource, index: int, place: str) -> MemoryItem:
    """Loads the image and labels at `index`. Any `UserError` is prefixed with `place`."""
    try:
        return source.load(index)
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def _suffix_of(image: bytes | NDArray[np.uint8]) -> str:
    """Returns the file name extension to use for an in-memory image, which has no file name."""
    if isinstance(image, bytes) and image.startswith(b"\xff\xd8"):
        return ".jpg"
    return ".png"


def _uncompressed(image: bytes | NDArray[np.uint8]) -> bytes:
    """Returns the bytes that are hashed to identify an image.

    An encoded image is returned unchanged, and an array is encoded as PPM. PNG is not used, because
    its bytes depend on the machine's zlib.
    """
    if isinstance(image, bytes):
        return image
    return encode_image(image, "PPM")


def _encoded(source: MemorySource, index: int, digest: str, place: str) -> bytes:
    """Loads an image again, and returns it encoded. An array is encoded as a lossless PNG.

    Raises:
        UserError: The image no longer has the hash `digest`, so its labels may not fit it.
    """
    image = _load(source, index, place).image
    if hashlib.sha256(_uncompressed(image)).hexdigest() != digest:
        raise UserError(
            f"{place} has changed since its labels were read. A data set must give the same image "
            "each time, so turn off the data set's random augmentation."
        )
    if isinstance(image, bytes):
        return image
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", compress_level=1)  # Higher levels are much slower.
    return file.getvalue()
