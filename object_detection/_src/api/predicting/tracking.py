"""Follows objects from frame to frame, and counts them."""

import collections
import functools
import itertools
from collections.abc import Generator, Iterable, Iterator

from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.api.predicting.selection import MinScores
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.sources import Footage, Frame
from object_detection._src.inference.tracking.tracker import Tracker
from object_detection._src.inference.tracking.tracklets import tracking_library

# The score threshold for continuing a track, as a fraction of the threshold for starting one.
_CONTINUING_SHARE = 1 / 3


class Tracks(Iterator[Detections]):
    """An iterator over each frame's tracked objects, which `Detector.track` returns.

    Each item is a `Detections` with `track_ids`. The ids start from 1 in each video.

    Example:
        tracks = detector.track("clip.mp4")
        for found in tracks:
            print(found.time, found.track_ids, found.names)
        print(tracks.counts)
    """

    def __init__(
        self, predictor: Predictor, frames: Iterable[Frame], *, is_live: bool = False
    ) -> None:
        tracking_library()  # A missing extra is reported now, and not at the first frame.
        self._counts: collections.Counter[str] = collections.Counter()
        self._results = _tracked(predictor, frames, self._counts, is_live=is_live)

    def __next__(self) -> Detections:
        return next(self._results)

    @property
    def counts(self) -> dict[str, int]:
        """The number of objects tracked so far by class name, most frequent first."""
        return {name: count for name, count in self._counts.most_common() if count}

    def close(self) -> None:
        """Stops tracking before the last frame, and closes the video or the camera."""
        self._results.close()


def _tracked(
    predictor: Predictor,
    frames: Iterable[Frame],
    counts: collections.Counter[str],
    *,
    is_live: bool,
) -> Generator[Detections, None, None]:
    """Yields each frame's tracked objects, with a new tracker for each video or image sequence.

    Args:
        predictor: The model. Its score thresholds are the minimum for starting a track.
        frames: The frames in order of time.
        counts: Is updated with the number of tracks by class name.
        is_live: Whether to yield each frame's result before the next frame is taken.
    """
    min_scores = predictor.selection.min_scores
    lenient = predictor.with_min_scores(_scaled(min_scores, _CONTINUING_SHARE))
    detect = functools.partial(map, lenient) if is_live else lenient.each
    for footage, its_frames in itertools.groupby(frames, lambda frame: frame.footage):
        rate = (footage or Footage.of_images()).rate
        tracker = Tracker(rate, counts, may_delay=not is_live)
        try:
            for found in detect(its_frames):
                yield from tracker.update(found, min_scores.of(found.classes))
        except (Exception, KeyboardInterrupt):
            yield from tracker.finish()  # The frames before an error keep their results.
            raise
        yield from tracker.finish()


def _scaled(min_scores: MinScores, factor: float) -> MinScores:
    by_class = {class_id: factor * score for class_id, score in min_scores.by_class.items()}
    return MinScores(factor * min_scores.default, by_class)
