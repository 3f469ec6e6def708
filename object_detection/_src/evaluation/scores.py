"""Scores a stream of predictions. Both training and `evaluate` use this loop."""

import collections
import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from object_detection._src.artifacts.run_outputs import write_output, write_outputs
from object_detection._src.base.progress import Counter
from object_detection._src.data.records.source import DecodedRecord
from object_detection._src.evaluation.analysis import Analysis, analyse
from object_detection._src.evaluation.coco_evaluation import CocoDetectionEvaluator
from object_detection._src.evaluation.evaluator import CollectingEvaluator, ImageResult
from object_detection._src.evaluation.keypoint_evaluation import CocoKeypointEvaluator
from object_detection._src.evaluation.predictions import Prediction
from object_detection._src.evaluation.visualization import Visualization
from object_detection._src.inference import masks
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMasks


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """The settings for evaluating on one data set: classes, evaluators and output files.

    Attributes:
        names: The class names by id.
        new_evaluators: Returns empty evaluators, one for each set of metrics.
        visualization: Which images are drawn.
        export_path: The file for the detections in COCO's results format, or "" for none.
        file_suffix: A suffix for the output files' names, to tell evaluation sets apart.
    """

    names: Mapping[int, str]
    new_evaluators: Callable[[], Sequence[CollectingEvaluator]]
    visualization: Visualization = field(default_factory=Visualization)
    export_path: str = ""
    file_suffix: str = ""


def score(predictions: Iterable[Prediction], scoring: Scoring, num_images: int) -> "Scores":
    """Scores the predictions on a data set of `num_images` images, and shows the progress."""
    scores = Scores(scoring)
    for prediction in Counter("Evaluating", num_images).over(predictions):
        scores.add(prediction)
    return scores


class Scores:
    """The results of one evaluation on one data set, accumulated image by image.

    Attributes:
        names: The class names by id.
        pictures: PNGs of detections beside the ground truth, by TensorBoard tag.
        images: Each image's ground truth and detections in pixels, by record number.
        box_sides: The square root of each ground-truth box's area, in pixels of the model's input.
        anchor_overlaps: Each ground-truth box's best IoU with any anchor.
    """

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._evaluators = scoring.new_evaluators()
        self._loss_sums: dict[str, float] = collections.defaultdict(float)
        self._normalizer = 0.0
        self._boxes_by_class: collections.Counter[int] = collections.Counter()
        self._image_ids: set[int | str] = set()
        self._picture_names: set[str] = set()
        self.names = scoring.names
        self.pictures: dict[str, bytes] = {}
        self._picture_files: dict[str, bytes] = {}  # The same PNGs, by file name.
        self.images: dict[int, ImageResult] = {}
        self.box_sides: list[float] = []
        self.anchor_overlaps: list[float] = []

    def __len__(self) -> int:
        return len(self._image_ids)

    def add(self, prediction: Prediction) -> None:
        """Adds one image's ground truth, detections and losses."""
        for tag, loss in prediction.losses.items():
            self._loss_sums[tag] += float(loss)
        self._normalizer += float(prediction.normalizer)
        self.box_sides += prediction.box_sides
        self.anchor_overlaps += prediction.anchor_overlaps
        record, detections = _of_labelled_classes(prediction.record, prediction.detections)
        if len(self.pictures) < self._scoring.visualization.num_images:
            self._add_picture(record, detections)
        needs_masks = any(evaluator.needs_masks for evaluator in self._evaluators)
        result = _in_pixels(record, detections, with_masks=needs_masks)
        image_id = self._unique_image_id(record)
        self.images[record.number] = result
        for evaluator in self._evaluators:
            evaluator.add(image_id, result.ground_truth, result.detections)
        objects = record.instances
        self._boxes_by_class.update(objects.classes[~objects.is_crowd].tolist())

    @functools.cached_property
    def analysis(self) -> Analysis:
        """The error analysis of all images. It is cached, so read it only after the last `add`."""
        return analyse(self.images)

    def metrics(self) -> dict[str, float]:
        """Returns all evaluators' metrics, and the metrics at the best-F1 threshold, by name."""
        values: dict[str, float] = {}
        for evaluator in self._evaluators:
            values.update(evaluator.evaluate())
        return values | self.analysis.best.as_metrics(self.names)

    def mean_losses(self) -> dict[str, float]:
        """Returns the losses of all images, normalized as if they were one training batch."""
        return {tag: total / max(self._normalizer, 1.0) for tag, total in self._loss_sums.items()}

    def boxes_by_name(self) -> dict[str, int]:
        """Returns the number of ground-truth boxes by class name, not counting crowds."""
        return {name: self._boxes_by_class[id_] for id_, name in self.names.items()}

    def export(self) -> None:
        """Saves the drawn images and the COCO-format detections, each only if its path is set."""
        if self._picture_files:
            write_outputs(self._scoring.visualization.folder, self._picture_files)
        stem, extension = os.path.splitext(self._scoring.export_path)
        for evaluator in self._evaluators:
            if stem and isinstance(evaluator, CocoDetectionEvaluator):
                kind = ""
                if evaluator.needs_masks:
                    kind += "-masks"
                if isinstance(evaluator, CocoKeypointEvaluator):
                    kind += "-keypoints"
                path = f"{stem}{self._scoring.file_suffix}{kind}{extension}"
                write_output(path, evaluator.detections_json().encode())

    def _unique_image_id(self, record: DecodedRecord) -> int | str:
        """Returns an image id for the exported COCO results that no earlier image was given.

        The id is the record's source id or else its file name, as an integer if it is numeric. A
        suffix is added if the id is empty or already taken.
        """
        text = record.example.source_id or record.example.filename
        image_id: int | str = text
        if text.isdecimal() and len(text) < 19:  # Longer numbers may not fit an int64.
            image_id = int(text)
        while not text or image_id in self._image_ids:
            text = f"{text}#{len(self)}"
            image_id = text
        self._image_ids.add(image_id)
        return image_id

    def _add_picture(self, record: DecodedRecord, detections: Instances) -> None:
        """Draws an image's detections beside its ground truth, and keeps the PNG for TensorBoard.

        If a folder for pictures is configured, the PNG is also kept for `export` to write there.
        """
        visualization = self._scoring.visualization
        png = visualization.draw(record, detections, self.names)
        self.pictures[f"eval_side_by_side_{len(self)}_0"] = png
        if not visualization.folder:
            return
        name = f"image-{len(self)}"
        if visualization.names_files_by_id and record.example.source_id:
            name = as_filename(record.example.source_id)
        while name.casefold() in self._picture_names:
            name += f"-{len(self)}"
        self._picture_names.add(name.casefold())
        self._picture_files[f"export-{name}{self._scoring.file_suffix}.png"] = png


def as_filename(text: str) -> str:
    """Returns `text` as a safe file name: at most 100 letters, digits, "_" and "-"."""
    return re.sub(r"[^\w-]", "_", text)[:100]


def _of_labelled_classes(
    record: DecodedRecord, detections: Instances
) -> tuple[DecodedRecord, Instances]:
    """Drops the ground truth and detections of the classes that were not annotated in an image.

    A record may list the classes that its annotators looked for. Detections of other classes cannot
    be judged as true or false positives.
    """
    if record.example.labelled_classes is None:
        return record, detections
    ids = list(record.example.labelled_classes)
    instances = record.instances.select(np.isin(record.instances.classes, ids))
    record = replace(record, example=replace(record.example, instances=instances))
    return record, detections.select(np.isin(detections.classes, ids))


def _in_pixels(record: DecodedRecord, detections: Instances, *, with_masks: bool) -> ImageResult:
    """Returns an image's ground truth and detections in the form that the evaluators take.

    Coordinates are in pixels. Masks are RLE-encoded, or left out unless `with_masks` is set.
    """
    image_size = record.image.shape[:2]
    truth = record.instances
    true_rles = None
    detected_rles = None
    if with_masks:
        if isinstance(truth.masks, CroppedMasks):
            true_rles = [mask.to_rle() for mask in truth.masks]
        assert detections.box_masks is not None
        pairs = zip(detections.box_masks, detections.boxes, strict=True)
        detected_rles = [masks.paste(mask, box, image_size).to_rle() for mask, box in pairs]
    truth = replace(truth, masks=None, encoded_masks=true_rles)
    found = replace(detections, box_masks=None, encoded_masks=detected_rles, keypoint_scores=None)
    scale = np.array(image_size, np.float32)
    return ImageResult(ground_truth=truth.rescaled(scale), detections=found.rescaled(scale))
