"""A video's results have their frames' times, and follow `frame_stride` and `captions`."""

import json
from pathlib import Path

import av
import numpy as np
import pytest

from object_detection import Detector, UserError
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances
from tests.support.videos import RATE, frame_times, write_video

TICKS = [0, 1, 2, 3, 9, 15, 60, 61]
TIMES = np.divide(TICKS, RATE)
FRAMES = np.zeros((len(TICKS), 96, 96, 3), np.uint8)


class CatRunner(Runner):
    """Finds a cat in the lower half of every image."""

    card = ModelCard(None, {1: "cat"})

    def _detect(self, image):
        return Instances(boxes=np.float32([[0.5, 0.1, 0.9, 0.9]]), classes=np.array([1]))


DETECTOR = Detector(CatRunner(), "model")


@pytest.fixture
def clip(tmp_path):
    """A video with a variable frame rate."""
    write_video(tmp_path / "clip.mov", FRAMES, ticks=TICKS)
    return tmp_path / "clip.mov"


@pytest.mark.parametrize("call", [DETECTOR.stream, DETECTOR.track], ids=["stream", "track"])
@pytest.mark.parametrize("stride", [1, 3, 100])
def test_frames_keep_their_numbers_and_times(call, stride, clip):
    results = list(call(clip, frame_stride=stride))
    assert [found.frame for found in results] == list(range(0, 8, stride))
    assert [found.time for found in results] == pytest.approx(TIMES[::stride], abs=1e-3)


def test_with_a_stride_the_drawn_video_keeps_its_speed_and_length(clip, tmp_path):
    written = DETECTOR.predict_files(clip, tmp_path / "out", frame_stride=3)
    rows = json.loads(Path(written.predictions).read_text())
    drawing = written.drawings[str(clip)]
    assert [row["frame"] for row in rows] == [0, 3, 6]
    assert [row["time"] for row in rows] == pytest.approx(TIMES[::3], abs=1e-3)
    assert frame_times(drawing) == pytest.approx(TIMES[::3], abs=1e-3)
    with av.open(drawing) as file:
        assert file.duration / av.time_base == pytest.approx(TIMES[-1], abs=0.3)


def test_a_stride_skips_the_arrays_of_an_iterable():
    assert [found.frame for found in DETECTOR.stream(iter(FRAMES), frame_stride=4)] == [0, 4]


def test_a_stride_says_that_it_skips_no_image_file(tmp_path, capsys):
    for name in ("a.png", "b.png"):
        DETECTOR.predict(FRAMES[0]).save(tmp_path / name)
    assert len(list(DETECTOR.stream(tmp_path, frame_stride=2))) == 2
    assert "frame_stride" in capsys.readouterr().err


@pytest.mark.parametrize("stride", [0, -2, 1.5, "2"])
def test_a_wrong_stride_is_refused(stride, clip):
    with pytest.raises(UserError, match=f"frame_stride.* is {stride!r}"):
        DETECTOR.stream(clip, frame_stride=stride)


@pytest.mark.parametrize("captions", [True, False])
def test_a_videos_captions_can_be_turned_off(captions, clip, tmp_path):
    written = DETECTOR.predict_files(clip, tmp_path / "out", captions=captions)
    with av.open(written.drawings[str(clip)]) as file:
        pixels = next(file.decode(video=0)).to_ndarray(format="rgb24")
    above_box = pixels[:44]
    assert (above_box.max() > 100) == captions and pixels[48:].max() > 100
