"""Identifies the original images behind TFRecords, and the images that a run was trained on."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from object_detection._src.artifacts import migrations, prepared
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.training_images import TrainingImages, image_key, name_digest
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.data.images.codec import BadImageError, thumbnail_of
from object_detection._src.data.records.examples import ExampleParser, image_identity
from object_detection._src.data.records.record_files import BadRecordError, RecordIndex
from object_detection._src.data.splits.near_copies import appearance_of
from object_detection.protos.input_reader_pb2 import InputReader

_TILE_NAME = re.compile(r"(?P<image>.+)@\d+,\d+")  # The numbers are its left and top edges.


def open_records(readers: Iterable[InputReader]) -> RecordIndex:
    """Opens the TFRecord files listed in input reader configs, or raises `UserError`."""
    patterns = (path for reader in readers for path in reader.tf_record_input_reader.input_path)
    return RecordIndex([path for pattern in patterns for path in paths.expand(pattern)])


def source_digests(index: RecordIndex, numbers: Sequence[int]) -> dict[int, str]:
    """Returns the SHA-256 of each readable record's original image file, by record number.

    The original is the user's file, before any rotation or tiling. If its hash was not saved, a
    substitute is hashed:

    - For a tile that was cut from a larger image, the name of the larger image.
    - For any other record, the image bytes in the record.
    """
    by_name: dict[str, str] = {}
    for folder in _prepared_folders(index):
        by_name |= migrations.source_digests(folder)
    digests = {}
    for number in Counter("Listing images", len(numbers)).over(numbers):
        try:
            filename, source_digest, encoded = image_identity(index.read(number))
        except BadRecordError:
            continue  # Such a record is neither trained on nor scored.
        known = source_digest or by_name.get(filename)
        tile = _TILE_NAME.fullmatch(filename)
        if tile and not known:
            known = by_name.get(tile["image"]) or name_digest(tile["image"])
        digests[number] = known or hashlib.sha256(encoded).hexdigest()
    return digests


def images_in(index: RecordIndex, numbers: Sequence[int]) -> TrainingImages:
    """Returns the hashes that identify the images in the training records `numbers` of `index`.

    If the `prepare` command wrote the records, the result also has thumbnails, with which
    near-duplicates of the images can be recognized.
    """
    images = TrainingImages(frozenset(map(image_key, source_digests(index, numbers).values())))
    for folder in _prepared_folders(index):
        path = files.join(folder, prepared.TRAINING_IMAGES)
        if not files.exists(path):
            appearances = np.array(list(_appearances(index, numbers)), np.uint8)
            return images | TrainingImages(appearances=appearances)
        images |= TrainingImages(appearances=TrainingImages.read(path).appearances)
    return images


def unseen_records(index: RecordIndex, numbers: Sequence[int], seen: TrainingImages) -> list[int]:
    """Returns the record numbers, out of `numbers`, whose images are not among `seen`."""
    if not seen.keys:
        return list(numbers)
    digests = source_digests(index, numbers)
    leaks = {number for number, digest in digests.items() if image_key(digest) in seen.keys}
    return [number for number in numbers if number not in leaks]


def images_trained_on(run: RunFolder | None) -> TrainingImages:
    """Returns the training images of a run and of all the runs that it was fine-tuned from.

    If a run saved no list of its images, the images are identified from its training TFRecords,
    provided that those can be opened.
    """
    images = TrainingImages()
    visited = set()
    while run is not None and run not in visited:
        visited.add(run)
        if files.exists(run.trained_on):
            return images | TrainingImages.read(run.trained_on)
        if not run.has_recorded_config:
            break
        config = read_pipeline(run.config, Findings()).config
        images |= _accessible_images(config.train_input_reader, run)
        checkpoint = config.train_config.fine_tune_checkpoint
        if not _is_accessible(checkpoint, run):
            break
        run = RunFolder.of_weights(checkpoint)
    return images


def _accessible_images(reader: InputReader, run: RunFolder) -> TrainingImages:
    """Returns the hashes of the images in an input reader's TFRecord files.

    The result is empty if the files cannot be opened. It is also empty if a file is remote, and its
    URL scheme, such as gs://, differs from that of the folder `run`.
    """
    if not all(_is_accessible(path, run) for path in reader.tf_record_input_reader.input_path):
        return TrainingImages()
    try:
        index = open_records([reader])
    except UserError:
        return TrainingImages()
    return images_in(index, range(0, len(index), reader.sample_1_of_n_examples))


def _is_accessible(path: str, run: RunFolder) -> bool:
    """Returns whether a path is local, or has the same URL scheme as the run's folder.

    This check ensures that loading a local training run never contacts a cloud bucket just because
    the run's config mentions one.
    """
    return files.scheme(path) in (None, files.scheme(run.path))


def _prepared_folders(index: RecordIndex) -> list[str]:
    """Returns those folders of the TFRecord files in `index` that the `prepare` command wrote."""
    folders = dict.fromkeys(os.path.dirname(files.absolute(path)) for path in index.paths)
    return [folder for folder in folders if prepared.read_manifest(folder)]


def _appearances(index: RecordIndex, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    """Yields a descriptor for finding duplicate images, for each readable record in `numbers`.

    A descriptor is an array [16, 16, 4]: an RGB thumbnail, and a mask of the image's boxes.
    """
    parse = ExampleParser()
    for number in Counter("Listing images", len(numbers)).over(numbers):
        try:
            example = parse(index.read(number))
            yield appearance_of(thumbnail_of(example.encoded_image), example.instances.boxes)
        except (BadRecordError, BadImageError):
            continue
