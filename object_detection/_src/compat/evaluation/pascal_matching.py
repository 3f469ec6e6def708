"""Matches one image's detections to its ground truth, by PASCAL's and Open Images' rules.

A group-of box surrounds several objects of one class. Here `is_crowd` marks such a box.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.evaluation.image_dicts import mask_bounds
from object_detection._src.evaluation.pascal_evaluation import (
    FALSE_POSITIVE,
    IGNORED,
    best_matches,
    match_outcomes,
    overlap_table,
)
from object_detection._src.structures.boxes import area
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.nms import non_max_suppression


@dataclass(frozen=True)
class MatchingRules:
    """The thresholds and the logic for matching detections to ground truth.

    Objects that have `encoded_masks` are matched by mask IoU, and other objects by box IoU.

    Attributes:
        min_iou: The minimum IoU for a detection to match an object. To match a group-of box (one
            box around several objects), this fraction of the detection's area must lie inside it.
        nms_iou_threshold: The IoU threshold of the per-class NMS that runs before matching.
        nms_max_output_boxes: The maximum number of detections per class that NMS keeps.
        group_of_weight: How many objects a group-of box counts as.
    """

    min_iou: float
    nms_iou_threshold: float
    nms_max_output_boxes: int
    group_of_weight: float

    def object_weights(self, ground_truth: Instances) -> NDArray[Any]:
        """Returns how much each object [N] adds to the denominator of recall."""
        weights = np.where(ground_truth.is_crowd, self.group_of_weight, 1.0)
        return weights * (~ground_truth.difficult & ~_lacks_mask(ground_truth))

    def match(self, ground_truth: Instances, detections: Instances) -> NDArray[Any]:
        """Matches one image's detections to its ground truth, to find true and false positives.

        All unmatched detections inside a group-of box (one box around several objects) become a
        single true positive with their highest score. An unmatched detection is ignored if it
        matches the box of an object whose mask is empty.

        Returns:
            An array [M, 3] with one row for each true or false positive: its class, its score, and
            the number of objects that it counts as, which is 0 for a false positive. Ignored
            detections have no row.
        """
        masks = detections.encoded_masks is not None
        detections = self._suppressed(_with_area(detections), masks)
        is_box_only = _lacks_mask(ground_truth)
        outcomes, group_scores = self._outcomes(
            ground_truth.select(~is_box_only), detections, masks
        )
        if is_box_only.any():
            unmatched = np.flatnonzero(outcomes == FALSE_POSITIVE)
            box_outcomes, _ = self._outcomes(
                ground_truth.select(is_box_only), detections.select(unmatched), masks=False
            )
            outcomes[unmatched[box_outcomes != FALSE_POSITIVE]] = IGNORED
        rows = np.column_stack([detections.classes, detections.scores, outcomes])
        group_rows = [
            (label, score, self.group_of_weight)
            for label, score in group_scores
            if score > 0 and self.group_of_weight > 0
        ]
        return np.concatenate([rows[outcomes != IGNORED], np.reshape(group_rows, (-1, 3))])

    def localized_classes(self, ground_truth: Instances, detections: Instances) -> NDArray[Any]:
        """Returns the classes whose top-scoring detection matches a ground-truth object.

        The CorLoc (correct localization) metric counts the image as correct for these classes.
        """
        detections = _with_area(detections)
        order = np.argsort(-detections.scores, kind="stable")
        _, firsts = np.unique(detections.classes[order], return_index=True)
        top = detections.select(order[firsts])
        masks = detections.encoded_masks is not None
        return top.classes[list(best_matches(ground_truth, top, self.min_iou, masks=masks))]

    def _outcomes(
        self, ground_truth: Instances, detections: Instances, masks: bool
    ) -> tuple[NDArray[Any], list[tuple[int, float]]]:
        """Matches detections to single objects, and then the unmatched ones to group-of boxes.

        A group-of box is one box around several objects. The detections must be sorted by
        descending score.

        Returns:
            A pair. The first item [M] is each detection's outcome: `TRUE_POSITIVE`,
            `FALSE_POSITIVE` or `IGNORED`. A detection that matches only a group-of box is
            `IGNORED`. The second item has a tuple for each matched group-of box that is not marked
            as difficult: the box's class, and the highest score of the detections that match it.
        """
        objects = ground_truth.select(~ground_truth.is_crowd)
        groups = ground_truth.select(ground_truth.is_crowd)
        outcomes = match_outcomes(objects, detections, self.min_iou, masks=masks)
        group_matches = best_matches(groups, detections, self.min_iou, masks=masks, ioa=True)
        best_by_group: dict[int, tuple[int, float]] = {}
        for index, group in sorted(group_matches.items()):
            if outcomes[index] == FALSE_POSITIVE:
                outcomes[index] = IGNORED
                if not groups.difficult[group]:
                    best = (groups.classes[group], detections.scores[index])
                    best_by_group.setdefault(group, best)
        return outcomes, [best_by_group[group] for group in sorted(best_by_group)]

    def _suppressed(self, detections: Instances, masks: bool) -> Instances:
        """Returns the detections that per-class NMS keeps, by descending score."""
        ranked = detections.select(np.argsort(-detections.scores, kind="stable"))

        def ious(row: int, other_rows: NDArray[Any]) -> NDArray[Any]:
            kept = ranked.select(np.array([row]))
            return overlap_table(kept, ranked.select(other_rows), masks=masks)[0]

        kept_rows = non_max_suppression(
            ranked.classes,
            ious,
            iou_threshold=self.nms_iou_threshold,
            max_per_class=self.nms_max_output_boxes,
        )
        return ranked.select(kept_rows)


def _with_area(detections: Instances) -> Instances:
    """Drops the detections whose boxes have zero area, such as the padding in a model's output."""
    return detections.select(area(detections.boxes) > 0)


def _lacks_mask(ground_truth: Instances) -> NDArray[np.bool_]:
    """Returns bool [N]: whether each object's mask is empty, so that only its box is annotated."""
    if ground_truth.encoded_masks is None:
        return np.zeros(len(ground_truth), bool)
    return area(mask_bounds(ground_truth.encoded_masks)) == 0
