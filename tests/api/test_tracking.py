"""`Detector.track` gives each object one id, and counts the objects."""

import itertools
import json
import sys
from pathlib import Path

import av
import motmetrics
import numpy as np
import pytest
from PIL import Image

import object_detection
from benchmarks import counting, crossing_shapes
from object_detection import Detector, UserError
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.cli import verbs
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances
from tests.support.videos import write_video
from tests.support.weak_detector import WeakDetector, index_frames

CAT, DOG = 1, 2


class ScriptedRunner(Runner):
    """Detects `script[n]` in a frame whose pixels are n: rows of left, top, class and score.

    Each object is a square whose side is a tenth of the frame's, with a mask and a keypoint.
    """

    def __init__(self, script, best_threshold=None):
        self.card = ModelCard(None, {CAT: "cat", DOG: "dog"}, best_threshold=best_threshold)
        self.frames = [np.full((100, 100, 3), number, np.uint8) for number in range(len(script))]
        self._script = script

    def _detect(self, image):
        lefts, tops, classes, scores = np.float32(self._script[image[0, 0, 0]]).reshape(-1, 4).T
        corners = np.c_[tops, lefts] / 100
        return Instances(
            boxes=np.c_[corners, corners + 0.1],
            classes=classes,
            scores=scores,
            box_masks=np.ones((len(scores), 4, 4), np.float32),
            keypoints=corners[:, None] + 0.05,
            keypoint_scores=scores[:, None],
        )


def tracked(script, *, best_threshold=None, **options):
    """Returns each frame's tracked objects, and the counts."""
    runner = ScriptedRunner(script, best_threshold)
    tracks = Detector(runner, "model").track(runner.frames, **options)
    return list(tracks), tracks.counts


def ids_of(results):
    return [found.track_ids.tolist() for found in results]


@pytest.fixture(scope="module")
def detector(demo_file):
    return object_detection.load(demo_file("float32.onnx"))


@pytest.mark.parametrize("make_scene", [crossing_shapes.lanes, crossing_shapes.junction])
def test_a_trained_model_counts_shapes_that_cross_and_hide(make_scene, detector):
    scene = make_scene(1, 2)
    assert counting.tracked_counts(detector, scene) == scene.counts


@pytest.mark.parametrize("seed", range(3))
def test_low_scores_misses_and_wrong_classes_leave_the_count_exact(seed):
    scene = crossing_shapes.lanes(seed)
    tracks = Detector(WeakDetector(scene, seed), "model").track(index_frames(scene))
    assert {id_ for found in tracks for id_ in found.track_ids} == set(range(1, 13))
    assert tracks.counts == scene.counts


def test_an_object_has_its_id_from_its_first_frame():
    results, counts = tracked([[]] * 2 + [[(n, 40, CAT, 0.9)] for n in range(5)])
    assert ids_of(results) == [[]] * 2 + [[1]] * 5
    assert [found.frame for found in results] == list(range(7)) and counts == {"cat": 1}


def test_a_flicker_gets_no_id():
    assert tracked([[], [(40, 40, CAT, 0.9)], [(40, 40, CAT, 0.9)], [], []])[1] == {}


@pytest.mark.parametrize(("hidden_frames", "count"), [(3, 1), (55, 1), (65, 2)])
def test_a_hidden_object_keeps_its_id_for_two_seconds(hidden_frames, count):
    script = [[(n * 0.8, 40, CAT, 0.9)] for n in range(20 + hidden_frames)]
    script[10 : 10 + hidden_frames] = [[]] * hidden_frames
    assert tracked(script)[1] == {"cat": count}


def test_an_object_that_enters_where_another_just_left_is_new():
    leaving = [[(left, 40, CAT, 0.9)] for left in range(30, -8, -2)]
    assert tracked([*leaving, [], [], [], *leaving[::-1]])[1] == {"cat": 2}


def test_an_object_that_stops_at_the_edge_keeps_its_id():
    script = [[(max(left, -5), 40, CAT, 0.9)] for left in range(30, -100, -2)]
    assert tracked(script)[1] == {"cat": 1}


def test_an_object_that_reappears_as_another_vanishes_keeps_its_own_id():
    script = [[(20 + n, 40, CAT, 0.9), (80 - n, 43, CAT, 0.8)] for n in range(60)]
    for n in range(15, 27):
        del script[n][0]
    for n in range(27, 40):
        del script[n][1]
    results, counts = tracked(script)
    assert counts == {"cat": 2} and ids_of(results)[0] == ids_of(results)[-1] == [1, 2]


@pytest.mark.parametrize(("class_id", "count"), [(CAT, 1), (DOG, 2)])
def test_a_box_mostly_on_a_tracked_object_is_new_only_in_another_class(class_id, count):
    _, counts = tracked([[(40, 40, CAT, 0.9), (44, 40, class_id, 0.6)]] * 9)
    assert sum(counts.values()) == count


@pytest.mark.parametrize(
    ("score", "options", "counts"),
    [
        (0.25, {}, {}),
        (0.25, {"best_threshold": 0.2}, {"cat": 1}),
        (0.25, {"min_score": 0.25}, {"cat": 1}),
        (0.45, {"best_threshold": 0.41, "min_score": "best"}, {"cat": 1}),
        (0.35, {"best_threshold": 0.41, "min_score": "best"}, {}),
        (0.9, {"classes": ["dog"]}, {}),
    ],
)
def test_tracks_start_at_the_models_threshold(score, options, counts):
    assert tracked([[(40, 40, CAT, score)]] * 5, **options)[1] == counts


def test_a_track_continues_down_to_a_third_of_the_threshold():
    script = [[(40, 40, CAT, score)] for score in (0.9, 0.9, 0.9, 0.21, 0.19)]
    assert ids_of(tracked(script, min_score=0.6)[0]) == [[1], [1], [1], [1], []]


def test_an_object_is_counted_once_in_its_usual_class():
    both = [(40, 40, DOG, 0.9), (40.5, 40, CAT, 0.8)]
    results, counts = tracked([[(40, 40, CAT, 0.9)]] * 3 + [both] * 10 + [[(40, 40, CAT, 0.9)]])
    assert counts == {"dog": 1} and ids_of(results) == [[1]] * 14
    assert results[-1].names == ["dog"]


def test_ids_stay_with_their_masks_and_keypoints():
    script = [[(10, 10, CAT, 0.5 + n / 20), (70, 60, DOG, 0.72)] for n in range(8)]
    results, _ = tracked(script)
    assert ids_of(results)[0] == ids_of(results)[-1][::-1]
    for each in itertools.chain(*results):
        left, top = (10, 10) if each.name == "cat" else (70, 60)
        assert each.track_id == (2 if each.name == "cat" else 1)
        assert np.argwhere(each.mask).mean(axis=0) == pytest.approx([top + 4.5, left + 4.5], abs=1)
        (keypoint,) = each.keypoints.values()
        assert keypoint[:2] == pytest.approx((left + 5, top + 5))


def test_a_tracked_object_shows_its_id_everywhere():
    (*_, found), _ = tracked([[(10, 10, CAT, 0.9), (70, 60, DOG, 0.8)]] * 3)
    assert [row["track_id"] for row in json.loads(found.to_json())] == [1, 2]
    assert found[1:].to_supervision().tracker_id.tolist() == [2]
    assert [mark.caption for mark in found._marks()] == ["cat #1", "dog #2"]


def test_an_object_keeps_its_id_from_tile_to_tile(detector):
    frames = []
    for left in range(120, 230, 6):
        frames.append(np.full((192, 384, 3), 60, np.uint8))
        frames[-1][70:120, left : left + 50] = (240, 200, 40)
    tracks = detector.track(frames, tile=192, classes=["square"])
    assert ids_of(tracks) == [[1]] * len(frames)


def test_each_video_has_its_own_ids_and_the_counts_add_up(tmp_path):
    runner = ScriptedRunner([[(40, 40, CAT, 0.9)]] * 3)
    for name in ("a.avi", "b.avi"):
        write_video(tmp_path / name, runner.frames, "ffv1")
    tracks = Detector(runner, "model").track(tmp_path)
    assert ids_of(tracks) == [[1]] * 6 and tracks.counts == {"cat": 2}


def test_a_cameras_frames_come_without_delay_and_it_is_released(tmp_path, monkeypatch):
    runner = ScriptedRunner([[(40, 40, CAT, 0.9)]] * 9)
    runner.batch_size = 4
    write_video(tmp_path / "camera.avi", runner.frames, "ffv1")
    camera = av.open(str(tmp_path / "camera.avi"))
    monkeypatch.setattr(av, "open", lambda *_, **__: camera)
    runner._script[4:] = []  # Running ahead would fail.
    tracks = Detector(runner, "model").track(0)
    assert ids_of(itertools.islice(tracks, 4)) == [[], [], [1], [1]]
    tracks.close()
    assert len(camera.streams) == 0  # As in a closed container.


def test_the_frames_before_an_error_keep_their_results():
    runner = ScriptedRunner([[(40, 40, CAT, 0.9)]] * 4)
    tracks = Detector(runner, "model").track([*runner.frames, b"no image"])
    assert ids_of(itertools.islice(tracks, 4)) == [[1]] * 4
    with pytest.raises(UserError):
        next(tracks)


def test_the_shell_writes_tracks_that_motmetrics_reads(project, demo_file):
    scene = crossing_shapes.lanes(1, num_rounds=1)
    counting.write_clip(scene, "clip.mp4")
    command = ["predict", str(demo_file("float32.onnx")), "clip.mp4", "--out=out", "--track"]
    project.run(verbs.main, *command, "--frame_stride=2").succeeds("Tracked 4 objects")
    table = motmetrics.io.loadtxt("out/tracks/clip.txt", fmt="mot15-2D")
    rows = json.loads(Path("out/predictions.json").read_text())
    assert list(table.index) == [(row["frame"] + 1, row["track_id"]) for row in rows]
    boxes = table[["X", "Y", "Width", "Height"]] + [1, 1, 0, 0]  # motmetrics subtracts a pixel.
    np.testing.assert_allclose(boxes, [row["bbox"] for row in rows], atol=0.011)
    np.testing.assert_allclose(table["Confidence"], [row["score"] for row in rows])


def test_untracked_detections_have_no_mot_lines(detector):
    with pytest.raises(UserError, match=r"Detector\.track"):
        detector.predict(Image.new("RGB", (8, 8))).to_mot()


def test_a_missing_extra_gives_the_install_command(detector, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "trackforge", None)
    with pytest.raises(UserError, match=r'pip install "\.\[track\]"'):
        detector.track([])
    with pytest.raises(UserError, match=r'pip install "\.\[track\]"'):
        detector.predict_files("clip.mp4", tmp_path / "out", track=True)
