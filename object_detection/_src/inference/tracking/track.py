"""Defines `Track`: one tracked object's id, class and constant-velocity motion model."""

import collections
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.structures.boxes import area

_VOTE_LEAD = 3  # A track switches class once another class leads by this many detections.
_WHOLE_AREA_QUANTILE = 0.7  # This quantile of a track's box areas estimates the unoccluded area.
# The range of box areas, relative to the unoccluded area, that the motion model uses. A smaller box
# shows a partly occluded object, and a larger box includes a second object.
_WHOLE_SHARES = (0.8, 1.25)


class _Motion(NamedTuple):
    """A box that moves at a constant velocity."""

    step: float
    box: NDArray[Any]  # [4], at `step`.
    velocity: NDArray[Any]  # [4]: the change of `box` in one step.


class Track:
    """One tracked object. Its boxes are ymin, xmin, ymax, xmax, as fractions of the frame.

    Attributes:
        id: The object's number within its video, from 1.
        class_id: The object's class. It changes once another class has been detected `_VOTE_LEAD`
            times more often.
        name: That class's name.
        last_step: The last step (the tracker's frame count) in which the object was detected.
        last_confident_step: The last step with a detection whose score could start a track.
        tracklet: The id of the tracklet (short-term track) that currently follows the object.
    """

    def __init__(self, id_: int, class_id: int, name: str, history_length: int) -> None:
        self.id = id_
        self.class_id = class_id
        self.name = name
        self.last_step = 0
        self.last_confident_step = 0
        self.tracklet: int | None = None
        self._votes: collections.Counter[int] = collections.Counter()
        self._steps: collections.deque[int] = collections.deque(maxlen=history_length)
        self._boxes: collections.deque[NDArray[Any]] = collections.deque(maxlen=history_length)
        self._motion: _Motion | None = None

    def add_box(self, step: int, box: NDArray[Any]) -> None:
        """Records the object's box [4] in frame `step`, which must be later than `last_step`."""
        self.last_step = step
        self._steps.append(step)
        self._boxes.append(box)
        self._motion = None

    def vote(self, class_id: int, name: str) -> None:
        """Counts a detection's class as one vote on the track's class.

        The track changes class once another class has `_VOTE_LEAD` more votes than its current one.
        """
        self._votes[class_id] += 1
        if self._votes[class_id] >= self._votes[self.class_id] + _VOTE_LEAD:
            self.class_id = class_id
            self.name = name

    def expected_box(self, step: int) -> NDArray[Any]:
        """Predicts the object's unoccluded box [4] in frame `step`, assuming constant velocity."""
        if self._motion is None:
            self._motion = self._fit_motion()
        return self._motion.box + self._motion.velocity * (step - self._motion.step)

    def _fit_motion(self) -> _Motion:
        """Fits a constant-velocity model to the recent boxes in which the object is not occluded.

        Occluded boxes are left out because, as an object moves behind another, its box shrinks and
        the box's centre slows down. A Kalman filter would mistake that for the object's motion, and
        then lose the object.
        """
        boxes = np.array(self._boxes)
        areas = area(boxes)
        whole_area = np.sort(areas)[int(_WHOLE_AREA_QUANTILE * len(areas))]
        smallest, largest = (share * whole_area for share in _WHOLE_SHARES)
        is_whole = (smallest <= areas) & (areas <= largest)
        boxes = boxes[is_whole]
        steps = np.array(self._steps)[is_whole]
        middle_step = steps.mean()
        velocity = np.zeros(2)
        if len(steps) > 1:
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2
            offsets = steps - middle_step
            velocity = offsets @ centres / (offsets @ offsets)  # The least-squares slope.
        return _Motion(middle_step, boxes.mean(axis=0), np.tile(velocity, 2))
