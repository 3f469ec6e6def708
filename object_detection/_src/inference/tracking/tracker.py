"""Joins tracklets into tracks, so that an object keeps its id while it is occluded.

A tracklet is a short-term track, without long gaps. A new tracklet continues an occluded object's
track if it starts at that object's predicted position. Otherwise it starts a new track.

Where objects cross, a tracklet may jump from one object to the other. If the tracklet then matches
another track's predicted box clearly better, it is reassigned to that track.

The tracks are also counted by class.
"""

import collections
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.inference.detections import Detections
from object_detection._src.inference.tracking.track import Track
from object_detection._src.inference.tracking.tracklets import TrackletMatcher, with_margin
from object_detection._src.structures.boxes import ioa_of_first, iou

_HIDDEN_SECONDS = 2.0  # How long an object may go undetected and keep its id.
_TRACKLET_GAP_SECONDS = 0.2  # How long an object may go undetected and keep its tracklet.
_HISTORY_SECONDS = 1.5  # How much of an object's path is used to predict where it reappears.
_CONFIRMING_SECONDS = 0.1  # How long a new object must be detected before it gets an id.
_MIN_FRAMES = 2  # Each of the durations above is at least this many frames.
_SAME_OBJECT_IOU = 0.7  # Boxes that overlap more are one object, even if their classes differ.
_MIN_REAPPEARING_IOA = 0.3  # The share of a new box that must lie in a hidden object's box.
_MAX_NEW_OBJECT_IOA = 0.5  # How much a new object may overlap a tracked object of its class.
_MIN_SHARE_IN_VIEW = 0.3  # A track ends if less of its predicted box is inside the frame.
# The match score of a detection and a track is the IoU with the predicted box, plus these bonuses.
_SAME_TRACKLET_BONUS = 0.25
_SAME_CLASS_BONUS = 0.1
_WHOLE_FRAME = np.array([[0.0, 0.0, 1.0, 1.0]])


@dataclass
class _Step:
    """One frame's detections, and the tracks that they belong to."""

    number: int
    found: Detections
    is_confident: NDArray[np.bool_]  # [N]: whether the score reaches the class's threshold.
    tracks: dict[int, Track] = field(default_factory=dict)  # By row of `found`.


class Tracker:
    """Tracks the objects in one video, gives each an id from 1, and counts them by class.

    Args:
        rate: The frame rate in frames per second, after any frame stride.
        counts: The number of tracks by class name, which the tracker keeps up to date.
        may_delay: Whether frames may be held back until their new objects are confirmed. If not,
            an object is missing from its first few frames.
    """

    def __init__(self, rate: float, counts: collections.Counter[str], *, may_delay: bool) -> None:
        def frames_in(seconds: float) -> int:
            return max(round(seconds * rate), _MIN_FRAMES)

        confirming_frames = frames_in(_CONFIRMING_SECONDS)
        self._matcher = TrackletMatcher(confirming_frames, frames_in(_TRACKLET_GAP_SECONDS))
        self._hidden_frames = frames_in(_HIDDEN_SECONDS)
        self._history_frames = frames_in(_HISTORY_SECONDS)
        self._delay = confirming_frames - 1 if may_delay else 0
        self._counts = counts
        self._tracks: list[Track] = []
        self._num_tracks = 0
        self._num_steps = 0
        self._held: collections.deque[_Step] = collections.deque()
        self._category_ids: dict[int, int] = {}

    def update(self, found: Detections, thresholds: NDArray[np.float32]) -> Iterator[Detections]:
        """Tracks the next frame's detections, and yields one frame's tracked objects or nothing.

        Without `may_delay`, this frame is yielded. With `may_delay`, the output lags a few frames
        behind the input, so that new objects can be confirmed first. The first calls then yield
        nothing.

        Args:
            found: The frame's detections, including those with low scores.
            thresholds: [N]: the score that each detection needs to start a track.
        """
        self._num_steps += 1
        self._category_ids.update(found.category_ids)
        is_distinct = ~_duplicates(found.boxes, found.scores - thresholds)
        found = found[is_distinct]
        thresholds = thresholds[is_distinct]
        step = _Step(self._num_steps, found, found.scores >= thresholds)
        rows = self._matcher.match(found, thresholds)
        for tracklet, track in self._assign(step, rows).items():
            self._continue(track, tracklet, step, rows.pop(tracklet))
        for tracklet in sorted(rows, key=rows.__getitem__):  # By descending score.
            if _is_new_object(step, rows[tracklet]):
                track = self._new_track(found, rows[tracklet])
                self._continue(track, tracklet, step, rows[tracklet])
        self._tracks = [track for track in self._tracks if not self._has_ended(track, step)]
        self._held.append(step)
        if len(self._held) > self._delay:
            yield self._tracked_objects(self._held.popleft())

    def finish(self) -> Iterator[Detections]:
        """Yields the tracked objects of the delayed frames that `update` has not yet yielded."""
        while self._held:
            yield self._tracked_objects(self._held.popleft())

    def _assign(self, step: _Step, rows: dict[int, int]) -> dict[int, Track]:
        """Matches tracklets to existing tracks, and returns the matched tracks by tracklet id.

        Args:
            step: The frame.
            rows: Maps a tracklet's id to the index of its detection in the frame.
        """
        if not rows or not self._tracks:
            return {}
        tracklets = list(rows)
        indices = list(rows.values())
        boxes = with_margin(step.found.boxes[indices])
        expected = np.array([track.expected_box(step.number) for track in self._tracks])
        expected = with_margin(expected)
        # Each of these is [tracklets, tracks].
        is_same_tracklet = np.array(
            [[track.tracklet == tracklet for track in self._tracks] for tracklet in tracklets]
        )
        track_classes = [track.class_id for track in self._tracks]
        is_same_class = np.equal.outer(step.found.classes[indices], track_classes)
        is_allowed = is_same_tracklet | (ioa_of_first(boxes, expected) >= _MIN_REAPPEARING_IOA)
        fits = iou(boxes, expected)
        fits += _SAME_TRACKLET_BONUS * is_same_tracklet + _SAME_CLASS_BONUS * is_same_class
        return {tracklets[i]: self._tracks[j] for i, j in _best_pairs(fits, is_allowed)}

    def _new_track(self, found: Detections, row: int) -> Track:
        self._num_tracks += 1
        name = found.names[row]
        self._counts[name] += 1
        track = Track(self._num_tracks, int(found.classes[row]), name, self._history_frames)
        self._tracks.append(track)
        return track

    def _continue(self, track: Track, tracklet: int, step: _Step, row: int) -> None:
        """Adds a frame's detection at index `row` to `track`, and assigns `tracklet` to that track.

        If the tracklet is new to the track, the object's earlier detections are added too, from the
        frames that have not been yielded yet.
        """
        if track.tracklet != tracklet:
            for other in self._tracks:
                if other.tracklet == tracklet:
                    other.tracklet = None
            track.tracklet = tracklet
            for earlier_step, earlier_row in self._held_detections(step.found.boxes[row], track):
                self._add(track, earlier_step, earlier_row)
        self._add(track, step, row)

    def _has_ended(self, track: Track, step: _Step) -> bool:
        """Returns whether an object has been hidden for too long, or has left the frame.

        A track ends at the frame's edge so that an object entering there does not inherit its id.
        """
        if track.last_confident_step == step.number:
            return False
        expected_box = track.expected_box(step.number)
        has_left = ioa_of_first(expected_box[np.newaxis], _WHOLE_FRAME).item() < _MIN_SHARE_IN_VIEW
        return has_left or step.number - track.last_step > self._hidden_frames

    def _held_detections(self, box: NDArray[Any], track: Track) -> list[tuple[_Step, int]]:
        """Finds a newly confirmed object's earlier detections, in the frames not yet yielded.

        Starting from the object's current `box` [4], boxes are matched backwards in time by
        overlap. Returns the frame and the index of each earlier detection, earliest first.
        """
        detections: list[tuple[_Step, int]] = []
        for step in reversed(self._held):
            overlaps = iou(with_margin(box[np.newaxis]), with_margin(step.found.boxes))[0]
            overlaps[~step.is_confident] = 0
            overlaps[list(step.tracks)] = 0
            if step.number <= track.last_step or not overlaps.any():
                break
            row = int(overlaps.argmax())
            detections.insert(0, (step, row))
            box = step.found.boxes[row]
        return detections

    def _add(self, track: Track, step: _Step, row: int) -> None:
        """Adds a detection to a track. A confident detection votes on the track's class."""
        step.tracks[row] = track
        track.add_box(step.number, step.found.boxes[row])
        if step.is_confident[row]:
            track.last_confident_step = step.number
            self._counts[track.name] -= 1
            track.vote(int(step.found.classes[row]), step.found.names[row])
            self._counts[track.name] += 1

    def _tracked_objects(self, step: _Step) -> Detections:
        """Returns a frame's detections that are in a track, each with the track's id and class."""
        rows = sorted(step.tracks)
        tracks = [step.tracks[row] for row in rows]
        return replace(
            step.found[np.array(rows, np.intp)],
            track_ids=np.array([track.id for track in tracks], np.int64),
            classes=np.array([track.class_id for track in tracks], np.int64),
            names=[track.name for track in tracks],
            category_ids=dict(self._category_ids),
        )


def _is_new_object(step: _Step, row: int) -> bool:
    """Returns whether an unmatched detection should start a new track.

    The detection, at index `row` of the frame, must reach its score threshold. It must also not
    overlap heavily with a tracked object of its class. That is because in a crowd a detector adds
    false boxes around parts of objects, or around two objects. As a result, a real object behind a
    tracked object gets its id only once it emerges.
    """
    found = step.found
    neighbours = [other for other in step.tracks if found.classes[other] == found.classes[row]]
    box = found.boxes[row : row + 1]
    neighbour_boxes = found.boxes[neighbours]
    overlaps = np.maximum(ioa_of_first(box, neighbour_boxes), ioa_of_first(neighbour_boxes, box).T)
    return bool(step.is_confident[row] and np.all(overlaps <= _MAX_NEW_OBJECT_IOA))


def _duplicates(boxes: NDArray[Any], scores: NDArray[Any]) -> NDArray[np.bool_]:
    """Returns bool [N]: whether each of `boxes` [N, 4] duplicates a higher-scoring box."""
    order = np.argsort(-scores, kind="stable")
    overlaps = np.triu(iou(boxes[order], boxes[order]), k=1)
    is_duplicate = np.zeros(len(boxes), bool)
    is_duplicate[order] = (overlaps > _SAME_OBJECT_IOU).any(axis=0)
    return is_duplicate


def _best_pairs(fits: NDArray[Any], is_allowed: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Greedily matches the rows and columns of the scores `fits` [M, N], highest score first.

    Returns `(row, column)` pairs, chosen only where `is_allowed` [M, N] is true.
    """
    columns_by_row: dict[int, int] = {}
    taken_columns = set()
    order = np.argsort(-fits[is_allowed], kind="stable")
    for row, column in np.argwhere(is_allowed)[order].tolist():
        if row not in columns_by_row and column not in taken_columns:
            columns_by_row[row] = column
            taken_columns.add(column)
    return list(columns_by_row.items())
