"""`predict_files` goes on where it stopped, and ends with the files of an uninterrupted call."""

import errno
import json
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import object_detection
from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.base import files
from object_detection._src.base.errors import PartlyDone, RunError, UserError
from object_detection._src.base.outputs import ownership
from object_detection._src.base.outputs.drafts import RESUMABLE
from tests.support import buckets
from tests.support.color_detector import scoring, write_color_detector
from tests.support.disk import full_beyond, snapshot
from tests.support.videos import write_video

EVERYTHING = {"crops": True, "csv": True}
NAMES = [f"{number}.png" for number in range(6)]


class Killed(BaseException):
    """Like a kill, it makes `predict_files` save nothing."""


class Model:
    """Records the files that are predicted, and fails at one of them."""

    def __init__(self, monkeypatch):
        self.seen = []
        self._stop = None
        as_detections = Predictor._as_detections

        def watched(predictor, found, frame):
            if self._stop and len(self.seen) == self._stop[0]:
                raise self._stop[1]
            self.seen.append(Path(frame.path).name)
            return as_detections(predictor, found, frame)

        monkeypatch.setattr(Predictor, "_as_detections", watched)

    def finish(self, out="out", source="in", **options):
        """Returns the names of the files that the call predicted."""
        self.seen = []
        object_detection.load("model.onnx").predict_files(source, out, **EVERYTHING | options)
        return self.seen

    def stop_after(self, count, error=KeyboardInterrupt, **options):
        self._stop = count, error
        with pytest.raises(PartlyDone if error is KeyboardInterrupt else error):
            self.finish(**options)
        self._stop = None

    def uninterrupted(self, **options):
        self.finish("reference", **options)
        return snapshot("reference")


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_color_detector()
    Path("in").mkdir()
    for number, name in enumerate(NAMES):
        scoring(cat=number / 6, dog=0.9 * (number % 2), seed=number).save(f"in/{name}")
    return Model(monkeypatch)


def finished_files(folder):
    return {name: content for name, content in snapshot(folder).items() if RESUMABLE not in name}


@pytest.mark.parametrize("error", [KeyboardInterrupt, Killed])
def test_two_stops_repeat_nothing_and_change_nothing(error, model):
    model.stop_after(2, error)
    model.stop_after(2, error)
    assert model.finish() == NAMES[4:]
    assert snapshot("out") == model.uninterrupted()


def test_a_resumed_call_returns_the_totals_of_all_files(model):
    model.stop_after(4)
    written = object_detection.load("model.onnx").predict_files("in", "out", crops=True)
    assert model.seen == NAMES
    assert written.class_counts == {"cat": 4, "dog": 3}
    assert len(written.drawings) == 6
    assert list(written.no_detections) == [os.path.join("in", "0.png")]


def test_a_journal_that_is_cut_anywhere_is_resumed(model):
    expected = model.uninterrupted()
    model.stop_after(3, Killed)
    shutil.move("out", "killed")
    (journal,) = Path("killed").rglob("journal")
    content = journal.read_bytes()
    for damaged in (content[:-5], content[:700], content[:200] + bytes(50) + content[250:]):
        journal.write_bytes(damaged)
        shutil.copytree("killed", "out")
        assert 3 < len(model.finish()) <= 6
        assert snapshot("out") == expected
        shutil.rmtree("out")


def test_a_drawing_that_a_power_cut_emptied_is_made_again(model):
    model.stop_after(3, Killed)
    next(Path("out").rglob("1.png")).write_bytes(b"")
    assert model.finish() == ["1.png", *NAMES[3:]]
    assert snapshot("out") == model.uninterrupted()


def test_a_full_disk_is_resumed(model):
    with full_beyond(2000), pytest.raises(RunError, match="out"):
        model.finish()
    assert 0 < len(model.finish()) < 6
    assert snapshot("out") == model.uninterrupted()


@pytest.mark.parametrize("failing", ["3.png", "predictions.json"])
def test_a_failure_among_the_final_moves_is_resumed(failing, model, monkeypatch):
    model.finish(min_score=0.1)
    commit = files.commit

    def fail(source, target):
        if target.endswith(failing):
            raise OSError(errno.EIO, "Input/output error")
        commit(source, target)

    with monkeypatch.context() as patch, pytest.raises(RunError):
        patch.setattr(files, "commit", fail)
        model.finish()
    assert model.finish() == []
    assert snapshot("out") == model.uninterrupted()


@pytest.mark.parametrize("error", [KeyboardInterrupt, Killed])
def test_changed_and_new_inputs_are_predicted(error, model):
    model.stop_after(5, error)
    before = os.stat("in/3.png")
    scoring(bird=0.9).save("in/3.png")
    os.utime("in/3.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    shutil.copy("in/4.png", "in/02.png")  # 2.png loses the id 2.
    assert model.finish() == ["02.png", "2.png", "3.png", "5.png"]
    assert snapshot("out") == model.uninterrupted()


def test_a_removed_input_leaves_the_tables(model, capsys):
    model.stop_after(5, Killed)
    os.remove("in/1.png")
    assert model.finish() == ["5.png"]
    assert "1 result" in capsys.readouterr().err
    assert snapshot("out") == model.uninterrupted()


def test_a_stopped_calls_drawings_outlive_a_call_on_other_inputs(model):
    model.stop_after(3)
    drawing = Path("out/1.png").read_bytes()
    assert model.finish(source="in/5.png") == ["5.png"]
    assert Path("out/1.png").read_bytes() == drawing
    rows = json.loads(Path("out/predictions.json").read_text())
    assert {row["file_name"] for row in rows} == {"5.png"}


@pytest.mark.parametrize(
    "options",
    [
        {"min_score": 0.6},
        {"min_score": {"dog": 0.95}},
        {"max_detections": 1},
        {"classes": "dog"},
        {"tile": 64},
        {"crops": False},
        {"drawings": False},
    ],
)
def test_work_with_other_options_is_not_used(options, model):
    model.stop_after(4)
    assert model.finish(**options) == NAMES
    assert snapshot("out") == model.uninterrupted(**options)


def test_other_weights_at_the_same_path_are_not_mixed_in(model):
    model.stop_after(4)
    content = Path("model.onnx").read_bytes()
    retrained = content.replace(np.float32(255).tobytes(), np.float32(300).tobytes())
    assert retrained != content
    Path("model.onnx").write_bytes(retrained)
    assert model.finish() == NAMES
    assert snapshot("out") == model.uninterrupted()


def test_weights_that_changed_after_loading_do_not_identify_the_model(model):
    stale = object_detection.load("model.onnx")
    write_color_detector(best_threshold=0.9)
    first, second = (object_detection.load("model.onnx") for _ in range(2))
    assert first._fingerprint.digest == second._fingerprint.digest != stale._fingerprint.digest


def test_a_mistyped_command_that_is_stopped_loses_no_work(model):
    model.stop_after(4, Killed)
    model.stop_after(1, min_score=0.1)
    assert model.finish() == NAMES[4:]
    assert snapshot("out") == model.uninterrupted()


@pytest.mark.parametrize("error", [KeyboardInterrupt, Killed])
def test_a_stopped_call_leaves_finished_results_as_they_are(error, model):
    model.finish(min_score=0.1)
    before = snapshot("out")
    model.stop_after(3, error)
    assert finished_files("out") == before
    assert model.finish() == NAMES[3:]
    assert snapshot("out") == model.uninterrupted()


def test_a_drawing_that_was_edited_after_the_stop_is_kept(model):
    model.stop_after(3)
    Path("out/1.png").write_text("mine")
    with pytest.raises(UserError, match=r"1\.png would be replaced"):
        model.finish()
    assert Path("out/1.png").read_text() == "mine"


def test_a_users_file_in_the_place_of_a_crop_is_kept_and_so_is_the_work(model):
    mine = Path("out/crops/dog/1.png_1.png")
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(UserError, match=r"1\.png_1\.png"):
        model.finish()
    assert mine.read_text() == "mine"
    assert model.finish(overwrite=True) == []


def test_only_unchanged_output_about_the_same_inputs_is_removed(model):
    model.finish()
    Path("out/crops/dog/3.png_1.png").write_text("edited")
    os.remove("in/5.png")
    model.finish(crops=False, csv=False, drawings=False, min_score=0)
    kept = {name for name, content in snapshot("out").items() if content}
    about_5 = {"5.png", "crops/dog/5.png_1.png", "crops/cat/5.png_2.png"}
    assert kept == {ownership.MARKER, "predictions.json", "crops/dog/3.png_1.png", *about_5}


@pytest.mark.parametrize("track", [False, True])
def test_a_video_that_was_cut_short_is_repeated(track, model):
    write_video("in/2_clip.avi", [np.asarray(scoring(cat=0.9))] * 5, "ffv1")
    write_video("in/1_clip.avi", [np.asarray(scoring(dog=0.9))] * 5, "ffv1")
    model.stop_after(9 if track else 12, track=track)
    rows = json.loads(Path("out/predictions.json").read_text())
    assert rows[-1]["image_id"] == "2_clip.avi#3"
    seen = model.finish(track=track)
    assert (seen.count("1_clip.avi"), seen.count("2_clip.avi")) == (0, 5)
    assert snapshot("out") == model.uninterrupted(track=track)


def test_a_lost_input_folder_stops_the_call(model, monkeypatch):
    model.finish(min_score=0.1)
    before = snapshot("out")
    read = files.read

    def read_until_lost(path, *limit):
        if path.endswith("3.png"):
            os.rename("in", "lost")
        return read(path, *limit)

    monkeypatch.setattr(files, "read", read_until_lost)
    with pytest.raises(RunError, match="in"):
        model.finish()
    assert finished_files("out") == before


def test_a_second_call_into_the_same_folder_is_refused(model, monkeypatch):
    detector = object_detection.load("model.onnx")
    is_running = threading.Event()
    may_go_on = threading.Event()
    as_detections = Predictor._as_detections

    def waiting(*arguments):
        is_running.set()
        may_go_on.wait(30)
        return as_detections(*arguments)

    monkeypatch.setattr(Predictor, "_as_detections", waiting)
    first = threading.Thread(target=model.finish)
    first.start()
    is_running.wait(30)
    try:
        with pytest.raises(UserError, match=r"Another command.* out"):
            detector.predict_files("in", "out", 0.9)
    finally:
        may_go_on.set()
        first.join()
    assert snapshot("out") == model.uninterrupted()


def test_a_folder_that_version_0_2_wrote_is_taken_over(model):
    Path("out/.partial-abcd_123/new").mkdir(parents=True)  # The draft of a killed command.
    os.utime("out/.partial-abcd_123", (0, 0))
    claims = {}
    for name in ("1.png", "other.png", "predictions.json"):
        Path("out", name).write_text("old")
        claims[name] = [ownership.fingerprint(f"out/{name}")]
    Path("out", ownership.MARKER).write_text(json.dumps({"files": claims}, indent=1))
    model.stop_after(3)
    assert Path("out/predictions.json").read_text() == "old"
    assert model.finish() == NAMES[3:]
    result = snapshot("out")
    expected = model.uninterrupted() | {"other.png": b"old"}
    del result[ownership.MARKER], expected[ownership.MARKER]
    assert result == expected
    assert os.path.join("out", "other.png") in ownership.written_by_us("out")


def test_a_bucket_is_resumed(model, monkeypatch, tmp_path):
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(tmp_path / "cache"))
    expected = {name: content for name, content in model.uninterrupted().items() if content}
    with buckets.s3(monkeypatch) as bucket:
        for name in NAMES:
            files.copy(f"in/{name}", f"{bucket}/in/{name}")
        places = {"source": f"{bucket}/in", "out": f"{bucket}/out"}
        model.stop_after(3, **places)
        assert model.finish(**places) == NAMES[3:]
        assert {name: files.read(f"{bucket}/out/{name}") for name in expected} == expected
    assert not list(Path("cache", RESUMABLE).glob("*"))
