"""`predict --labels`: unlabelled images in, a model-labelled data set out."""

import io
import itertools
import logging
import os
from collections.abc import Iterator, Sequence

from PIL import Image

from object_detection._src.api.detector import MinScore, card_of, least_score, load
from object_detection._src.base import drafts, files, ownership, staging
from object_detection._src.base.errors import PartlyDone, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.ownership import path_of
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted
from object_detection._src.cli.predict_inputs import InputFile, check_score, required_sources
from object_detection._src.config.card import ModelCard
from object_detection._src.config.model_block import block_of
from object_detection._src.datasets.dataset import read_data
from object_detection._src.datasets.images import inspect_image
from object_detection._src.datasets.label_writers import (
    WRITERS,
    Category,
    Files,
    ImageLabels,
    Label,
    LabelSet,
    LabelWriter,
)
from object_detection._src.datasets.names import NOT_REVIEWED
from object_detection._src.datasets.reading_options import ReadingOptions
from object_detection._src.inference import video
from object_detection._src.inference.default_thresholds import thresholds_of
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.pseudo_labels import choose_labels

logger = logging.getLogger(__name__)

_ENDINGS = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}  # What every tool opens.
_UNSURE = "unsure"  # The subfolder for the images that are set aside.
_REVIEW_NOTE = """\
The model was unsure of an object in each of these images, so they are not trained on.
Their labels include those guesses. Correct them in a labelling tool, and then delete this file.
`object-detection train` then reads this folder with the one above it.
"""


def label(
    model: str,
    inputs: Sequence[str],
    out: str,
    kind: str,
    *,
    min_score: MinScore | None,
    classes: str | None,
    tile: int | None = None,
    overwrite: bool = False,
) -> None:
    """Writes copies of the images and their labels, in the format that `kind` names."""
    check_score(min_score)
    sources = required_sources(inputs, out)
    if not overwrite:
        _refuse_used_folder(out)
    writer = WRITERS[kind]
    input_paths = [model, *(source.path for source in sources)]
    findings = Findings()
    stop = None
    # Unmarked, because the files are the user's data from now on, and not our output.
    with staging.staged(out, inputs=input_paths, marked=False, overwrite=overwrite) as draft:
        labeller = _Labeller(model, classes, tile, min_score, writer, draft)
        try:
            for source, stem in Counter("Labelling", len(sources)).over(_with_stems(sources)):
                labeller.add(source.path, stem, findings)
        except KeyboardInterrupt:
            if not labeller.images:
                raise
            stop = PartlyDone(f"Stopped after {len(labeller.images):,} of {len(sources):,} files.")
        findings.report()
        labeller.finish()
        superseded = labeller.other_places()
    if overwrite:
        _remove([path_of(out, name) for name in superseded], but=input_paths)
    labeller.summarize(out)
    if stop:
        raise stop


class _Labeller:
    """Fills a draft folder with two data sets: the sure images, and the unsure ones below them."""

    def __init__(
        self,
        model: str,
        classes: str | None,
        tile: int | None,
        min_score: MinScore | None,
        writer: LabelWriter,
        draft: str,
    ) -> None:
        self._detector = load(model, classes=classes, tile=tile)
        self._card = card_of(self._detector)
        self._thresholds = thresholds_of(self._card)
        self._min_score = self._thresholds.min_label_score
        if min_score is not None:
            self._min_score = least_score(self._detector, min_score)
        self._model_name = _one_line(os.path.basename(os.path.abspath(model)))
        self._writer = writer
        self._draft = draft
        self._sure: list[ImageLabels] = []
        self._unsure: list[ImageLabels] = []

    @property
    def images(self) -> list[ImageLabels]:
        return self._sure + self._unsure

    def add(self, path: str, stem: str, findings: Findings) -> None:
        """Labels an image, and copies it into the draft under a name that starts with `stem`."""
        if video.is_video(path):
            findings.warn("Videos are not labelled. Save frames as images.", path)
            return
        lowest_score = min(self._min_score, self._thresholds.min_unsure_score)
        try:
            found = self._detector.predict(path, lowest_score)
        except UserError as error:
            findings.warn("Images that cannot be read are left out.", str(error))
            return
        has_details = found.cropped_masks is not None or found.keypoints is not None
        if has_details and not self._writer.has_details:
            findings.warn("This format holds boxes alone. For masks or keypoints: --labels coco")
        rows = choose_labels(found, self._min_score, self._thresholds)
        home = path_of(self._draft, _UNSURE) if rows.unsure else self._draft
        name = _copy_upright(path, found, path_of(home, self._writer.image_folder), stem)
        height, width = found.image.shape[:2]
        image = ImageLabels(name, height, width, _labels(found[rows.sure + rows.unsure]))
        (self._unsure if rows.unsure else self._sure).append(image)

    def finish(self) -> None:
        """Writes the labels of the images that were added."""
        if not any(image.labels for image in self.images):
            raise UserError(
                f"Nothing was found in {counted(len(self.images), 'image')}, so nothing was "
                "written. Lower --min_score, or name other --classes."
            )
        unsure_home = path_of(self._draft, _UNSURE)
        for home, images in ((self._draft, self._sure), (unsure_home, self._unsure)):
            self._remove_unlabelled(path_of(home, self._writer.image_folder), images)
        if self._unsure:
            _write(self._draft, self._unsure_files(self._unsure))
        if not self._sure:
            return
        labels = self._label_set(self._sure)
        _write(self._draft, self._writer.files(labels))
        if self._writer.split_files:
            _write(self._draft, self._writer.split_files(labels, self._drawn_validation()))

    def other_places(self) -> list[str]:
        """Returns the paths that an earlier run may have used for these images, unlike this run."""
        labels = self._label_set(self.images)
        names = [f"{self._writer.image_folder}/{image.file_name}" for image in self.images]
        names += [name for name, _ in self._writer.files(labels)]
        if self._writer.split_files:
            names += [name for name, _ in self._writer.split_files(labels, set())]
        names += [f"{_UNSURE}/{name}" for name in names]
        return [name for name in names if not os.path.exists(path_of(self._draft, name))]

    def summarize(self, out: str) -> None:
        num_labels = sum(len(image.labels) for image in self._sure)
        logger.info(
            "Wrote %s with a score of %g or more, for %s.",
            counted(num_labels, "label"),
            self._min_score,
            counted(len(self._sure), "image"),
        )
        if num_empty := sum(not image.labels for image in self._sure):
            logger.info("Of those images, %d show nothing, and are background.", num_empty)
        if self._unsure:
            logger.info(
                "Set aside for review in %s: %s with an object that scores from %g to %g. "
                "A lower --min_score takes such objects as labels.",
                path_of(out, _UNSURE),
                counted(len(self._unsure), "image"),
                self._thresholds.min_unsure_score,
                self._min_score,
            )
        if num_labels:
            logger.info("To train on them: object-detection train %s --model_dir DIR", out)

    def _label_set(self, images: Sequence[ImageLabels]) -> LabelSet:
        return LabelSet(
            images=images,
            categories=_categories(self._card, self.images),
            origin=f"Model-labelled by {self._model_name}, from a score of {self._min_score:g}",
            keypoint_names=self._card.keypoint_names,
            keypoint_edges=self._card.keypoint_edges,
        )

    def _unsure_files(self, images: Sequence[ImageLabels]) -> Files:
        labels = self._label_set(images)
        yield f"{_UNSURE}/{NOT_REVIEWED}", _REVIEW_NOTE
        for name, content in self._writer.files(labels):
            yield f"{_UNSURE}/{name}", content
        if self._writer.split_files:
            for name, content in self._writer.split_files(labels, set()):
                yield f"{_UNSURE}/{name}", content

    def _drawn_validation(self) -> set[str]:
        """Returns the names of the images that `train` would hold out, with their near-copies."""
        held_out: set[str] = set()
        if any(image.labels for image in self._sure):
            reading = ReadingOptions(similar_classes="keep")  # They are the model's.
            data = read_data(self._draft, Findings(is_quiet=True), reading=reading)
            held_out = {os.path.basename(sample.path) for sample in data.evaluation}
        if not held_out:
            logger.warning("The images are too few, or too alike, to hold any out: `val` is empty.")
        return held_out

    @staticmethod
    def _remove_unlabelled(folder: str, images: Sequence[ImageLabels]) -> None:
        """Removes the copy that Ctrl+C may have left without its labels."""
        for name in set(files.names_in(folder)) - {image.file_name for image in images}:
            files.remove(os.path.join(folder, name))


def _refuse_used_folder(out: str) -> None:
    names = itertools.filterfalse(files.is_junk, files.names_in(out))
    if any(not drafts.is_draft(files.join(out, name)) for name in names):
        raise UserError(
            f"{out} is not empty, and may hold labels that were corrected since. Choose another "
            "--out, or add --overwrite."
        )


def _remove(paths: Sequence[str], *, but: Sequence[str]) -> None:
    kept = set(map(staging.real_path, but))
    for path in paths:
        if ownership.is_plain(path) and staging.real_path(path) not in kept:
            files.remove(path)


def _write(folder: str, contents: Files) -> None:
    for name, content in contents:
        path = path_of(folder, name)
        files.make_folder(os.path.dirname(path))
        files.write(path, content)


def _categories(card: ModelCard, images: Sequence[ImageLabels]) -> list[Category]:
    """Returns all of a model's classes, so that every batch that it labels has one numbering."""
    class_ids = set(card.names)
    if not class_ids and card.pipeline:
        class_ids = set(range(1, block_of(card.pipeline.config).num_classes + 1))
    found = {label.class_id for image in images for label in image.labels}
    class_ids |= found if class_ids else set(range(1, max(found) + 1))
    return [
        Category(class_id, card.category_id(class_id), _one_line(card.name_of(class_id)))
        for class_id in sorted(class_ids)
    ]


def _with_stems(sources: Sequence[InputFile]) -> Iterator[tuple[InputFile, str]]:
    """Labels go by an image's name less its ending, in one folder, so that must be its own."""
    taken = {"classes"}  # YOLO's list of names.
    for source in sources:
        plain = _one_line(os.path.splitext(source.drawing)[0]).replace("/", "_").replace("\\", "_")
        choices = itertools.chain([plain], (f"{plain}-{number}" for number in itertools.count(2)))
        stem = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(stem.casefold())
        yield source, stem


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else "_" for character in text)


def _copy_upright(path: str, found: Detections, folder: str, stem: str) -> str:
    """Copies an image, and returns the copy's name.

    Tools disagree on EXIF, transparency and bit depth, so such an image is saved as it was seen.
    """
    files.make_folder(folder)
    content = files.read(path)
    ending = os.path.splitext(path)[1]
    info = inspect_image(content, thorough=False)
    is_usual = info.exif_orientation == 1 and ending.lower() in _ENDINGS.get(info.format, ())
    if is_usual and _has_plain_pixels(content):
        files.write(os.path.join(folder, stem + ending), content)
        return stem + ending
    name = stem + (".jpg" if info.format in ("JPEG", "MPO", "HEIF", "AVIF") else ".png")
    Image.fromarray(found.image).save(os.path.join(folder, name), quality=95)
    return name


def _has_plain_pixels(content: bytes) -> bool:
    with Image.open(io.BytesIO(content)) as image:
        return image.mode in ("RGB", "L", "P") and not image.has_transparency_data


def _labels(found: Detections) -> list[Label]:
    rows = zip(found.classes.tolist(), found.xyxy.tolist(), found.coco_results(), strict=True)
    return [
        Label(class_id, tuple(box), result.get("segmentation"), result.get("keypoints", ()))
        for class_id, box, result in rows
    ]
