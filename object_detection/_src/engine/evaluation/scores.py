"""Accumulates one evaluation set's metrics, losses and visualizations, image by image."""

import collections
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from object_detection._src.base import files, signatures
from object_detection._src.config.detection_limits import is_upstreams
from object_detection._src.config.keypoint_tasks import keypoint_classes
from object_detection._src.config.model_block import fixed_input_size
from object_detection._src.data.records.source import DecodedRecord
from object_detection._src.evaluation.analysis import Analysis, analyse
from object_detection._src.evaluation.coco_evaluation import CocoDetectionEvaluator
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.evaluator_builder import build_evaluators
from object_detection._src.evaluation.keypoint_evaluation import CocoKeypointEvaluator
from object_detection._src.inference import masks
from object_detection._src.inference.drawing import Mark, encoded, in_view, side_by_side
from object_detection._src.inference.runner import ImageDetections
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMask, CroppedMasks
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

# Matches the start of a COCO results file that we wrote, which may therefore be overwritten.
_RESULTS_SIGNATURE = re.compile(rb'\[(\]\Z|\{"image_id": [^{]*, "category_id": \d+, "score": )')


class Scores:
    """The results of one evaluation on one data set, accumulated image by image.

    Attributes:
        names: The class names by id.
        pictures: PNGs of detections beside the ground truth, by TensorBoard tag.
        images: Each image's ground truth and detections in pixels, by record number.
        box_sides: The square root of each ground-truth box's area, in pixels of the model's input.
            The caller fills this in.
        anchor_overlaps: Each ground-truth box's best IoU with any anchor. The caller fills this in.
    """

    def __init__(
        self, config: TrainEvalPipelineConfig, names: Mapping[int, str], set_name: str
    ) -> None:
        self._config = config.eval_config
        self.names = names
        self._suffix = ""  # Tells the evaluation sets apart in the names of exported files.
        if set_name != "0":
            self._suffix = f"-{as_filename(set_name)}"
        self._evaluators = build_evaluators(
            self._config,
            names,
            keypoint_classes(config.model.center_net),
            lifts_limit=not is_upstreams(config),
        )
        self._loss_sums: dict[str, float] = collections.defaultdict(float)
        self._normalizer = 0.0
        self._boxes_by_class: collections.Counter[int] = collections.Counter()
        self._image_ids: set[int | str] = set()
        self._picture_names: set[str] = set()
        self.pictures: dict[str, bytes] = {}
        self.images: dict[int, ImageResult] = {}
        self.box_sides: list[float] = []
        self.anchor_overlaps: list[float] = []

    def __len__(self) -> int:
        return len(self._image_ids)

    def add(
        self,
        record: DecodedRecord,
        row: ImageDetections,
        losses: Mapping[str, float] | None = None,
        normalizer: float = 0.0,
    ) -> None:
        """Adds one image's ground truth, detections and losses.

        Args:
            record: The image and its ground truth.
            row: The image's detections, with boxes as fractions of the image.
            losses: The image's unnormalized loss terms by name, if they were computed.
            normalizer: The image's share of the loss normalizer, such as its number of matched
                anchors. The summed losses are divided by the sum of these shares.
        """
        record, row = _of_labelled_classes(record, row)
        for tag, loss in (losses or {}).items():
            self._loss_sums[tag] += float(loss)
        self._normalizer += float(normalizer)
        if len(self.pictures) < self._config.num_visualizations:
            self.pictures[f"eval_side_by_side_{len(self)}_0"] = self._draw(record, row)
        result = self._in_pixels(record, row)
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
        return values | self.analysis.best.as_metrics()

    def mean_losses(self) -> dict[str, float]:
        """Returns the losses of all images, normalized as if they were one training batch."""
        return {tag: total / max(self._normalizer, 1.0) for tag, total in self._loss_sums.items()}

    def boxes_by_name(self) -> dict[str, int]:
        """Returns the number of ground-truth boxes by class name, not counting crowds."""
        return {name: self._boxes_by_class[id_] for id_, name in self.names.items()}

    def export_detections(self) -> None:
        """Writes each COCO evaluator's detections as JSON, if the config has an `export_path`."""
        stem, extension = os.path.splitext(self._config.export_path)
        for evaluator in self._evaluators:
            if stem and isinstance(evaluator, CocoDetectionEvaluator):
                kind = ""
                if evaluator.needs_masks:
                    kind += "-masks"
                if isinstance(evaluator, CocoKeypointEvaluator):
                    kind += "-keypoints"
                path = f"{stem}{self._suffix}{kind}{extension}"
                evaluator.dump_detections_to_json_file(_writable_path(path, _RESULTS_SIGNATURE))

    def _in_pixels(self, record: DecodedRecord, row: ImageDetections) -> ImageResult:
        """Returns an image's ground truth and detections in the form that the evaluators take.

        Coordinates are in pixels, class ids count from 1, and masks are RLE-encoded.
        """
        instances = record.instances
        count = len(row.scores)
        true_masks = detected_masks = None
        if any(evaluator.needs_masks for evaluator in self._evaluators):
            if isinstance(instances.masks, CroppedMasks):
                true_masks = [mask.to_rle() for mask in instances.masks]
            detected_masks = [_pasted_mask(record, row, index).to_rle() for index in range(count)]
        scale = np.array(record.image.shape[:2] * 2, np.float32)
        true_points = None
        if instances.keypoints is not None:
            true_points = instances.keypoints * scale[:2]
        detected_points = None
        if row.keypoints is not None:
            detected_points = row.keypoints * scale[:2]
        ground_truth = replace(
            instances,
            boxes=instances.boxes * scale,
            masks=None,
            encoded_masks=true_masks,
            keypoints=true_points,
        )
        detections = Instances(
            boxes=row.boxes * scale,
            classes=row.classes + 1,
            scores=row.scores.copy(),
            encoded_masks=detected_masks,
            keypoints=detected_points,
        )
        return ImageResult(ground_truth, detections)

    def _unique_image_id(self, record: DecodedRecord) -> int | str:
        """Reserves and returns a unique id for an image, for the exported COCO results.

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

    def _draw(self, record: DecodedRecord, row: ImageDetections) -> bytes:
        """Returns a PNG with the detections on the left and the ground truth on the right.

        The PNG is also written to the config's `visualization_export_dir`, if that is set.
        """
        config = self._config
        instances = record.instances
        absent = [None] * len(instances)
        true_masks: Iterable[Any] = absent if instances.masks is None else instances.masks
        true_points: Iterable[Any] = absent if instances.keypoints is None else instances.keypoints
        ground_truth = map(self._mark, instances.boxes, instances.classes, true_masks, true_points)
        detections = self._detection_marks(record, row)
        png = encoded(side_by_side(record.image, detections, ground_truth))
        if config.visualization_export_dir:
            source_id = ""
            if config.keep_image_id_for_visualization_export:
                source_id = record.example.source_id
            name = as_filename(source_id) or f"image-{len(self)}"
            while name.casefold() in self._picture_names:
                name += f"-{len(self)}"
            self._picture_names.add(name.casefold())
            path = files.join(config.visualization_export_dir, f"export-{name}{self._suffix}.png")
            files.write(_writable_path(path, signatures.PNG), png)
        return png

    def _detection_marks(self, record: DecodedRecord, row: ImageDetections) -> Iterator[Mark]:
        """Yields a `Mark` (an object to draw) for each detection that is to be visualized.

        The config's `min_score_threshold` and `max_num_boxes_to_visualize` select the detections.
        """
        chosen = np.flatnonzero(row.scores > self._config.min_score_threshold)
        points = in_view(row.keypoints, row.keypoint_scores, len(row.scores))
        for index in chosen[: self._config.max_num_boxes_to_visualize or None]:
            mask = None
            if row.masks is not None:
                mask = _pasted_mask(record, row, index)
            yield self._mark(
                row.boxes[index], row.classes[index] + 1, mask, points[index], row.scores[index]
            )

    def _mark(
        self, box: Any, class_id: int, mask: Any, keypoints: Any, score: float | None = None
    ) -> Mark:
        """Returns a `Mark` (an object to draw), captioned with its class name and score.

        The config's `skip_labels` and `skip_scores` leave out those parts of the caption.
        """
        name = ""
        if not self._config.skip_labels:
            name = self.names.get(class_id, "N/A")
        percent = ""
        if not self._config.skip_scores and score is not None:
            percent = f"{score:.0%}"
        edges = [(edge.start, edge.end) for edge in self._config.keypoint_edge]
        return Mark(box, class_id, f"{name} {percent}".strip(), mask, keypoints, edges)


def sides_at_input(record: DecodedRecord, config: TrainEvalPipelineConfig) -> list[float]:
    """Returns the square root of each ground-truth box's area, in pixels of the model's input.

    With tiled evaluation, the scale is that of one tile resized to the model's input. The list is
    empty unless the model has a fixed input size.
    """
    if not config.model.WhichOneof("model"):
        return []
    input_size = fixed_input_size(config)
    if input_size is None:
        return []
    image_size = np.array(record.image.shape[:2])
    view_size = np.minimum(image_size, config.eval_config.tile_size or image_size)
    boxes = record.instances.boxes
    box_sizes = (boxes[:, 2:] - boxes[:, :2]) * image_size / view_size * input_size
    return np.sqrt(box_sizes.prod(axis=1)).tolist()


def as_filename(text: str) -> str:
    """Returns `text` as a safe file name: at most 100 letters, digits, "_" and "-"."""
    return re.sub(r"[^\w-]", "_", text)[:100]


def _of_labelled_classes(
    record: DecodedRecord, detections: ImageDetections
) -> tuple[DecodedRecord, ImageDetections]:
    """Drops the ground truth and detections of classes that the image was not labelled for.

    Detections of such classes cannot be judged as true or false positives.
    """
    if record.example.labelled_classes is None:
        return record, detections
    ids = list(record.example.labelled_classes)
    instances = record.instances.select(np.isin(record.instances.classes, ids))
    record = replace(record, example=replace(record.example, instances=instances))
    return record, detections.select(np.isin(detections.classes + 1, ids))


def _pasted_mask(record: DecodedRecord, row: ImageDetections, index: int) -> CroppedMask:
    """Returns one detection's mask, resized to its box and placed in the record's image."""
    assert row.masks is not None
    return masks.paste(row.masks[index], row.boxes[index], record.image.shape[:2])


def _writable_path(path: str, signature: re.Pattern[bytes]) -> str:
    """Returns `path`, or another name in its folder if writing would overwrite a user's file.

    An existing file may be overwritten if its first bytes match `signature`, which shows that this
    package wrote it. The folder is created if needed.
    """
    files.make_folder(os.path.dirname(path) or ".")
    return signatures.own_path(path, signature)
