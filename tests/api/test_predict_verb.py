"""`predict` names the user's own files, accounts for all of them, and harms none."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import object_detection
from object_detection._src.api.predicting import input_files
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.outputs import drafts, ownership
from object_detection._src.cli import verbs
from object_detection._src.data import shapes
from object_detection._src.data.images.codec import decode_image
from tests.support.disk import forbid_listing, full_beyond, snapshot
from tests.support.videos import frame_times, write_video

SCENE = Image.fromarray(decode_image(shapes.draw_shapes("", np.random.default_rng(7)).encoded))


@pytest.fixture(scope="module")
def detector(demo):
    return object_detection.load(demo)


@pytest.fixture
def predict(detector, project, monkeypatch):
    monkeypatch.setattr("object_detection.load", lambda _, **options: detector)
    return lambda *inputs, out="out": project.run(verbs.main, "predict", "m", *inputs, "--out", out)


def save(*names, picture=SCENE):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(name)


def save_clip(name):
    write_video(name, [np.rot90(SCENE, turn) for turn in range(4)], "ffv1")


def ids(out="out"):
    rows = json.loads(Path(out, "predictions.json").read_text())
    return {row["file_name"]: row["image_id"] for row in rows}


def test_like_names_in_one_folder_get_ids_and_pictures_of_their_own(predict):
    save(*(f"d [1]/{name}" for name in ("7.jpg", "007.jpg", "8.jpg", "a.png", "a.bmp", "s/8.jpg")))
    predict("d [1]", "./d [1]/8.jpg", out="out [2]").succeeds("6 of 6 files")
    names = ("7.jpg", "007.jpg", "a.png", "a.bmp", "s/8.jpg")
    assert ids("out [2]") == {name: name for name in names} | {"8.jpg": 8}
    assert {"a.png", "a.bmp.png"} < snapshot("out [2]").keys()


@pytest.mark.parametrize("inputs", [("cam1", "cam2"), ("cam1/0.jpg", "cam2/0.jpg"), ("cam*",)])
def test_one_name_in_two_folders_is_told_apart_by_its_path(inputs, predict):
    save("cam1/0.jpg", "cam2/0.jpg")
    predict(*inputs).succeeds()
    assert ids() == {"cam1/0.jpg": "cam1/0.jpg", "cam2/0.jpg": "cam2/0.jpg"}
    assert Path("out/cam1/0.jpg").exists() and Path("out/cam2/0.jpg").exists()


def test_inputs_above_the_working_folder_are_drawn_within_out(predict, monkeypatch):
    save("cam1/0.jpg", "cam2/0.jpg")
    monkeypatch.chdir("cam1")
    predict("0.jpg", "../cam2").succeeds()
    assert ids().keys() == {"0.jpg", "../cam2/0.jpg"}
    assert Path("out/cam2/0.jpg").exists()


STEMS = st.sampled_from(["a", "A", "7", "007", "s/7", "a.tif", "a.tif-2"])
ENDINGS = st.sampled_from([".png", ".PNG", ".jpg", ".tif", ".TIF", ".avi", ".mp4"])


@given(st.lists(st.tuples(STEMS, ENDINGS).map("".join), unique=True))
def test_no_two_files_share_an_id_or_a_picture(names):
    found = DiskMap((name, input_files._Found(name, name, name)) for name in names)
    named = list(input_files._with_ids_and_drawings(found))
    assert len({file.image_id for file in named}) == len(names)
    assert len({file.drawing.casefold() for file in named}) == len(names)


def test_every_file_that_is_not_predicted_is_named_or_counted(predict, monkeypatch):
    save("d/a.jpg", "d/b.avif", "d/.hidden.jpg", "d/closed/c.jpg", "d/out/mine.jpg")
    for name in ("raw.CR2", "phone.HEIC", ".DS_Store", *(f"{n}.xml" for n in range(7))):
        Path("d", name).write_text("text")
    os.symlink("gone.jpg", "d/link.jpg")
    forbid_listing("d/closed", monkeypatch)
    named = ("raw.CR2", "phone.HEIC", ".hidden.jpg", "d/closed", "link.jpg", "Skipped d/out")
    result = predict("d", out="d/out").succeeds(*named, "(7 cases)", "2 of 3 files")
    assert ".DS_Store" not in result.out + result.err
    assert ids("d/out").keys() == {"a.jpg", "b.avif"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jpg", "a photo"),
        ("clip.mp4", "a film"),
        ("predictions.json", "[]"),
        (
            "predictions.json",
            '[{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1}]',
        ),
    ],
)
def test_the_users_files_in_out_are_kept(name, content, predict):
    save("d/a.jpg", "out/other.jpg")
    save_clip("d/clip.avi")
    Path("out", name).write_text(content)
    before = snapshot(".")
    predict("d").refuses(f"out/{name} would be replaced", "--overwrite")
    assert snapshot(".") == before
    predict("d", "--overwrite").succeeds()
    assert f"out/{name}" in ownership.written_by_us("out")


def test_an_input_is_never_replaced(predict):
    save("d/a.jpg")
    before = snapshot(".")
    predict("d", "--overwrite", out="d").refuses("d/a.jpg")
    assert snapshot(".") == before


def test_earlier_output_is_replaced_until_the_user_changes_it(predict):
    save("d/a.jpg", "d/b.tif")
    save_clip("d/clip.avi")
    predict("d").succeeds()
    predict("d", "--min_score=0.5").succeeds()
    drawn = ("a.jpg", "b.png", "clip.mp4", "predictions.json")
    assert ownership.written_by_us("out") == {f"out/{name}" for name in drawn}
    save("out/a.jpg", "out/b.png")
    predict("d").refuses("out/a.jpg, out/b.png would be replaced")


def test_drawings_beside_their_inputs_are_no_inputs_the_next_time(predict):
    save("d/scan.tif")
    for _ in range(2):
        predict("d", out="d").succeeds("1 of 1 file.")


@pytest.mark.parametrize("large", ["d/z.png", "d/z.avi"])
def test_a_full_disk_leaves_earlier_output_whole(large, predict):
    save("d/a.jpg", picture=SCENE.resize((32, 32)))
    (save if large.endswith(".png") else save_clip)(large)
    predict("d").succeeds()
    save("d/a.jpg", picture=SCENE.resize((30, 30)))
    before = snapshot(".")
    with full_beyond(5000):
        result = predict("d")
    result.ends(1, "out could not be written")
    shutil.rmtree(Path("out", drafts.RESUMABLE))
    assert snapshot(".") == before


@pytest.mark.parametrize("labels", [[], ["--labels=coco"]])
def test_ctrl_c_keeps_the_results_so_far(labels, detector, demo, project, monkeypatch):
    save("in/0.png", "in/1.png", "in/3.png")
    save_clip("in/2.avi")
    runner, calls = type(detector._runner), iter(range(2 if labels else 4))

    def interrupted(self, images, detect=runner.detect_batch):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return detect(self, images)

    monkeypatch.setattr(runner, "detect_batch", interrupted)
    flags = "--out=out", "--batch_size=1", *labels
    project.run(verbs.main, "predict", demo, "in", *flags).ends(130, "Stopped after")
    if labels:
        (annotations,) = Path("out").rglob("*.json")
        names = [image["file_name"] for image in json.loads(annotations.read_text())["images"]]
        assert len(names) == len(list(Path("out").rglob("*.png"))) == 2
    else:
        assert ids() == {"0.png": 0, "1.png": 1, "2.avi": "2.avi#1"}
        assert len(frame_times("out/2.mp4")) == 2
        assert not Path("out/3.png").exists()
