"""Links the detections in consecutive frames into tracks, with the `trackforge` library.

The algorithm is TrackTrack (Shim et al., CVPR 2025), on motion alone. As in ByteTrack, a Kalman
filter predicts each box, and detections with low scores continue tracks but start none. In
addition, a detection that mostly overlaps a tracked object starts no second track.
"""

import collections
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.runtime import optional_module
from object_detection._src.inference.detections import Detections
from object_detection._src.structures.boxes import iou

_HIDDEN_SECONDS = 1.5  # How long an object may go undetected and keep its id.
_CONFIRMING_SECONDS = 0.1  # How long a new object must be detected before it gets an id.
_MIN_CONFIRMING_FRAMES = 2
_MAX_MATCH_COST = 0.85  # Roughly 1 - IoU, between a predicted box and a detected box.
_DUPLICATE_IOU = 0.55
# Boxes are matched with this share of their size added on each side. Boxes then still overlap when
# an object has moved far, or when only a sliver of the object comes out from behind another.
_BOX_MARGIN = 0.3
# The library has one threshold for all classes. Scores are shifted to put each class's there.
_LIBRARY_THRESHOLD = 0.5
_VOTE_LEAD = 3  # A track changes to a class that was detected in this many more frames.


def tracking_library() -> Any:
    """Imports and returns `trackforge`, which is an optional dependency."""
    return optional_module("trackforge", "track")


@dataclass
class _Track:
    """One object's id, and the class that most of its detections agree on."""

    id: int
    class_id: int
    name: str
    last_step: int = 0
    votes: collections.Counter[int] = field(default_factory=collections.Counter)


@dataclass
class _HeldFrame:
    """A frame whose detections may still turn out to be the start of a track."""

    found: Detections
    is_confident: NDArray[np.bool_]  # [N]: whether the score reaches the class's threshold.
    tracks: dict[int, _Track]  # By row of `found`.


class Tracker:
    """Gives the objects in one video ids from 1, and counts the objects of each class.

    Args:
        rate: The number of frames that the tracker gets for each second of video.
        counts: The number of tracks by class name, which the tracker keeps up to date.
        may_delay: Whether frames may be held back until their new objects are confirmed. If not,
            an object is missing from its first few frames.
    """

    def __init__(self, rate: float, counts: collections.Counter[str], *, may_delay: bool) -> None:
        confirming_frames = max(round(_CONFIRMING_SECONDS * rate), _MIN_CONFIRMING_FRAMES)
        self._hidden_frames = max(round(_HIDDEN_SECONDS * rate), 1)
        self._delay = confirming_frames - 1 if may_delay else 0
        # The library's comparisons are strict, and in float32.
        threshold = _LIBRARY_THRESHOLD - 1e-6
        self._matcher = tracking_library().TRACKTRACK(
            det_thresh=threshold,
            init_thresh=threshold,
            match_thresh=_MAX_MATCH_COST,
            tai_thresh=_DUPLICATE_IOU,
            track_buffer=self._hidden_frames,
            min_hits=confirming_frames,
        )
        self._counts = counts
        self._tracks: dict[int, _Track] = {}  # By the library's id, whose sequence has gaps.
        self._num_tracks = 0
        self._step = 0
        self._held: collections.deque[_HeldFrame] = collections.deque()
        self._category_ids: dict[int, int] = {}

    def update(self, found: Detections, thresholds: NDArray[np.float32]) -> Iterator[Detections]:
        """Takes the next frame, and yields the tracked objects of any frame that is now final.

        Args:
            found: The frame's detections, including those with low scores.
            thresholds: [N]: the score that each detection needs to start a track.
        """
        self._step += 1
        self._category_ids.update(found.category_ids)
        frame = _HeldFrame(found, found.scores >= thresholds, {})
        scores = found.scores - thresholds + _LIBRARY_THRESHOLD
        for library_id, row in self._match(_widened(found), scores):
            if library_id not in self._tracks:
                self._tracks[library_id] = self._start_track(found, row)
            self._add(self._tracks[library_id], frame, row)
        self._forget_ended_tracks()
        self._held.append(frame)
        if len(self._held) > self._delay:
            yield self._tracked_objects(self._held.popleft())

    def finish(self) -> Iterator[Detections]:
        """Yields the frames that are still held back."""
        while self._held:
            yield self._tracked_objects(self._held.popleft())

    def _match(self, boxes: NDArray[Any], scores: NDArray[Any]) -> list[tuple[int, int]]:
        """Returns the library's id and the row of each detection that is in a confirmed track."""
        left_top = boxes[:, :2]
        xywh = np.hstack([left_top, boxes[:, 2:] - left_top]).tolist()
        # Classes play no part in matching, because a detector may confuse them in some frames.
        detections = [(box, score, 0) for box, score in zip(xywh, scores.tolist(), strict=True)]
        return [(id_, row) for id_, _, _, _, row in self._matcher.update(detections)]

    def _start_track(self, found: Detections, row: int) -> _Track:
        """Returns a track for a newly confirmed object, and adds it to the frames held back."""
        self._num_tracks += 1
        track = _Track(self._num_tracks, int(found.classes[row]), found.names[row])
        self._counts[track.name] += 1
        box = _widened(found)[row]
        for frame in reversed(self._held):
            free_rows = np.setdiff1d(np.flatnonzero(frame.is_confident), list(frame.tracks))
            boxes = _widened(frame.found)[free_rows]
            overlaps = iou(box[np.newaxis], boxes)[0]
            if not overlaps.any():
                break
            self._add(track, frame, int(free_rows[overlaps.argmax()]))
            box = boxes[overlaps.argmax()]
        return track

    def _add(self, track: _Track, frame: _HeldFrame, row: int) -> None:
        """Adds a detection to a track. A confident detection votes on the track's class."""
        frame.tracks[row] = track
        track.last_step = self._step
        if not frame.is_confident[row]:
            return
        class_id = int(frame.found.classes[row])
        track.votes[class_id] += 1
        if track.votes[class_id] >= track.votes[track.class_id] + _VOTE_LEAD:
            self._counts[track.name] -= 1
            track.class_id = class_id
            track.name = frame.found.names[row]
            self._counts[track.name] += 1

    def _forget_ended_tracks(self) -> None:
        """Drops the tracks that the library has dropped, so that memory stays flat."""
        oldest_step = self._step - self._hidden_frames
        self._tracks = {
            library_id: track
            for library_id, track in self._tracks.items()
            if track.last_step >= oldest_step
        }

    def _tracked_objects(self, frame: _HeldFrame) -> Detections:
        """Returns a frame's detections that are in a track, each with the track's id and class."""
        rows = sorted(frame.tracks)
        tracks = [frame.tracks[row] for row in rows]
        return replace(
            frame.found[np.array(rows, np.intp)],
            track_ids=np.array([track.id for track in tracks], np.int64),
            classes=np.array([track.class_id for track in tracks], np.int64),
            names=[track.name for track in tracks],
            category_ids=dict(self._category_ids),
        )


def _widened(found: Detections) -> NDArray[np.float32]:
    """Returns the boxes [N, 4] as xmin, ymin, xmax, ymax in pixels, with `_BOX_MARGIN` added."""
    boxes = found.xyxy
    margins = _BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2])
    return boxes + np.hstack([-margins, margins])
