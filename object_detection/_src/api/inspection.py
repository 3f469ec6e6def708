"""Implements `inspect`, which writes an HTML report on a data set and its label problems."""

import html
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from typing_extensions import Unpack

from object_detection._src.api.datasets.dataset import Data, as_source
from object_detection._src.api.detector import Detector, StrPath, load
from object_detection._src.api.label_review import rank_unlabelled, review_labels
from object_detection._src.base import files
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Finding
from object_detection._src.base.options import picked, with_options
from object_detection._src.base.outputs import ownership
from object_detection._src.base.outputs.staging import staged
from object_detection._src.base.wording import counted, flag
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.sources.description import paths_in
from object_detection._src.inference.execution import ExecutionOptions
from object_detection._src.inspection import packs
from object_detection._src.inspection.counts import count
from object_detection._src.inspection.label_errors.suspects import ImageToLabel, Suspect
from object_detection._src.inspection.page import PAGE, PageContents, write_page
from object_detection._src.inspection.problems import check_labels, near_copy_groups
from object_detection._src.inspection.reading import InspectedData, read_for_inspection
from object_detection._src.inspection.review import (
    LABEL_ERRORS,
    TO_LABEL,
    Review,
    label_errors_table,
    near_copies_last,
    to_label_table,
)
from object_detection._src.zoo.configs import takes_words

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Inspection:
    """The results of `inspect`. A notebook shows them as a short summary.

    Each image is identified by its path within the data set.

    Attributes:
        page: The path of the HTML report, to open in a browser.
        num_images: The number of images, labelled or not.
        class_counts: The number of boxes by class name.
        findings: The problems in the data: first the errors, which prevent training, and then the
            warnings. Each has `is_error`, `message`, and `cases`, which are texts that name the
            affected files.
        left_out: The reason, by path, for each file that training would not use.
        near_copies: The groups of images that look alike.
        label_errors: The likely label errors, the likeliest first. The list is empty if `inspect`
            was given no model. An item has an `image`, a `kind` such as "wrong class", a `score` of
            0 to 1, the data's `label` and the model's `proposal`. `label` and `proposal` each have
            a `name`, a `score`, and a `box` of ymin, xmin, ymax, xmax as fractions of the image.
            `label` is None for a missing box, and `proposal` is None if the model detects nothing
            there.
        to_label: The unlabelled images, starting with those that the model is least sure of. The
            list is empty if `inspect` was given no model. An item has an `image`, an uncertainty
            `score`, and the model's detections as `proposals`.
    """

    page: str
    num_images: int
    class_counts: dict[str, int]
    findings: list[Finding]
    left_out: dict[str, str]
    near_copies: list[list[str]]
    label_errors: Sequence[Suspect]
    to_label: Sequence[ImageToLabel]

    def __repr__(self) -> str:
        return f"<Inspection of {self._summary()}. The page is {self.page}>"

    def _repr_html_(self) -> str:
        return (
            f"<p><b>Inspection</b> of {html.escape(self._summary())}.<br>"
            f"Open <code>{html.escape(files.absolute(self.page))}</code> in a browser.</p>"
        )

    def _summary(self) -> str:
        num_errors = sum(finding.is_error for finding in self.findings)
        results = [
            counted(num_errors, "error"),
            counted(len(self.findings) - num_errors, "warning"),
        ]
        if self.label_errors:
            results.append(counted(len(self.label_errors), "suspect label"))
        if self.to_label:
            results.append(f"{counted(len(self.to_label), 'image')} to label")
        return (
            f"{counted(self.num_images, 'image')} with "
            f"{counted(sum(self.class_counts.values()), 'box')} in "
            f"{counted(len(self.class_counts), 'class')}: {', '.join(results)}"
        )


class InspectOptions(ReadingOptions, ExecutionOptions, total=False):
    """The options of `inspect`: how to read the labels, and how to run the model."""


@with_options(InspectOptions)
def inspect(
    data: Data,
    out: StrPath,
    *,
    model: StrPath | Detector | None = None,
    train_split: str | None = None,
    eval_split: str | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    **options: Unpack[InspectOptions],
) -> Inspection:
    """Writes an HTML report that shows a data set's images, labels and possible problems.

    The report opens in a browser, without a server. It is also written if the data has errors that
    prevent training, and then shows those errors.

    Args:
        data: Labelled images in any form that `fit` takes, or a folder of unlabelled images.
        out: The folder for the report, `index.html`, and its preview images.
        model: A `Detector`, or anything that `load` takes. With a model, the report also ranks the
            likely label errors and the images to label next. These rankings are saved as
            `label_errors.csv` and `to_label.csv` too.
        train_split: The split that training would train on, as in `fit`. All splits are shown.
        eval_split: The split that training would evaluate on, as in `fit`.
        overwrite: Whether to replace any conflicting file in `out`. By default only the unchanged
            files of an earlier inspection are replaced.
        verbose: Whether to print progress and results. If False, only warnings are printed.
        **options: How to read the labels, as in `fit`, and how to run the model, as in `load`.

    Example:
        found = object_detection.inspect("photos", "inspected", model="runs/first")
        print(found.page, found.label_errors[:10])
    """
    reading = picked(ReadingOptions, options)
    execution = picked(ExecutionOptions, options)
    _refuse_unused_options(execution, model)
    source = as_source(data)
    out = os.fspath(out)
    expected = [PAGE]
    if model is not None:
        expected += [LABEL_ERRORS, TO_LABEL]
    with console(verbose=verbose):
        with staged(out, expected=expected, inputs=paths_in(source), overwrite=overwrite) as draft:
            detector_for = None
            if model is not None:
                detector_for = _loader(model, reading, execution)
            inspected = read_for_inspection(
                source, reading, train_split=train_split, eval_split=eval_split
            )
            review = None
            if detector_for:
                review = _review(detector_for(inspected), inspected, reading)
                _write_tables(review, inspected, draft)
            copies = near_copy_groups(inspected)
            contents = PageContents(
                title=" + ".join(each.name for each in inspected.labelled.sources),
                data=inspected,
                counts=count(inspected),
                copies=copies,
                links=check_labels(inspected, copies),
                review=review,
            )
            write_page(contents, draft=draft, out=out)
            tables = sorted({LABEL_ERRORS, TO_LABEL} & set(files.names_in(draft)))
            current_packs = files.names_in(os.path.join(draft, packs.FOLDER))
        _remove_stale_files(out, tables, current_packs)
        result = _result(contents, files.join(out, PAGE))
        if verbose:  # The findings are the result, so they are not warnings of this call.
            _log(result, inspected, [files.join(out, name) for name in tables])
    return result


def _refuse_unused_options(execution: ExecutionOptions, model: StrPath | Detector | None) -> None:
    """Raises `UserError` if an option such as `device` is set, but `inspect` loads no model."""
    for name in execution:
        if model is None:
            raise UserError(
                f"{flag(name)} applies only to a model. Remove it, or add {flag('model')}."
            )
        if isinstance(model, Detector):
            raise UserError(
                f"{flag(name)} cannot change a `Detector` that is already loaded. Pass the option "
                "to `load` instead."
            )


def _loader(
    model: StrPath | Detector, reading: ReadingOptions, execution: ExecutionOptions
) -> Callable[[InspectedData], Detector]:
    """Returns a function that supplies the `Detector` for finding a data set's label errors.

    The returned function takes the data set, because an open-vocabulary model can be loaded only
    once the data's class names are known, as its text prompts. Any other model is loaded
    immediately, so that a wrong model path fails before the data is read.
    """
    if isinstance(model, Detector):
        return lambda _: model
    if not takes_words(os.fspath(model)):
        detector = load(model, **execution)
        return lambda _: detector

    def load_with_words(data: InspectedData) -> Detector:
        words = list(data.names.values()) or reading.get("classes")
        if not words:
            raise UserError(
                f"The model {model} needs class names as text prompts, but the data has no "
                f"classes. Give the names with {flag('classes')}."
            )
        return load(model, classes=words, **execution)

    return load_with_words


def _review(detector: Detector, data: InspectedData, reading: ReadingOptions) -> Review:
    suspects = []
    if data.labelled.samples:
        suspects = review_labels(detector, data.labelled, reading)
    unlabelled = {image.path: image.read for image in data.images if image.sample is None}
    to_label = []
    if unlabelled:
        to_label = near_copies_last(rank_unlabelled(detector, unlabelled), unlabelled)
    return Review(suspects, to_label)


def _write_tables(review: Review, data: InspectedData, draft: str) -> None:
    if data.labelled.samples:
        table = label_errors_table(review.suspects, data)
        files.write(os.path.join(draft, LABEL_ERRORS), table)
    if review.to_label:
        files.write(os.path.join(draft, TO_LABEL), to_label_table(review.to_label, data))


def _remove_stale_files(out: str, new_tables: Sequence[str], new_packs: Sequence[str]) -> None:
    """Removes the tables and previews that an earlier inspection wrote, and this one did not.

    A file that the user has edited is kept. `new_tables` and `new_packs` are the names of the CSV
    files and the image preview files that were just written.
    """
    table_names = {LABEL_ERRORS, TO_LABEL}.intersection(files.names_in(out)) - set(new_tables)
    old_tables = {files.join(out, name) for name in table_names}
    folder = files.join(out, packs.FOLDER)
    old_packs = {files.join(folder, name) for name in set(files.names_in(folder)) - set(new_packs)}
    if not (old_tables or old_packs):
        return
    unedited = ownership.written_by_us(out)
    for path in (old_tables | old_packs) & unedited:
        files.remove(path)
    for path in sorted(old_tables - unedited):
        logger.warning(
            "%s is not from this inspection, and was kept because it has been edited. Delete the "
            "file if it is outdated.",
            path,
        )


def _result(contents: PageContents, page: str) -> Inspection:
    data = contents.data
    review = contents.review or Review()
    classes = contents.counts.classes
    return Inspection(
        page=page,
        num_images=len(data.images),
        class_counts={name: classes[class_id].num_boxes for class_id, name in data.names.items()},
        findings=data.findings.listed(),
        left_out={
            data.shortened(item.path).replace(os.sep, "/"): item.reason
            for item in data.labelled.ledger.items
            if not (item.used or item.image or item.kind == "objects")
        },
        near_copies=[[data.images[index].path for index in group] for group in contents.copies],
        label_errors=review.suspects,
        to_label=review.to_label,
    )


def _log(result: Inspection, data: InspectedData, tables: Sequence[str]) -> None:
    for note in data.findings.notes:
        logger.info("%s", note)
    for warning in data.findings.warnings:
        logger.warning("%s", data.shortened(warning))
    for error in data.findings.errors:
        logger.warning("Training refuses this data. %s", data.shortened(error))
    logger.info("Inspected %s", result._summary())
    for path in tables:
        logger.info("Wrote %s", path)
    logger.info("Open %s in a browser", result.page)
