"""Computes COCO's keypoint metrics, which match objects by object keypoint similarity (OKS)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.coco_evaluation import ALL, CocoDetectionEvaluator
from object_detection._src.evaluation.evaluator import ImageResult


class CocoKeypointEvaluator(CocoDetectionEvaluator):
    """Computes COCO's keypoint mAP and average recall.

    As in COCO, at most 20 detections per image count, and objects without keypoints are ignored.
    """

    _PREFIX = "Keypoints"
    _IOU_TYPE = "keypoints"
    _LIMITS = (20,)
    _METRICS = {  # noqa: RUF012
        ("Precision", "mAP"): (ALL, 0, 0),
        ("Precision", "mAP@.50IOU"): (0, 0, 0),
        ("Precision", "mAP@.75IOU"): (5, 0, 0),
        ("Precision", "mAP (medium)"): (ALL, 1, 0),
        ("Precision", "mAP (large)"): (ALL, 2, 0),
        ("Recall", "AR@20"): (ALL, 0, 0),
    }

    def __init__(
        self, categories: Iterable[Mapping[str, Any]], sigmas: Sequence[float], **options: Any
    ) -> None:
        """Creates an empty evaluator.

        Args:
            categories: A dict for each class, with its `id` (from 1) and `name`.
            sigmas: Each keypoint's OKS sigma. A larger sigma tolerates a larger error.
            **options: The other arguments of `CocoDetectionEvaluator`.
        """
        super().__init__(categories, **options)
        self._sigmas = list(sigmas)

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        assert objects.keypoints is not None
        xy = objects.keypoints[..., ::-1]
        is_labelled = ~np.isnan(xy[..., 0])
        visibility = np.where(is_labelled, 2, 0)  # COCO's flags for visible and for unlabelled.
        rows = np.dstack([np.nan_to_num(xy), visibility])
        return [
            box | {"keypoints": row.ravel().tolist(), "num_keypoints": int(labelled.sum())}
            for box, row, labelled in zip(super()._shapes(objects), rows, is_labelled, strict=True)
        ]

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        """Returns the detections as COCO result dicts without `bbox`.

        As in COCO's keypoint results, a detection's area then comes from its keypoints' extent.
        """
        rows = self._result_rows(images, class_ids)
        return [{key: value for key, value in row.items() if key != "bbox"} for row in rows]

    def _split_up(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        return images  # Keypoints can match without any overlap.

    def _configure(self, parameters: Any) -> None:
        parameters.kpt_oks_sigmas = np.array(self._sigmas)


class ClassKeypointEvaluator(CocoKeypointEvaluator):
    """Computes COCO's keypoint metrics for one class, on that class's subset of the keypoints.

    The metrics' names end in the class's name.
    """

    def __init__(self, category: Mapping[str, Any], sigmas_by_id: Mapping[int, float]) -> None:
        super().__init__([category], list(sigmas_by_id.values()))
        self._ids = list(sigmas_by_id)

    def evaluate(self) -> dict[str, float]:
        name = self._categories[0]["name"]
        return {f"{tag} ByCategory/{name}": value for tag, value in super().evaluate().items()}

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        assert objects.keypoints is not None
        return super()._shapes(replace(objects, keypoints=objects.keypoints[:, self._ids]))
