"""Reads all labelled images of a data set, and their classes, before any split is chosen."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Ledger
from object_detection._src.data.formats.annotations import AnnotationFile, ImageEntry
from object_detection._src.data.ingest import leftovers
from object_detection._src.data.ingest.classes import (
    keep_earlier_ids,
    label_map_in,
    number_classes,
    own_category_ids,
)
from object_detection._src.data.ingest.discovery import Reading, match_images, parse_files
from object_detection._src.data.ingest.matching import ImageMatch, ImageMatcher
from object_detection._src.data.ingest.pictures import open_pictures
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample, check_samples
from object_detection._src.data.ingest.similar_names import comparison_key
from object_detection._src.data.interpretation.backgrounds import (
    find_backgrounds,
    settle_empty_images,
)
from object_detection._src.data.interpretation.class_spellings import unify_spellings
from object_detection._src.data.interpretation.crowds import complete_ignore_regions, decide_crowds
from object_detection._src.data.interpretation.doubled_boxes import drop_doubled_boxes
from object_detection._src.data.interpretation.merging import Merger
from object_detection._src.data.interpretation.resized_images import scale_to_images
from object_detection._src.data.interpretation.units import decide_units
from object_detection._src.data.splits.user_splits import mark_splits
from object_detection._src.structures.skeleton import Skeleton


@dataclass(frozen=True)
class LabelledData:
    """The usable images and the classes of a data set, before it is split.

    `folder.ledger`, the log of used and skipped data, does not yet say which images are for
    training and which are for evaluation.
    """

    samples: Sequence[CheckedSample]
    names: dict[int, str]  # Class names by id.
    ids: dict[str, int]  # Class ids, by each spelling of a name in the annotations.
    folder: Folder
    skeleton: Skeleton | None  # None unless keypoints were requested and found.
    category_ids: dict[int, int]  # The user's COCO category ids, by class id.
    reading: Reading

    @property
    def ledger(self) -> Ledger:
        return self.folder.ledger

    def settle_unused_files(self) -> None:
        """Records in the ledger why each remaining image and file is not used."""
        leftovers.settle_rest(self.reading, [sample.entry for sample in self.samples], self.folder)


def read_labelled_data(
    data: str,
    findings: Findings,
    options: ReadingOptions,
    *,
    with_keypoints: bool,
    earlier_classes: LabelMap | None,
) -> LabelledData:
    """Reads and checks the annotations and images under `data`, and assigns class ids.

    Args:
        data: The path of a folder, a zip archive or one annotation file.
        findings: Receives notes and warnings.
        options: Options that decide how ambiguous files are read.
        with_keypoints: Whether to read keypoints.
        earlier_classes: An earlier run's label map, whose classes keep their ids.

    Raises:
        UserError: The data has a mistake that prevents its use.
    """
    folder, matcher, reading = _find_annotations(
        data, findings, options, with_keypoints=with_keypoints
    )
    label_map = label_map_in(folder)
    if not label_map:  # A label map would define the spelling of each class.
        earlier = earlier_classes.ids_by_text() if earlier_classes else {}
        unify_spellings(
            list(reading.files.values()), earlier, options.get("similar_classes"), findings
        )
    decide_crowds(reading.entries, options.get("crowds"), findings)
    samples, formats = _build_samples(reading, folder, matcher)
    if not (samples or findings.errors):
        findings.error(leftovers.nothing_found(reading, folder))
    parts = [part for sample in samples for part in sample.parts]
    format_by_path = {part.entry.source: part.entry.format for part in parts}
    files = {path: content for path, content in reading.files.items() if path in format_by_path}
    for path, content in files.items():
        for warning in content.warnings:
            findings.warn(warning, path)
    in_order = sorted(files, key=lambda path: formats.index(format_by_path[path]))
    listed = list(dict.fromkeys(name for path in in_order for name in files[path].classes))
    used = {shape.name: part.entry.source for part in parts for shape in part.shapes}
    names, ids = number_classes(used, listed, label_map, findings)
    _stop_at_errors(findings)
    if earlier_classes:
        names, ids = keep_earlier_ids(
            names, ids, earlier_classes, findings, similar_classes=options.get("similar_classes")
        )
        _stop_at_errors(findings)
    return LabelledData(
        samples=samples,
        names=names,
        ids={spelling: ids[spelling] for spelling in used},
        folder=folder,
        skeleton=_joined_skeleton([files[path] for path in in_order], samples),
        category_ids=own_category_ids(files.values(), ids),
        reading=reading,
    )


def _joined_skeleton(
    files: Sequence[AnnotationFile], samples: Sequence[CheckedSample]
) -> Skeleton | None:
    """Merges the files' keypoint skeletons, or returns None if no object has keypoints.

    Raises:
        UserError: There are too many keypoint names, or two names are nearly the same.
    """
    used = {
        point.name for sample in samples for shape in sample.shapes for point in shape.keypoints
    }
    skeleton = Skeleton.joined([each for file in files for each in file.skeletons], used)
    if len(skeleton.names) > limits.KEYPOINTS:
        raise UserError(
            f"The data has {len(skeleton.names):,} different keypoint names, but the limit is "
            f"{limits.KEYPOINTS:,}. Use the same keypoint names for every object."
        )
    names_by_key: dict[str, str] = {}
    for name in skeleton.names:
        similar = names_by_key.setdefault(comparison_key(name), name)
        if similar != name:
            raise UserError(
                f"The keypoints {similar!a} and {name!a} differ only in case, spacing or "
                "look-alike letters. Use one spelling if they are the same keypoint. Otherwise, "
                "rename one of them."
            )
    if not used:
        return None
    return skeleton


def _find_annotations(
    data: str, findings: Findings, options: ReadingOptions, *, with_keypoints: bool
) -> tuple[Folder, ImageMatcher, Reading]:
    """Lists the data set's files, parses the annotations, and matches them to images.

    Zip archives inside the folder, and TFRecords that the `prepare` command wrote there, often
    duplicate the other files. They are therefore read only if no labelled image is found without
    them.
    """
    for exhaustive in (False, True):
        folder = Folder(
            data, Ledger(Findings()), options, exhaustive=exhaustive, reads_keypoints=with_keypoints
        )
        reading = parse_files(folder)
        matcher = ImageMatcher(folder)
        match_images(reading, folder, matcher)
        if reading.matches or not folder.has_more:
            break
    findings.absorb(folder.ledger.findings)
    folder.ledger.findings = findings
    leftovers.judge_failures(reading, folder)
    _stop_at_errors(findings)
    leftovers.settle_missing(reading, folder)
    if not (reading.matches or findings.errors):
        findings.error(leftovers.nothing_found(reading, folder))
    _stop_at_errors(findings)
    return folder, matcher, reading


def _build_samples(
    reading: Reading, folder: Folder, matcher: ImageMatcher
) -> tuple[list[CheckedSample], list[str]]:
    """Opens the images, merges each image's annotations, and checks the boxes.

    Returns:
        The usable images, and the names of the annotation formats, with the main format first.
    """
    findings = folder.ledger.findings
    backgrounds = find_backgrounds(reading, folder)
    matches = reading.matches | dict.fromkeys(backgrounds, ImageMatch([]))
    mark_splits(list(matches), folder, matcher)
    pictures = open_pictures(matches, folder)
    decide_units(pictures, findings)
    _stop_at_errors(findings)
    scale_to_images(pictures, folder.options.get("resized_images"), findings)
    _stop_at_errors(findings)
    drop_doubled_boxes(pictures, folder.ledger)
    merger = Merger(pictures, matches, folder.ledger)
    positions = {entry: index for index, entry in enumerate(matches)}

    def sort_key(entries: list[ImageEntry]) -> tuple[object, ...]:
        entry = entries[0]
        path = "" if entry.read_embedded else entry.path
        return entry.is_background, path, not entry.splits, not entry.shapes, positions[entry]

    samples = check_samples(sorted(merger.merge(), key=sort_key), pictures, folder)
    samples = complete_ignore_regions(settle_empty_images(samples, folder))
    counts = collections.Counter(
        name
        for sample in samples
        for name in {part.entry.format for part in sample.parts if not part.entry.is_background}
    )
    formats = [
        f"{name}, for {counted(counts[name], 'image')}" for name in merger.formats if counts[name]
    ]
    findings.note(f"Annotations: {'; '.join(formats) or 'none'}")
    return samples, merger.formats


def _stop_at_errors(findings: Findings) -> None:
    """Raises `UserError` if `findings` has collected any errors.

    The collected warnings are logged first, because they may explain the errors.
    """
    if findings.errors:
        findings.report()
