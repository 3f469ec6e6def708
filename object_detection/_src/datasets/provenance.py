"""Finds out which images some records hold, and which images a run was trained on."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.config import migrations, prepared
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.training_images import TrainingImages, image_key
from object_detection._src.datasets.examples import ExampleParser, image_identity
from object_detection._src.datasets.images import BadImageError, thumbnail_of
from object_detection._src.datasets.near_copies import appearance_of
from object_detection._src.datasets.records import BadRecordError, RecordIndex
from object_detection.protos.input_reader_pb2 import InputReader


def open_records(readers: Iterable[InputReader]) -> RecordIndex:
    """Opens the records that some input readers name, or raises `UserError`."""
    patterns = (path for reader in readers for path in reader.tf_record_input_reader.input_path)
    return RecordIndex([path for pattern in patterns for path in paths.expand(pattern)])


def source_digests(index: RecordIndex, numbers: Sequence[int]) -> dict[int, str]:
    """Returns the SHA-256 of the image file that each readable record was made from, by number."""
    by_name: dict[str, str] = {}
    for folder in _prepared_folders(index):
        by_name |= migrations.source_digests(folder)
    digests = {}
    for number in Counter("Listing images", len(numbers)).over(numbers):
        try:
            filename, source_digest, encoded = image_identity(index.read(number))
        except BadRecordError:
            continue  # Such a record is neither trained on nor scored.
        whole_image = filename if filename in by_name else filename.rpartition("@")[0]
        known = source_digest or by_name.get(whole_image)
        digests[number] = known or hashlib.sha256(encoded).hexdigest()
    return digests


def images_in(index: RecordIndex, numbers: Sequence[int]) -> TrainingImages:
    """Lists the images of some training records."""
    images = TrainingImages(frozenset(map(image_key, source_digests(index, numbers).values())))
    for folder in _prepared_folders(index):
        path = files.join(folder, prepared.TRAINING_IMAGES)
        if not files.exists(path):
            appearances = np.array(list(_appearances(index, numbers)), np.uint8)
            return images | TrainingImages(appearances=appearances)
        images |= TrainingImages(appearances=TrainingImages.read(path).appearances)
    return images


def unseen_records(index: RecordIndex, numbers: Sequence[int], seen: TrainingImages) -> list[int]:
    """Returns those of `numbers` whose images are not among `seen`."""
    if not seen.keys:
        return list(numbers)
    digests = source_digests(index, numbers)
    leaks = {number for number, digest in digests.items() if image_key(digest) in seen.keys}
    return [number for number in numbers if number not in leaks]


def images_trained_on(run: RunFolder | None) -> TrainingImages:
    """Returns the images that a run, and each run that it started from, was trained on.

    A run without its own list is judged by its training records, if they are at hand.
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
        images |= _images_at_hand(config.train_input_reader, run)
        start = config.train_config.fine_tune_checkpoint
        run = RunFolder.of_weights(start) if _is_at_hand(start, run) else None
    return images


def _images_at_hand(reader: InputReader, run: RunFolder) -> TrainingImages:
    if not all(_is_at_hand(path, run) for path in reader.tf_record_input_reader.input_path):
        return TrainingImages()
    try:
        index = open_records([reader])
    except UserError:
        return TrainingImages()
    return images_in(index, range(0, len(index), reader.sample_1_of_n_examples))


def _is_at_hand(path: str, run: RunFolder) -> bool:
    """Opening a run never reaches out to a bucket that only its config names."""
    return files.scheme(path) in (None, files.scheme(run.path))


def _prepared_folders(index: RecordIndex) -> list[str]:
    folders = dict.fromkeys(os.path.dirname(files.absolute(path)) for path in index.paths)
    return [folder for folder in folders if prepared.read_manifest(folder)]


def _appearances(index: RecordIndex, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    parse = ExampleParser()
    for number in Counter("Listing images", len(numbers)).over(numbers):
        try:
            example = parse(index.read(number))
            yield appearance_of(thumbnail_of(example.encoded_image), example.instances.boxes)
        except (BadRecordError, BadImageError):
            continue
