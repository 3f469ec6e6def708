"""Pseudo-labels images with a model, and writes them as a data set."""

import collections
import contextlib
import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from object_detection._src.api.predicting.image_prediction import predict_images
from object_detection._src.api.predicting.input_files import InputFiles, Paths, input_files
from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.api.predicting.selection import MinScore, MinScores, min_scores_for
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base import files
from object_detection._src.base.errors import PartlyDone, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import ownership, staging
from object_detection._src.base.outputs.destination import real_path
from object_detection._src.base.outputs.ownership import path_of
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted, flag, shell_argument
from object_detection._src.config.model_block import block_of
from object_detection._src.config.thresholds import Thresholds
from object_detection._src.data.folders.names import NOT_REVIEWED
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import MODEL_LABELLED, Keypoint, Shape
from object_detection._src.data.formats.registry import writer_for
from object_detection._src.data.formats.writing.label_set import (
    Category,
    Files,
    ImageLabels,
    Label,
    LabelSet,
    LabelWriter,
)
from object_detection._src.data.formats.writing.output import (
    UniqueStems,
    portable_image,
    printable,
    refuse_nonempty_folder,
    write_files,
)
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.split_data import read_data
from object_detection._src.inference import video
from object_detection._src.inference.default_thresholds import thresholds_of
from object_detection._src.inference.detections import Detection, Detections
from object_detection._src.inference.pseudo_labels import choose_labels
from object_detection._src.structures.skeleton import Skeleton

logger = logging.getLogger(__name__)

_MIN_KEYPOINT_SCORE = 0.5  # A keypoint with a lower score is written as not labelled.
_UNSURE = "unsure"  # The subfolder for the images that need a person's review.
_NO_VIDEOS = "Videos are not labelled. Save their frames as images, and label the images."
_REVIEW_NOTE = """\
Each image in this folder has a low-confidence detection, so `object-detection train` skips it.
The labels include those detections. Correct the labels in a labelling tool, then delete this file.
`object-detection train` then reads this folder together with its parent folder.
"""


@dataclass(frozen=True)
class LabelledFiles:
    """The result of `Detector.label`: the new data set's folder, and a summary of its contents.

    Attributes:
        folder: The data set's folder, which can be passed to `fit`.
        class_counts: The number of labels in the `labelled` images by class name, most frequent
            first.
        labelled: The paths of the input images that need no review, because they had no uncertain
            detection. This includes images without any detection.
        unsure: The paths of the input images that were set aside for review, in `unsure/`.
        skipped: The reason, by path, for each input that was skipped. Videos and unreadable images
            are skipped.
    """

    folder: str
    class_counts: dict[str, int]
    labelled: list[str] = field(repr=False)
    unsure: list[str] = field(repr=False)
    skipped: dict[str, str]


def label(
    predictor: Predictor,
    source: Paths,
    out: str,
    label_format: str,
    *,
    min_score: MinScore | None,
    overwrite: bool,
) -> LabelledFiles:
    """Labels images with a model, and writes copies of the images and their labels to `out`.

    Images with an uncertain detection go to the subfolder `unsure`, for review.

    Args:
        predictor: The model, with the options of the call.
        source: Images, folders or glob patterns.
        out: The output folder. It must be empty, unless `overwrite` is set.
        label_format: "coco", "yolo" or "voc".
        min_score: The lowest score for a label, or None for the model's default.
        overwrite: Whether to replace files in `out`.

    Raises:
        PartlyDone: After Ctrl+C, once the images labelled so far have been saved.
    """
    card = predictor.runner.card
    model_path = predictor.model_path
    thresholds = predictor.selection.nms.overriding(thresholds_of(card))
    label_scores = min_scores_for(card, model_path, min_score, thresholds.min_label_score)
    lenient = predictor.with_min_scores(_at_most(label_scores, thresholds.min_unsure_score))
    writer = writer_for(label_format)
    sources = input_files(source, out)
    if not overwrite:
        refuse_nonempty_folder(out)
    input_paths = [model_path, *(file.path for file in sources)]
    findings = Findings()
    stop = None
    # No ownership marker: the files are the user's data from now on, and not our output.
    with staging.staged(out, inputs=input_paths, marked=False, overwrite=overwrite) as draft:
        labeller = _Labeller(card, model_path, label_scores, thresholds, writer, draft, findings)
        try:
            labeller.add_all(lenient, sources)
        except KeyboardInterrupt:
            if not labeller.images:
                raise
            stop = PartlyDone(
                f"Stopped after {len(labeller.images):,} of {len(sources):,} files. Their labels "
                "are saved."
            )
        findings.report()
        labeller.finish()
        superseded = labeller.superseded_paths()
    if overwrite:
        _remove([path_of(out, name) for name in superseded], keep=input_paths)
    labeller.summarize(out)
    if stop:
        raise stop
    return labeller.result(out)


class _Labeller:
    """Pseudo-labels images one by one, and writes them as a data set into a temporary folder.

    Images with only confident detections form the main data set. Images with an uncertain detection
    form a second data set in the subfolder `unsure`.
    """

    def __init__(
        self,
        card: ModelCard,
        model_path: str,
        min_scores: MinScores,
        thresholds: Thresholds,
        writer: LabelWriter,
        draft: str,
        findings: Findings,
    ) -> None:
        self._card = card
        self._thresholds = thresholds
        self._min_scores = min_scores
        self._findings = findings
        self._model_name = printable(os.path.basename(os.path.abspath(model_path)))
        self._writer = writer
        self._draft = draft
        self._sure: list[ImageLabels] = []
        self._unsure: list[ImageLabels] = []
        self._sure_paths: list[str] = []  # Paths of the input files, not of their copies.
        self._unsure_paths: list[str] = []
        self._skipped: dict[str, str] = {}

    @property
    def images(self) -> list[ImageLabels]:
        return self._sure + self._unsure

    def add_all(self, predictor: Predictor, sources: InputFiles) -> None:
        """Pseudo-labels the images among `sources`, and warns of the files that are skipped."""
        progress = Counter("Labelling", len(sources))
        stems = UniqueStems()
        images = []
        for file in sources:
            stem = stems.take(os.path.splitext(file.drawing)[0])
            if video.is_video(file.path):
                self._findings.warn(_NO_VIDEOS, file.path)
                self._skipped[file.path] = _NO_VIDEOS
                progress.advance()
            else:
                images.append(((file.path, stem), file.path))

        def skip(path_and_stem: tuple[str, str], error: UserError) -> None:
            self._findings.warn("Images that cannot be read are skipped.", str(error))
            self._skipped[path_and_stem[0]] = str(error)
            progress.advance()

        with contextlib.closing(predict_images(predictor, images, skip)) as results:
            for (path, stem), found in progress.over(results):
                self._add(path, stem, found)

    def _add(self, path: str, stem: str, found: Detections) -> None:
        """Records one image's labels, and copies the image into the temporary output folder.

        `stem` is the copy's file name, without the extension.
        """
        rows = choose_labels(found, self._min_scores.of(found.classes), self._thresholds)
        if rows.unsure:
            root = path_of(self._draft, _UNSURE)
            images = self._unsure
            self._unsure_paths.append(path)
        else:
            root = self._draft
            images = self._sure
            self._sure_paths.append(path)
        encoded, ending = portable_image(files.read(path), path)
        write_files(root, [(f"{self._writer.image_folder}/{stem}{ending}", encoded)])
        height, width = found.image.shape[:2]
        labels = [_label(detection) for detection in found[rows.sure + rows.unsure]]
        images.append(ImageLabels(stem + ending, (height, width), labels))

    def finish(self) -> None:
        """Writes the label files, or raises `UserError` if no added image has a label."""
        if not any(image.labels for image in self.images):
            raise UserError(
                f"No objects were detected in {counted(len(self.images), 'image')}, so nothing "
                f"was written. Lower {flag('min_score')}, or give other {flag('classes')}."
            )
        unsure_root = path_of(self._draft, _UNSURE)
        for root, images in ((self._draft, self._sure), (unsure_root, self._unsure)):
            self._remove_unlabelled(path_of(root, self._writer.image_folder), images)
        losses = Findings()
        if self._unsure:
            write_files(unsure_root, [(NOT_REVIEWED, _REVIEW_NOTE)])
            write_files(unsure_root, self._files(self._unsure, losses))
        if self._sure:
            write_files(self._draft, self._files(self._sure, losses))
        if self._sure and self._writer.trains_by_split:  # The split depends on the written labels.
            write_files(self._draft, self._files(self._sure, Findings(), self._validation_names()))
        losses.notes = list(dict.fromkeys(losses.notes))
        losses.report()

    def superseded_paths(self) -> list[str]:
        """Returns the paths where an earlier `predict --labels` may have left outdated files.

        An image can move into or out of the subfolder `unsure/` between two commands, and its old
        copy and labels must then be deleted. So the result lists the possible paths of the current
        images and their label files, in both places, except the paths that were just written. The
        paths are relative to the output folder.
        """
        names = [f"{self._writer.image_folder}/{image.path}" for image in self.images]
        names += [name for name, _ in self._files(self.images, Findings())]
        names += [f"{_UNSURE}/{name}" for name in names]
        return [name for name in names if not os.path.exists(path_of(self._draft, name))]

    def summarize(self, out: str) -> None:
        """Logs how many labels and images were written to `out`, and what to do next."""
        num_labels = sum(len(image.labels) for image in self._sure)
        logger.info(
            "Wrote %s with %s, for %s.",
            counted(num_labels, "label"),
            self._min_scores,
            counted(len(self._sure), "image"),
        )
        num_empty = sum(not image.labels for image in self._sure)
        if num_empty:
            logger.info(
                "Of those images, %d have no detections, and are labelled as background.", num_empty
            )
        if self._unsure:
            logger.info(
                "Set aside for review in %s: %s with a detection that scores from %g to %s. "
                f"Lower {flag('min_score')} to accept such detections as labels.",
                path_of(out, _UNSURE),
                counted(len(self._unsure), "image"),
                self._thresholds.min_unsure_score,
                self._threshold_text(),
            )
        if num_labels:
            logger.info(
                "To train on these labels, run: object-detection train %s --model_dir DIR",
                shell_argument(out),
            )

    def result(self, out: str) -> LabelledFiles:
        """Returns the label counts and image paths of the data set that was written to `out`."""
        class_counts = collections.Counter(
            self._card.name_of(label.class_id) for image in self._sure for label in image.labels
        )
        return LabelledFiles(
            folder=out,
            class_counts=dict(class_counts.most_common()),
            labelled=self._sure_paths,
            unsure=self._unsure_paths,
            skipped=self._skipped,
        )

    def _files(
        self, images: Sequence[ImageLabels], findings: Findings, validation: Collection[str] = ()
    ) -> Files:
        """Yields the name and the content of each label file for `images`.

        If the format needs splits, the images named in `validation` go to "val", and the others
        go to "train".
        """
        if self._writer.trains_by_split:
            images = [
                replace(image, splits=frozenset(["val" if image.path in validation else "train"]))
                for image in images
            ]
        skeleton = None
        names = tuple(self._card.keypoint_names)
        if names:
            edges = tuple((names[start], names[end]) for start, end in self._card.keypoint_edges)
            skeleton = Skeleton(names, edges)
        origin = f"{MODEL_LABELLED} by {self._model_name}, from a score of {self._threshold_text()}"
        label_set = LabelSet(images, _categories(self._card, self.images), origin, skeleton)
        return self._writer.files(label_set, findings)

    def _threshold_text(self) -> str:
        if self._min_scores.by_class:
            return "its class's threshold"
        return f"{self._min_scores.default:g}"

    def _validation_names(self) -> set[str]:
        """Returns the file names of the images that `train` would choose for validation.

        Near-duplicates of a chosen image are included.
        """
        held_out: set[str] = set()
        if any(image.labels for image in self._sure):
            reading = ReadingOptions(similar_classes="keep")  # The names come from the model.
            data = read_data(self._draft, Findings(is_quiet=True), reading=reading)
            held_out = {os.path.basename(sample.path) for sample in data.evaluation}
        if not held_out:
            logger.warning(
                "The validation split `val` is empty, because the images are too few or too "
                "similar. Label more images."
            )
        return held_out

    @staticmethod
    def _remove_unlabelled(folder: str, images: Sequence[ImageLabels]) -> None:
        """Removes the files in `folder` that are not listed in `images`.

        Ctrl+C can leave such a file behind, between copying an image and recording its labels.
        """
        for name in set(files.names_in(folder)) - {image.path for image in images}:
            files.remove(os.path.join(folder, name))


def _at_most(min_scores: MinScores, limit: float) -> MinScores:
    """Returns the score thresholds, each capped at `limit`."""
    by_class = {class_id: min(score, limit) for class_id, score in min_scores.by_class.items()}
    return MinScores(min(min_scores.default, limit), by_class)


def _remove(paths: Sequence[str], *, keep: Sequence[str]) -> None:
    """Removes the regular files among `paths`, except those that are also in `keep`."""
    kept = set(map(real_path, keep))
    for path in paths:
        if ownership.is_plain(path) and real_path(path) not in kept:
            files.remove(path)


def _categories(card: ModelCard, images: Sequence[ImageLabels]) -> list[Category]:
    """Returns all of a model's classes, so that every data set that it labels has the same ids.

    Classes that were never detected are included too. If the model's classes are unknown, the ids
    run from 1 to the largest id in `images`.
    """
    class_ids = set(card.names)
    if not class_ids and card.pipeline:
        class_ids = set(range(1, block_of(card.pipeline.config).num_classes + 1))
    found = {label.class_id for image in images for label in image.labels}
    if class_ids:
        class_ids |= found
    else:
        class_ids = set(range(1, max(found) + 1))
    return [
        Category(class_id, card.category_id(class_id), printable(card.name_of(class_id)))
        for class_id in sorted(class_ids)
    ]


def _label(detection: Detection) -> Label:
    """Converts a detection to a label. Keypoints with a low score are left out."""
    outline = None
    if detection.cropped_mask is not None:
        outline = detection.cropped_mask.to_rle()
    keypoints = tuple(
        Keypoint(name, y, x)
        for name, (x, y, score) in (detection.keypoints or {}).items()
        if score >= _MIN_KEYPOINT_SCORE
    )
    box = geometry.from_corners(*detection.xyxy)
    shape = Shape(detection.name, box, outline, keypoints=keypoints, score=detection.score)
    return Label(detection.class_id, shape)
