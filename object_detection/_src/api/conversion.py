"""Converts labelled images from any format that can be read to COCO, YOLO or PASCAL VOC."""

import collections
import logging
import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace

from typing_extensions import Unpack

from object_detection._src.api.datasets.dataset import Data, as_source
from object_detection._src.base import files, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked, with_options
from object_detection._src.base.outputs import staging
from object_detection._src.base.outputs.destination import real_path
from object_detection._src.base.outputs.ownership import path_of
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted, flag, renaming_flag
from object_detection._src.config.model_block import TASKS
from object_detection._src.data.folders import names
from object_detection._src.data.formats.annotations import MODEL_LABELLED
from object_detection._src.data.formats.registry import writer_for
from object_detection._src.data.formats.writing.label_set import (
    Category,
    ImageLabels,
    Label,
    LabelSet,
    LabelWriter,
)
from object_detection._src.data.formats.writing.output import (
    UniqueStems,
    portable_image,
    refuse_nonempty_folder,
    write_files,
)
from object_detection._src.data.images.codec import BadImageError
from object_detection._src.data.ingest.labelled_data import LabelledData, read_labelled_data
from object_detection._src.data.ingest.pictures import read_image_bytes
from object_detection._src.data.ingest.reading_options import LabelOptions, ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.records.record_images import upright_shapes
from object_detection._src.data.sources.description import paths_in
from object_detection._src.data.splits.written_splits import SplitsBySample, splits_to_write

logger = logging.getLogger(__name__)

_FOLDER_ORDER = ("train", "test", "val")  # An image in several splits is stored in the first.


@with_options(LabelOptions)
def convert(
    data: Data,
    format: str,
    out: str | os.PathLike[str],
    *,
    task: str | None = None,
    input_format: str | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    **reading: Unpack[LabelOptions],
) -> str:
    """Writes labelled images as a new data set in COCO, YOLO or PASCAL VOC format.

    The images are copied, with their boxes, masks, keypoints and splits. A warning names any labels
    that the format cannot store. TensorFlow is not needed.

    Example:
        object_detection.convert("photos", "yolo", "photos_yolo", rename_classes={"Box": "box"})

    Args:
        data: A folder of labelled images, a zip file of one, a `data.yaml`, an annotation file or
            a `Dataset`. Or a list of these.
        format: The format to write: "coco", "yolo" or "voc".
        out: The output folder, which must be new or empty.
        task: What to write besides boxes: nothing ("boxes"), "masks" or "keypoints". By default,
            all labels that the format can store are written.
        input_format: The annotation format to read, such as "coco". By default it is detected.
        overwrite: Whether to write into a folder that is not empty, and replace its files.
        verbose: Whether to print progress and a summary. Warnings are always printed.
        **reading: The options for reading labelled images.

    Returns:
        The path of the output folder, which `fit` takes.

    Raises:
        UserError: The data has a mistake that prevents its use, or `out` cannot be used.
    """
    writer = writer_for(format)
    if task not in (None, *TASKS):
        raise UserError(
            f"{flag('task')} is {task!r}.{did_you_mean(str(task), TASKS)} It must be one of: "
            f"{', '.join(TASKS)}."
        )
    source = as_source(data)
    out = os.fspath(out)
    _check_destination(out, paths_in(source), overwrite=overwrite)
    findings = Findings()
    with console(verbose=verbose):
        with renaming_flag("format", "input_format"):
            options = picked(ReadingOptions, {**reading, "format": input_format})
            with_keypoints = task in (None, "keypoints")
            labelled = read_labelled_data(
                source, findings, options, with_keypoints=with_keypoints, earlier_classes=None
            )
            _account_for_files(labelled, findings)
        _check_task(task, labelled)
        findings.report()
        _write(labelled, writer, out, with_masks=task in (None, "masks"), overwrite=overwrite)
    return out


def _check_destination(out: str, data_paths: Sequence[str], *, overwrite: bool) -> None:
    """Raises `UserError` if the output folder overlaps the input data, or is not empty.

    With `overwrite`, the output folder `out` may already hold files.
    """
    paths.refuse_unusable(out)
    for data_path in data_paths:
        paths.refuse_unusable(data_path)
        if _is_within(out, data_path):
            raise UserError(
                f"The output folder {out} is inside the data set {data_path}, so the converted "
                f"copy would become part of that data set. Choose an {flag('out')} outside the "
                "data set."
            )
        _refuse_if_holding(out, data_path)
    if not overwrite:
        refuse_nonempty_folder(out)


def _refuse_if_holding(out: str, data_path: str) -> None:
    if _is_within(data_path, out):
        raise UserError(
            f"The output folder {out} contains the input data {data_path}. Choose another "
            f"{flag('out')}."
        )


def _input_files(samples: Sequence[CheckedSample], out: str) -> set[str]:
    """Returns the paths of all images and annotation files that the conversion reads.

    Raises `UserError` if any of these files is inside `out`. That can happen because an annotation
    file may refer to images outside the data's own folder.
    """
    entries = [part.entry for sample in samples for part in sample.parts]
    inputs = {path for entry in entries for path in (entry.source, entry.path) if path}
    for folder in set(map(os.path.dirname, inputs)) - {""}:  # Data in memory has no folder.
        _refuse_if_holding(out, folder)
    return inputs


def _is_within(path: str, folder: str) -> bool:
    """Returns whether `path` is `folder` or lies under it, once links are resolved."""
    return files.join(real_path(path), "").startswith(files.join(real_path(folder), ""))


def _check_task(task: str | None, labelled: LabelledData) -> None:
    """Raises `UserError` if the user asked for masks or keypoints, and the data has none."""
    has_masks = any(shape.outline for sample in labelled.samples for shape in sample.objects)
    if (task == "masks" and not has_masks) or (task == "keypoints" and not labelled.skeleton):
        raise UserError(f"The data has no {task}. Remove {flag('task', task)}.")


def _account_for_files(labelled: LabelledData, findings: Findings) -> None:
    """Adds notes to `findings` with the numbers of images, objects and other files in the data.

    Each note says how many were found, how many are converted, and why the rest are left out.
    """
    for sample in labelled.samples:
        sample.use("converted")
    labelled.record_unused_files()
    for line in labelled.ledger.totals():
        findings.note(line)


def _write(
    labelled: LabelledData, writer: LabelWriter, out: str, *, with_masks: bool, overwrite: bool
) -> None:
    """Writes the images and their labels into `out`. After a failure, `out` is unchanged."""
    samples = labelled.samples
    findings = Findings()
    splits = splits_to_write(samples, findings, needs_train_and_val=writer.trains_by_split)
    stems = _choose_stems(splits, in_split_folders=writer.trains_by_split)
    inputs = _input_files(samples, out)
    # No ownership marker: the files are the user's data from now on, and not our output.
    with staging.staged(out, inputs=inputs, marked=False, overwrite=overwrite) as draft:
        images = []
        for sample in Counter("Copying images", len(samples)).over(samples):
            path = _copy_image(sample, path_of(draft, writer.image_folder), stems[sample], findings)
            labels = _labels(sample, labelled.ids, with_masks=with_masks)
            size = sample.picture.size
            classes = sample.labelled_classes
            if classes and classes.issuperset(labelled.names.values()):
                classes = None
            images.append(ImageLabels(path, size, labels, splits[sample], classes))
        origin = "Converted by object-detection"
        if any(shape.score for sample in samples for shape in sample.shapes):
            origin = f"{MODEL_LABELLED}, where a label has a score. {origin}"
        label_set = LabelSet(images, _categories(labelled), origin, labelled.skeleton)
        write_files(draft, writer.files(label_set, findings))
        _warn_of_older_files(out, draft, findings)
    findings.report()
    sizes = [f"{split} {len(members):,}" for split, members in sorted(label_set.by_split.items())]
    logger.info(
        "Wrote %s (%s) with %s to %s",
        counted(len(images), "image"),
        ", ".join(sizes) or "no splits",
        counted(sum(len(sample.objects) for sample in samples), "object"),
        out,
    )


def _choose_stems(splits: SplitsBySample, *, in_split_folders: bool) -> dict[CheckedSample, str]:
    """Chooses a unique output path for each image, relative to the image folder, without extension.

    An image keeps its file name if no other image in the same output folder has that name, ignoring
    extensions. Images that share a name get their original folders' names as a prefix.
    """
    by_folder = collections.defaultdict(list)
    for sample, own in splits.items():
        folder = ""
        if in_split_folders:
            standard = [split for split in _FOLDER_ORDER if split in own]
            folder = [*standard, *sorted(own), "no_split"][0]
        by_folder[folder].append(sample)
    chosen = {}
    for folder, samples in by_folder.items():
        stems = UniqueStems()
        uses = collections.Counter(names.image_stem(sample.name) for sample in samples)
        shared = {sample for sample in samples if uses[names.image_stem(sample.name)] > 1}
        # Images that can keep their names choose first.
        for sample in sorted(samples, key=shared.__contains__):
            wanted = sample.name
            if sample in shared:
                wanted = "_".join([*names.address(sample.path), sample.name])
            chosen[sample] = posixpath.join(folder, stems.take(_without_image_ending(wanted)))
    return chosen


def _without_image_ending(name: str) -> str:
    if names.is_image(name):
        return posixpath.splitext(name)[0]
    return name


def _copy_image(sample: CheckedSample, image_folder: str, stem: str, findings: Findings) -> str:
    """Copies an image into `image_folder`, and returns the copy's path relative to that folder.

    `stem` is that path without its extension. If the image is re-encoded or renamed, a warning is
    added to `findings`.
    """
    try:
        original = read_image_bytes(sample.entry, sample.folder)
        encoded, ending = portable_image(original, sample.name)
    except BadImageError as error:
        raise UserError(
            f"The image {sample.path} can no longer be read: {error.detail}. Restore the file, "
            "and convert again."
        ) from None
    path = stem + ending
    write_files(image_folder, [(path, encoded)])
    if encoded != original and sample.entry.path:
        findings.warn(
            "Some images are re-encoded as upright 8-bit JPEG or PNG without transparency, so "
            "that other programs read the same pixels as training does.",
            sample.path,
        )
    if posixpath.basename(stem) != _without_image_ending(sample.name):
        findings.warn(
            "Some images are renamed, because their file names are duplicates or are not valid "
            "on every operating system.",
            f"{sample.path} becomes {path}",
        )
    return path


def _labels(sample: CheckedSample, ids: Mapping[str, int], *, with_masks: bool) -> list[Label]:
    """Returns an image's labels, including crowd regions, in pixels after EXIF rotation.

    `ids` maps each class name to the id to write.
    """
    if not with_masks:
        parts = [
            replace(part, shapes=[replace(shape, outline=None) for shape in part.shapes])
            for part in sample.parts
        ]
        sample = replace(sample, parts=parts)
    return [Label(ids[shape.name], shape) for shape in upright_shapes(sample)]


def _categories(labelled: LabelledData) -> list[Category]:
    """Returns the classes to write, each with a COCO `category_id`.

    If the input data gives every class a `category_id`, those ids are kept. Otherwise each class's
    label-map id is used.
    """
    coco_ids = labelled.category_ids
    if coco_ids.keys() != labelled.names.keys():
        coco_ids = {class_id: class_id for class_id in labelled.names}
    return [
        Category(class_id, coco_ids[class_id], name)
        for class_id, name in sorted(labelled.names.items())
    ]


def _warn_of_older_files(out: str, draft: str, findings: Findings) -> None:
    """Warns of each existing file in the output folder `out` that the conversion will not replace.

    `draft` is the temporary folder that holds the newly converted files.
    """
    if not files.is_folder(out):
        return
    for path in files.walk(out):
        if not os.path.exists(path_of(draft, path.removeprefix(files.join(out, "")))):
            findings.warn(
                "Older files remain in the output folder, and may be read with the new data set. "
                "Remove them if they are outdated.",
                path,
            )
