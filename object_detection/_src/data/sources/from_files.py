"""Reads the labelled images under one path, in any annotation format."""

import collections
from collections.abc import Collection

from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Ledger
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.ingest import leftovers
from object_detection._src.data.ingest.classes import classes_missing_from, label_map_in
from object_detection._src.data.ingest.discovery import Reading, match_images, parse_files
from object_detection._src.data.ingest.matching import ImageMatch, ImageMatcher
from object_detection._src.data.ingest.pictures import open_pictures
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample, check_samples
from object_detection._src.data.interpretation.backgrounds import (
    find_backgrounds,
    skip_or_warn_of_empty_images,
)
from object_detection._src.data.interpretation.class_spellings import unify_spellings
from object_detection._src.data.interpretation.crowds import complete_ignore_regions, decide_crowds
from object_detection._src.data.interpretation.duplicate_boxes import drop_duplicate_boxes
from object_detection._src.data.interpretation.merging import Merger
from object_detection._src.data.interpretation.resized_images import scale_to_images
from object_detection._src.data.interpretation.units import decide_units
from object_detection._src.data.sources.source_data import (
    SourceData,
    files_by_class,
    stop_at_errors,
)
from object_detection._src.data.splits.user_splits import mark_splits


def read_files(
    data: str,
    name: str,
    findings: Findings,
    options: ReadingOptions,
    *,
    with_keypoints: bool,
    earlier_names: Collection[str],
) -> SourceData:
    """Reads and checks the annotations and images under a path.

    Args:
        data: The path of a folder, a zip archive or one annotation file.
        name: A short name for this data, which tells it apart from other data in the same run.
        findings: Receives notes and warnings.
        options: Options that decide how ambiguous files are read.
        with_keypoints: Whether to read keypoints.
        earlier_names: An earlier run's class names, which are never merged with each other.

    Raises:
        UserError: The data has a mistake that prevents its use.
    """
    folder, matcher, reading = _find_annotations(
        data, findings, options, with_keypoints=with_keypoints
    )
    label_map = label_map_in(folder)
    if not label_map:  # A label map would define the spelling of each class.
        all_files = list(reading.files.values())
        unify_spellings(all_files, earlier_names, options.get("similar_classes"), findings)
    decide_crowds(reading.entries, options.get("crowds"), findings)
    samples, formats = _build_samples(reading, folder, matcher)
    if not (samples or findings.errors):
        findings.error(leftovers.no_annotations_error(reading, folder))
    parts = [part for sample in samples for part in sample.parts]
    format_by_path = {part.entry.source: part.entry.format for part in parts}
    used_paths = [path for path in reading.files if path in format_by_path]
    for path in used_paths:
        for warning in reading.files[path].warnings:
            findings.warn(warning, path)
    used_paths.sort(key=lambda path: formats.index(format_by_path[path]))
    used_files = [reading.files[path] for path in used_paths]
    return SourceData(
        name=name,
        identity=files.absolute(data),
        folder=folder,
        reading=reading,
        samples=samples,
        listed_classes=list(dict.fromkeys(each for file in used_files for each in file.classes)),
        label_map=label_map,
        unknown_classes=classes_missing_from(label_map, files_by_class(samples)),
        category_ids=frozenset(pair for file in used_files for pair in file.category_ids.items()),
        skeletons=[skeleton for file in used_files for skeleton in file.skeletons],
    )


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
    leftovers.report_failures(reading, folder)
    stop_at_errors(findings)
    leftovers.report_missing_images(reading, folder)
    if not (reading.matches or findings.errors or _is_all_background(folder)):
        findings.error(leftovers.no_annotations_error(reading, folder))
    stop_at_errors(findings)
    return folder, matcher, reading


def _is_all_background(folder: Folder) -> bool:
    """Returns whether a folder without annotations is to be used as background images.

    This requires --unlabelled_images to be "background". At least one image must also be inside the
    folder itself, rather than in a neighbouring folder.
    """
    has_own_images = any(path.startswith(files.join(folder.root, "")) for path in folder.images)
    return has_own_images and folder.options.get("unlabelled_images") == "background"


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
    stop_at_errors(findings)
    scale_to_images(pictures, folder.options.get("resized_images"), findings)
    stop_at_errors(findings)
    drop_duplicate_boxes(pictures, folder.ledger)
    merger = Merger(pictures, matches, folder.ledger)
    positions = {entry: index for index, entry in enumerate(matches)}

    def sort_key(entries: list[ImageEntry]) -> tuple[object, ...]:
        entry = entries[0]
        path = "" if entry.read_embedded else entry.path
        return entry.is_background, path, not entry.splits, not entry.shapes, positions[entry]

    samples = check_samples(sorted(merger.merge(), key=sort_key), pictures, folder)
    samples = complete_ignore_regions(skip_or_warn_of_empty_images(samples, folder))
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
