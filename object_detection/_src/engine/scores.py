"""Gathers one data set's results, image by image: metrics, losses and pictures."""

import collections
import functools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from object_detection._src.base import files, signatures
from object_detection._src.config.detection_limits import is_upstreams
from object_detection._src.config.keypoint_tasks import keypoint_classes
from object_detection._src.config.model_block import fixed_input_size
from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.masks import CroppedMask, CroppedMasks
from object_detection._src.datasets.source import DecodedRecord
from object_detection._src.evaluation.analysis import Analysis, analyse
from object_detection._src.evaluation.coco_evaluation import CocoDetectionEvaluator
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.evaluator_builder import build_evaluators
from object_detection._src.evaluation.keypoint_evaluation import CocoKeypointEvaluator
from object_detection._src.inference import masks
from object_detection._src.inference.drawing import Mark, encoded, in_view, side_by_side
from object_detection._src.inference.runner import ImageDetections
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_RESULTS = re.compile(rb'\[(\]\Z|\{"image_id": [^{]*, "category_id": \d+, "score": )')


class Scores:
    """One evaluation of one data set: feeds the evaluators, sums the losses and draws images."""

    def __init__(
        self, config: TrainEvalPipelineConfig, names: Mapping[int, str], set_name: str
    ) -> None:
        self._config, self.names = config.eval_config, names
        self._suffix = "" if set_name == "0" else f"-{as_filename(set_name)}"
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
        self.pictures: dict[str, bytes] = {}  # PNGs by tag.
        self.images: dict[int, ImageResult] = {}  # By record.
        self.box_sides: list[float] = []  # In the model's input pixels.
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
        """Adds one image's detections and, if it has them, its loss sums and their normalizer."""
        record, row = _of_labelled_classes(record, row)
        for tag, loss in (losses or {}).items():
            self._loss_sums[tag] += float(loss)
        self._normalizer += float(normalizer)
        if len(self.pictures) < self._config.num_visualizations:
            self.pictures[f"eval_side_by_side_{len(self)}_0"] = self._draw(record, row)
        result = self._in_pixels(record, row)
        image_id = self._new_id(record)
        self.images[record.number] = result
        for evaluator in self._evaluators:
            evaluator.add(image_id, result.ground_truth, result.detections)
        objects = record.instances
        self._boxes_by_class.update(objects.classes[~objects.is_crowd].tolist())

    @functools.cached_property
    def analysis(self) -> Analysis:
        """For when all images have been added."""
        return analyse(self.images)

    def metrics(self) -> dict[str, float]:
        values = {tag: v for each in self._evaluators for tag, v in each.evaluate().items()}
        return values | self.analysis.best.as_metrics()

    def mean_losses(self) -> dict[str, float]:
        """Returns the losses of all images, normalized as if they were one training batch."""
        return {tag: total / max(self._normalizer, 1.0) for tag, total in self._loss_sums.items()}

    def boxes_by_name(self) -> dict[str, int]:
        return {name: self._boxes_by_class[id_] for id_, name in self.names.items()}

    def export_detections(self) -> None:
        stem, extension = os.path.splitext(self._config.export_path)
        for evaluator in self._evaluators:
            if stem and isinstance(evaluator, CocoDetectionEvaluator):
                kind = "-masks" if evaluator.needs_masks else ""
                kind += "-keypoints" * isinstance(evaluator, CocoKeypointEvaluator)
                path = f"{stem}{self._suffix}{kind}{extension}"
                evaluator.dump_detections_to_json_file(_writable(path, _RESULTS))

    def _in_pixels(self, record: DecodedRecord, row: ImageDetections) -> ImageResult:
        instances, count = record.instances, len(row.scores)
        true_masks = detected_masks = None
        if any(evaluator.needs_masks for evaluator in self._evaluators):
            if isinstance(instances.masks, CroppedMasks):
                true_masks = [mask.to_rle() for mask in instances.masks]
            detected_masks = [_pasted(record, row, index).to_rle() for index in range(count)]
        scale = np.array(record.image.shape[:2] * 2, np.float32)
        true_points, points = (
            None if x.keypoints is None else x.keypoints * scale[:2] for x in (instances, row)
        )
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
            keypoints=points,
        )
        return ImageResult(ground_truth, detections)

    def _new_id(self, record: DecodedRecord) -> int | str:
        """Returns the record's own id, for exported results, unless it has none or shares it."""
        own = record.example.source_id or record.example.filename
        image_id = int(own) if own.isdecimal() and len(own) < 19 else own
        while not own or image_id in self._image_ids:
            image_id = own = f"{own}#{len(self)}"
        self._image_ids.add(image_id)
        return image_id

    def _draw(self, record: DecodedRecord, row: ImageDetections) -> bytes:
        """Returns a PNG with the detections on the left and the ground truth on the right."""
        config, instances = self._config, record.instances
        details = (
            [None] * len(instances) if x is None else x
            for x in (instances.masks, instances.keypoints)
        )
        ground_truth = map(self._mark, instances.boxes, instances.classes, *details)
        png = encoded(side_by_side(record.image, self._confident(record, row), ground_truth))
        if config.visualization_export_dir:
            keeps_id = config.keep_image_id_for_visualization_export
            own = record.example.source_id if keeps_id else ""
            name = as_filename(own) or f"image-{len(self)}"
            while name.casefold() in self._picture_names:
                name += f"-{len(self)}"
            self._picture_names.add(name.casefold())
            path = files.join(config.visualization_export_dir, f"export-{name}{self._suffix}.png")
            files.write(_writable(path, signatures.PNG), png)
        return png

    def _confident(self, record: DecodedRecord, row: ImageDetections) -> Iterator[Mark]:
        chosen = np.flatnonzero(row.scores > self._config.min_score_threshold)
        points = in_view(row.keypoints, row.keypoint_scores, len(row.scores))
        for index in chosen[: self._config.max_num_boxes_to_visualize or None]:
            mask = None if row.masks is None else _pasted(record, row, index)
            yield self._mark(
                row.boxes[index], row.classes[index] + 1, mask, points[index], row.scores[index]
            )

    def _mark(
        self, box: Any, class_id: int, mask: Any, keypoints: Any, score: float | None = None
    ) -> Mark:
        name = "" if self._config.skip_labels else self.names.get(class_id, "N/A")
        percent = "" if self._config.skip_scores or score is None else f"{score:.0%}"
        edges = [(edge.start, edge.end) for edge in self._config.keypoint_edge]
        return Mark(box, class_id, f"{name} {percent}".strip(), mask, keypoints, edges)


def sides_at_input(record: DecodedRecord, config: TrainEvalPipelineConfig) -> list[float]:
    """Returns the root of each object's area once it is resized, if the input has one size."""
    size = fixed_input_size(config) if config.model.WhichOneof("model") else None
    if size is None:
        return []
    whole, boxes = np.array(record.image.shape[:2]), record.instances.boxes
    seen = np.minimum(whole, config.eval_config.tile_size or whole)
    return np.sqrt(((boxes[:, 2:] - boxes[:, :2]) * whole / seen * size).prod(axis=1)).tolist()


def as_filename(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:100]


def _of_labelled_classes(
    record: DecodedRecord, detections: ImageDetections
) -> tuple[DecodedRecord, ImageDetections]:
    """Leaves out the classes that the image was not labelled for, which cannot be judged in it."""
    if record.example.labelled_classes is None:
        return record, detections
    ids = list(record.example.labelled_classes)
    instances = record.instances.select(np.isin(record.instances.classes, ids))
    record = replace(record, example=replace(record.example, instances=instances))
    return record, detections.select(np.isin(detections.classes + 1, ids))


def _pasted(record: DecodedRecord, row: ImageDetections, index: int) -> CroppedMask:
    assert row.masks is not None
    return masks.paste(row.masks[index], row.boxes[index], record.image.shape[:2])


def _writable(path: str, signature: re.Pattern[bytes]) -> str:
    files.make_folder(os.path.dirname(path) or ".")
    return signatures.own_path(path, signature)
