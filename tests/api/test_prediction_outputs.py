"""The crops, tables and tracks that `predict_files` writes."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.mask import decode

import object_detection
from object_detection._src.api.detector import Detector
from object_detection._src.api.predicting.output_names import class_folders
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import PartlyDone, UserError
from object_detection._src.base.outputs.ownership import MARKER
from object_detection._src.cli import verbs
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances
from tests.support.color_detector import scoring, write_color_detector
from tests.support.disk import snapshot
from tests.support.videos import write_video


class PoseRunner(Runner):
    """Finds one object, with a mask and two keypoints, in the middle of every image."""

    card = ModelCard(None, {1: "person"})

    def __init__(self, batch_size=1, max_width=None, max_batches=None):
        self.batch_size = batch_size
        self.batch_sizes = []
        self._max_width = max_width
        self._max_batches = max_batches

    def detect_batch(self, images):
        if len(self.batch_sizes) == self._max_batches:
            raise KeyboardInterrupt
        self.batch_sizes.append(len(images))
        return super().detect_batch(images)

    def _detect(self, image):
        if self._max_width and image.shape[1] > self._max_width:
            raise UserError("The image is too wide.")
        return Instances(
            boxes=np.float32([[0.4, 0.4, 0.6, 0.6]]),
            classes=np.array([1]),
            box_masks=np.tri(8, dtype=np.float32)[None],
            keypoints=np.float32([[[0.45, 0.5], [0.55, 0.42]]]),
            keypoint_scores=np.float32([[0.75, 0.25]]),
        )


@pytest.fixture
def detector(tmp_path, monkeypatch):
    """Detects in `in`: a cat and a dog in 1.png, a dog in 2.jpg, and nothing in 3.png."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    scoring(cat=0.9, dog=0.7).save("in/1.png")
    scoring(dog=0.8).save("in/2.jpg")
    scoring().save("in/3.png")
    return object_detection.load(write_color_detector())


def rows_of(written):
    return json.loads(Path(written.predictions).read_text())


def test_a_crop_holds_the_undrawn_pixels_of_its_box(detector):
    written = detector.predict_files("in", "out", crops=True)
    names = ["crops/cat/1.png_1.png", "crops/dog/1.png_2.png", "crops/dog/2.jpg_1.jpg"]
    assert [row["crop"] for row in rows_of(written)] == names
    pixels = np.asarray(Image.open("in/1.png"))
    np.testing.assert_array_equal(Image.open(f"out/{names[0]}"), pixels[7:29, 10:38])
    assert Image.open(f"out/{names[2]}").format == "JPEG"


def test_class_names_become_distinct_portable_folders():
    names = [
        "../up",
        "a/b",
        "A\\B",
        "CON",
        "nul.txt",
        "dot.",
        "dot",
        "..",
        "",
        "猫",
        "train",
        "dot",
    ]
    folders = class_folders(dict(enumerate(names, 1)))
    expected = "_._up a_b A_B-2 _CON _nul.txt dot dot-2 _ image 猫 train"
    assert list(folders.values()) == expected.split()


@pytest.mark.skipif(os.name == "nt", reason="Windows limits the whole path")
def test_a_name_that_is_too_long_for_its_crop_is_skipped_alone(detector):
    long_name = os.path.join("in", "x" * 250 + ".png")
    os.rename("in/1.png", long_name)
    written = detector.predict_files("in", "out", crops=True)
    assert list(written.skipped) == [long_name]
    assert written.class_counts == {"dog": 1} and len(written.drawings) == 2


def test_crops_as_inputs_do_not_replace_new_crops(detector):
    detector.predict_files("in", "out", crops=True)
    again = detector.predict_files("out", "again", 0, crops=True)
    crops = {os.path.join("again", *row["crop"].split("/")) for row in rows_of(again)}
    assert len(again.drawings) == 6 and not crops & set(again.drawings.values())


def test_the_csv_has_the_rows_of_the_json(detector):
    write_video("in/clip.avi", [np.asarray(scoring(cat=0.9))] * 3, "ffv1")
    written = detector.predict_files("in", "out", csv=True, frame_stride=2)
    table = pandas.read_csv(written.csv)
    rows = pandas.DataFrame(rows_of(written))
    shared = ["file_name", "frame", "time", "category_id", "category_name", "score"]
    assert list(table) == [*shared, "xmin", "ymin", "xmax", "ymax"]
    pandas.testing.assert_frame_equal(table[shared], rows[shared])
    assert table.iloc[0, -4:].tolist() == [9.6, 7.2, 38.4, 28.8]
    assert table["frame"].dropna().tolist() == [0, 2]
    times = [found.time for found in detector.stream("in/clip.avi")]
    assert table["time"].dropna().tolist() == pytest.approx(times[::2], abs=1e-6)


def test_no_name_in_the_csv_is_a_formula(detector):
    os.rename("in/1.png", "in/=1+1, é.png")
    model = write_color_detector("other.onnx", names={1: "@cat", 2: "dog", 3: "bird"})
    written = object_detection.load(model).predict_files("in/=*", "out", csv=True)
    first = pandas.read_csv(written.csv).iloc[0]
    assert (first["file_name"], first["category_name"]) == ("'=1+1, é.png", "'@cat")


def test_a_csv_without_detections_has_its_header(detector):
    written = detector.predict_files("in/3.png", "out", csv=True)
    assert "score" in pandas.read_csv(written.csv) and rows_of(written) == []


def test_without_drawings_only_the_tables_are_written(detector):
    written = detector.predict_files("in", "out", drawings=False)
    assert snapshot("out").keys() == {MARKER, "predictions.json", "no_detections.txt"}
    assert Path("out/no_detections.txt").read_text() == "3.png\n"
    copy = pickle.loads(pickle.dumps(written))
    assert copy.drawings == {} and list(copy.no_detections) == [os.path.join("in", "3.png")]


def test_a_videos_tracks_are_counted_and_load_in_pycocotools(detector):
    write_video("clip.avi", [np.asarray(scoring(cat=0.9, dog=0.8))] * 5, "ffv1")
    written = detector.predict_files("clip.avi", "out", track=True, csv=True, crops=True)
    assert written.track_counts == {"cat": 1, "dog": 1}
    table = pandas.read_csv(written.csv)
    mot = np.loadtxt("out/tracks/clip.txt", delimiter=",")
    np.testing.assert_array_equal(mot[:, :2], table[["frame", "track_id"]] + [1, 0])
    assert table["crop"].iloc[-1] == "crops/dog/clip.mp4_000004_2.jpg"
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": f"clip.avi#{n}"} for n in range(5)]}
    truth.dataset["categories"] = [{"id": 1}, {"id": 2}]
    truth.createIndex()
    assert {row["track_id"] for row in truth.loadRes(written.predictions).anns.values()} == {1, 2}


def test_a_folder_of_frames_is_tracked_in_natural_order(detector):
    Path("cam").mkdir()
    for number in range(1, 12):
        scoring(cat=0.9).save(f"cam/f{number}.png")
    Path("cam/f5.png").write_text("damaged")
    written = detector.predict_files("cam", "out", track=True, frame_stride=2)
    frames = [(row["file_name"], row["frame"]) for row in rows_of(written)]
    assert frames == [(f"f{number}.png", number - 1) for number in (1, 3, 7, 9, 11)]
    assert written.track_counts == {"cat": 1}
    assert list(written.skipped) == [os.path.join("cam", "f5.png")]
    assert len(Path("out/tracks/cam.txt").read_text().splitlines()) == 5


def test_the_shell_writes_what_python_does(project, detector):
    flags = ["--out=shell", "--crops", "--csv", "--no_drawings"]
    project.run(verbs.main, "predict", "model.onnx", "in", *flags).succeeds("no_detections.txt")
    detector.predict_files("in", "python", crops=True, csv=True, drawings=False)
    assert "predictions.csv" in snapshot("shell") and snapshot("shell") == snapshot("python")


def test_images_run_in_batches_and_a_refused_image_is_skipped_alone(detector):
    scoring(cat=0.9).resize((500, 20)).save("in/2b.png")
    runner = PoseRunner(batch_size=3, max_width=100)
    written = Detector(runner, "model.onnx").predict_files("in", "out")
    assert runner.batch_sizes == [3, 1, 1, 1, 1]
    assert [Path(path).name for path in written.drawings] == ["1.png", "2.jpg", "3.png"]
    assert [Path(path).name for path in written.skipped] == ["2b.png"]


def test_masks_keypoints_and_tiles_reach_every_output_and_are_resumed(detector):
    def predict(out, runner):
        return Detector(runner, "model.onnx").predict_files(
            "in", out, tile=64, csv=True, crops=True
        )

    whole = PoseRunner(batch_size=4)
    written = predict("whole", whole)
    expected = Detector(PoseRunner(), "model.onnx").predict("in/1.png", tile=64)
    assert len(expected) > 1
    rows = [row for row in rows_of(written) if row["file_name"] == "1.png"]
    masks = [decode(row["segmentation"]) for row in rows]
    np.testing.assert_array_equal(masks, expected.masks)
    table = pandas.read_csv(written.csv).query("file_name == '1.png'")
    points = table.filter(regex="_[xy]$").to_numpy().reshape(-1, 2, 2)
    np.testing.assert_allclose(points, expected.keypoints[..., ::-1] * [96, 72], atol=1e-3)
    assert table.filter(regex="_score$").to_numpy().tolist() == [[0.75, 0.25]] * len(expected)
    sizes = [Image.open(f"whole/{name}").size for name in table["crop"]]
    np.testing.assert_allclose(sizes, expected.xyxy[:, 2:] - expected.xyxy[:, :2], atol=1)

    with pytest.raises(PartlyDone):
        predict("resumed", PoseRunner(batch_size=4, max_batches=2))
    rest = PoseRunner(batch_size=2)
    predict("resumed", rest)
    assert 0 < sum(rest.batch_sizes) < sum(whole.batch_sizes)
    assert snapshot("resumed") == snapshot("whole")
