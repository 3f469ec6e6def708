import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import object_detection
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.outputs.ownership import MARKER
from object_detection._src.cli import verbs
from object_detection._src.data import shapes
from object_detection._src.evaluation.coco_evaluation import MAP, MAP_AT_50
from object_detection._src.reporting.history import read_metrics
from tests.support import datasets
from tests.support.videos import frame_times, write_video

SCENE = shapes.draw_shapes("scene.jpg", np.random.default_rng(7))
PICTURE = Image.open(io.BytesIO(SCENE.encoded))


@pytest.fixture(scope="module")
def detector(demo):
    return object_detection.load(demo)


def test_every_form_of_image_gives_the_objects(detector, tmp_path):
    PICTURE.save(tmp_path / "a.png")
    forms = [
        tmp_path / "a.png",
        str(tmp_path / "a.png"),
        PICTURE,
        np.asarray(PICTURE.convert("RGBA")),
    ]
    for found in detector.predict(forms, min_score=0.5):
        assert sorted(found.names) == sorted(SCENE.instances.names)
        for box, class_id in zip(found.boxes, found.classes, strict=True):
            true = SCENE.instances.boxes[SCENE.instances.classes == class_id]
            assert np.abs(box - true).max(axis=1).min() < 0.06
    assert found.masks is None and Image.open(io.BytesIO(found._repr_png_())).size == (384, 384)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_is_honoured(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURE.resize((40, 30)).save(tmp_path / "a.jpg", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")))
    assert np.array_equal(object_detection.read_image(tmp_path / "a.jpg"), upright)


@pytest.mark.parametrize(
    "image", [np.zeros((4, 4, 3)), np.zeros((1, 4, 4, 3), np.uint8), "no.jpg", None]
)
def test_a_wrong_image_is_explained(image, detector):
    with pytest.raises(object_detection.UserError, match=r"uint8|is None|no\.jpg does not exist"):
        detector.predict(image)


def test_predict_on_a_folder_with_a_video_and_a_broken_image(demo, project):
    photos = project.folder / "photos"
    (photos / "more").mkdir(parents=True)
    for name in ("17.jpg", "a.png", "a.bmp", "more/a.png"):
        PICTURE.resize((400, 300)).save(photos / name)
    (photos / "broken.jpg").write_bytes(SCENE.encoded[:900])
    write_video(photos / "clip.avi", [np.asarray(PICTURE)] * 3, "ffv1")
    for _ in range(2):  # Its own output is no input.
        result = project.run(
            verbs.main, "predict", demo, photos, "--out=photos/out", "--min_score=0.5"
        )
        result.succeeds("broken.jpg", "5 of 6 files")
    drawn = {str(path.relative_to(photos / "out")) for path in (photos / "out").rglob("*.*")}
    pictures = {"17.jpg", "a.png", "a.bmp.png", "more/a.png", "clip.mp4"}
    assert drawn == {*pictures, "predictions.json", MARKER}
    assert len(frame_times(photos / "out/clip.mp4")) == 3
    rows = json.loads((photos / "out/predictions.json").read_text())
    assert {row["frame"] for row in rows if row["file_name"] == "clip.avi"} == {0, 1, 2}
    ymin, xmin, ymax, xmax = SCENE.instances.boxes[0]
    true = np.array([xmin, ymin, xmax - xmin, ymax - ymin]) * ([400, 300] * 2)
    assert min(np.abs(row["bbox"] - true).max() for row in rows if row["image_id"] == 17) < 25
    project.run(verbs.main, "predict", demo, photos, "--out", photos).refuses("would be replaced")
    project.run(verbs.main, "predict", demo, "nowhere", "--out=o").refuses("nowhere does not exist")


def test_evaluate_agrees_with_the_trainer_and_takes_other_data(demo, detector, tmp_path):
    best = max(line.get(MAP, 0) for line in read_metrics(RunFolder(str(demo))))
    assert detector.evaluate()["mAP"] == pytest.approx(best, abs=1e-4)
    assert detector.evaluate(datasets.shapes_as_csv(tmp_path, 12))[MAP_AT_50] > 0.8
    table = tmp_path / "labels.csv"
    table.write_text(table.read_text().replace("circle", "cirkle"))
    with pytest.raises(object_detection.UserError, match="Did you mean 'circle'"):
        detector.evaluate(tmp_path)


def test_a_damaged_best_gives_way_to_the_newest_checkpoint(demo, project):
    shutil.copytree(demo, "run")
    next(Path("run/best").glob("*.data-*")).write_bytes(b"cut off")
    PICTURE.save("scene.jpg")
    project.run(verbs.main, "predict", "run", "scene.jpg", "--out=found").succeeds(
        "best/ckpt-", "newest checkpoint is used instead"
    )
    assert json.loads(Path("found/predictions.json").read_text())


def test_what_load_takes(demo, tmp_path):
    shutil.copytree(demo, tmp_path / "run", ignore=shutil.ignore_patterns("data", "*.pbtxt"))
    (tmp_path / "run/pipeline.config").write_text(
        (demo / "pipeline.config").read_text().replace(str(demo), "/gone")
    )
    for path in ("run", "run/best", "run/ckpt-2", "run/ckpt-2.index"):
        found = object_detection.load(tmp_path / path).predict(PICTURE)
        assert found.names == list(map(str, found.classes)) != []
    (tmp_path / "run/pipeline.config").unlink()
    for path, words in (
        ("run", "no pipeline.config"),
        ("", "no checkpoint"),
        ("x", "a run folder"),
    ):
        with pytest.raises(object_detection.UserError, match=words):
            object_detection.load(tmp_path / path)
