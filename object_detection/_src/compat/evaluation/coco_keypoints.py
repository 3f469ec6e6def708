"""COCO's keypoint metrics for one class, with upstream's arguments and metric names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from object_detection._src.evaluation.coco_summary import UPSTREAM_KEYPOINT_METRICS
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.keypoint_evaluation import ClassKeypointEvaluator

_DEFAULT_SIGMA = 0.05


class CocoKeypointEvaluator(ClassKeypointEvaluator):
    """Computes one class's keypoint mAP and recall, by object keypoint similarity (OKS).

    The metrics have names such as "Keypoints_Precision/mAP ByCategory/person".

    The recall metrics keep upstream's names, in which the number is misleading: it is not the limit
    on detections per image, which is always 20. "AR@1" is the mean recall over all OKS thresholds,
    "AR@10" is the recall at an OKS of 0.5, and "AR@100" is the recall at 0.75.

    Args:
        category_id: The class's id. Objects of other classes are ignored.
        category_keypoints: A dict for each of the class's keypoints, with its `name`, and its `id`,
            which is its index in the keypoint arrays.
        class_text: The class's name.
        oks_sigmas: Each keypoint's OKS sigma, by name. The default is 0.05 for all keypoints.
    """

    _METRICS = UPSTREAM_KEYPOINT_METRICS

    def __init__(
        self,
        category_id: int,
        category_keypoints: Iterable[Mapping[str, Any]],
        class_text: str,
        oks_sigmas: Mapping[str, float] | None = None,
    ) -> None:
        ids = {keypoint["name"]: keypoint["id"] for keypoint in category_keypoints}
        sigmas = oks_sigmas or dict.fromkeys(ids, _DEFAULT_SIGMA)
        super().__init__({"id": category_id, "name": class_text}, ids, sigmas)

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        """Returns the detections as COCO result dicts that include `bbox`.

        As in upstream, a detection's area then comes from its box and not from its keypoints.
        """
        return self._result_rows(images, class_ids)
