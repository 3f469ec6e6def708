"""Links the detections in consecutive frames into tracklets, with the `trackforge` library.

A tracklet is the part of a track in which the object is never out of sight for more than a moment.
The library's algorithm is TrackTrack. As in ByteTrack, a Kalman filter predicts each box, and
detections with low scores continue tracklets but start none. In addition, a detection that mostly
overlaps a tracked object starts no second tracklet.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.runtime import optional_module
from object_detection._src.inference.detections import Detections

# A match costs (1 - IoU) / 2, plus 0.125 for another class and 0.2 for a low score. So a confident
# detection of the same class needs little overlap, and any other detection needs more.
_MAX_MATCH_COST = 0.5
_DUPLICATE_IOU = 0.7  # Above this IoU with a tracked object, a detection starts no tracklet.
_BOX_MARGIN = 0.3  # As a share of the box's height or width.
# The library has one score threshold for all classes. So each score is shifted by the difference
# between this value and its own class's threshold.
_LIBRARY_THRESHOLD = 0.5
# The library ignores classes, but compares appearance vectors by their cosine distance. These
# vectors stand for classes, and are 0.25 apart. Classes whose ids differ by 32 share a vector.
_CLASS_VECTORS = np.hstack([np.eye(32), np.full((32, 1), np.sqrt(3))])


def tracking_library() -> Any:
    """Imports and returns `trackforge`, which is an optional dependency."""
    return optional_module("trackforge", "track")


def with_margin(boxes: NDArray[Any]) -> NDArray[Any]:
    """Returns boxes [N, 4], given as two opposite corners, with a margin on each side.

    With the margin, an object's boxes in two frames still overlap when the object has moved far.
    """
    margins = _BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2])
    return boxes + np.hstack([-margins, margins])


class TrackletMatcher:
    """Assigns the detections in one video's frames to tracklets.

    Args:
        confirming_frames: The number of consecutive detections that confirm a new tracklet.
        max_gap_frames: The number of consecutive missed frames that a tracklet survives.
    """

    def __init__(self, confirming_frames: int, max_gap_frames: int) -> None:
        threshold = _LIBRARY_THRESHOLD - 1e-6  # The library's comparisons are strict.
        self._tracker = tracking_library().TRACKTRACK(
            det_thresh=threshold,
            init_thresh=threshold,
            match_thresh=_MAX_MATCH_COST,
            tai_thresh=_DUPLICATE_IOU,
            track_buffer=max_gap_frames,
            min_hits=confirming_frames,
        )

    def match(self, found: Detections, thresholds: NDArray[np.float32]) -> dict[int, int]:
        """Assigns the next frame's detections to tracklets (short-term tracks).

        `thresholds` [N] has the score that each detection needs to start a tracklet. Returns a dict
        from each confirmed tracklet's id to the index of its detection in `found`.
        """
        boxes = with_margin(found.xyxy)
        xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        scores = np.clip(found.scores - thresholds + _LIBRARY_THRESHOLD, 0, 1)
        detections = list(zip(xywh.tolist(), scores.tolist(), found.classes.tolist(), strict=True))
        appearances = _CLASS_VECTORS[found.classes % len(_CLASS_VECTORS)].tolist()
        matches = self._tracker.update(detections, appearances)
        return {tracklet: row for tracklet, *_, row in matches}
