"""Computes COCO's keypoint metrics, which match objects by object keypoint similarity (OKS)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.evaluation.coco_evaluation import CocoDetectionEvaluator
from object_detection._src.evaluation.coco_summary import KEYPOINT_METRICS
from object_detection._src.evaluation.evaluator import Categories, ImageResult
from object_detection._src.structures.instances import Instances


class CocoKeypointEvaluator(CocoDetectionEvaluator):
    """Computes COCO's keypoint mAP and average recall.

    As in COCO, at most 20 detections per image count, and objects without keypoints are ignored.
    """

    _PREFIX = "Keypoints"
    _IOU_TYPE = "keypoints"
    _LIMITS = (20,)
    _METRICS = KEYPOINT_METRICS
    needs_keypoints = True

    def __init__(self, categories: Categories, sigmas: Sequence[float], **options: Any) -> None:
        """Creates an empty evaluator.

        Args:
            categories: A dict for each class, with its `id` (from 1) and `name`.
            sigmas: Each keypoint's OKS sigma. A larger sigma tolerates a larger error.
            **options: The other arguments of `CocoDetectionEvaluator`.
        """
        super().__init__(categories, **options)
        self._oks_sigmas = list(sigmas)

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        if not len(objects):
            return []
        assert objects.keypoints is not None
        xy = self._scored_keypoints(objects.keypoints)[..., ::-1]
        is_labelled = ~np.isnan(xy[..., 0])
        visibility = np.where(is_labelled, 2, 0)  # COCO's flags for visible and for unlabelled.
        rows = np.dstack([np.nan_to_num(xy), visibility])
        return [
            box | {"keypoints": row.ravel().tolist(), "num_keypoints": int(labelled.sum())}
            for box, row, labelled in zip(super()._shapes(objects), rows, is_labelled, strict=True)
        ]

    def _scored_keypoints(self, keypoints: NDArray[Any]) -> NDArray[Any]:
        """Returns the part of `keypoints` [N, K, 2] to evaluate, which by default is all of it.

        A subclass may select a subset of the K keypoints. The result must have one keypoint for
        each OKS sigma.
        """
        return keypoints

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        """Returns the detections as COCO result dicts without `bbox`.

        As in COCO's keypoint results, a detection's area then comes from its keypoints' extent.
        """
        rows = self._result_rows(images, class_ids)
        return [{key: value for key, value in row.items() if key != "bbox"} for row in rows]

    def _split_dense_images(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        return images  # Keypoints can match without any overlap.

    def _configure(self, parameters: Any) -> None:
        parameters.kpt_oks_sigmas = np.array(self._oks_sigmas)


class ClassKeypointEvaluator(CocoKeypointEvaluator):
    """Computes COCO's keypoint metrics for one class, on that class's subset of the keypoints.

    The metrics' names end in the class's name.

    Args:
        category: The class's `id` and `name`.
        keypoint_ids: Maps each keypoint's name to its index in the keypoint arrays.
        sigmas: Each keypoint's OKS sigma, by its name.
    """

    def __init__(
        self,
        category: Mapping[str, Any],
        keypoint_ids: Mapping[str, int],
        sigmas: Mapping[str, float],
    ) -> None:
        missing = [name for name in keypoint_ids if name not in sigmas]
        if missing:
            raise UserError(
                f"The class {category['name']!r} has no OKS sigma for {', '.join(missing)}. Give a "
                "sigma for each of its keypoints."
            )
        super().__init__([category], [sigmas[name] for name in keypoint_ids])
        self._category_name = category["name"]
        self._keypoint_ids = list(keypoint_ids.values())

    def evaluate(self) -> dict[str, float]:
        metrics = super().evaluate()
        return {f"{tag} ByCategory/{self._category_name}": value for tag, value in metrics.items()}

    def _scored_keypoints(self, keypoints: NDArray[Any]) -> NDArray[Any]:
        if max(self._keypoint_ids) >= keypoints.shape[1]:
            raise UserError(
                f"The class {self._category_name!r} has the keypoint ids {self._keypoint_ids}, but "
                f"an image's objects have only {keypoints.shape[1]} keypoints. Give every object "
                "a row for each keypoint id, counting from 0."
            )
        return keypoints[:, self._keypoint_ids]
