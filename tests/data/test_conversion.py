"""`convert` keeps what each format can hold, reports the rest, and other programs read it."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import object_detection
from object_detection import UserError
from object_detection._src.cli import verbs
from object_detection._src.data.records.record_images import masks_of, upright_shapes
from tests.support.datasets import (
    CAT,
    DOG,
    IMAGE,
    coco,
    labelme,
    picture,
    read,
    voc,
    write_tree,
    yolo,
)
from tests.support.disk import snapshot

each_format = pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])

RING = np.zeros((80, 100), bool)  # Fills the box of CAT, and has a hole and an island.
RING[20:60, 10:50] = True
RING[30:50, 20:40] = False
RING[38:42, 28:32] = True
TWO_PARTS = [[60, 10, 70, 10, 70, 40, 60, 40], [80, 10, 90, 10, 90, 40]]  # In the box of DOG.
SPLIT = {
    "train/a.jpg": IMAGE,
    "train/a.xml": voc(CAT, DOG),
    "train/empty.jpg": IMAGE,
    "train/empty.xml": voc(),
    "valid/b.jpg": IMAGE,
    "valid/b.xml": voc(DOG),
    "test/c.jpg": IMAGE,
    "test/c.xml": voc(CAT),
}


@pytest.fixture
def convert(shell):
    def run(contents, kind, *flags):
        write_tree(shell.folder / "data", contents)
        return shell.run(verbs.main, "convert", "data", f"--format={kind}", "--out=out", *flags)

    return run


def read_back(folder="out"):
    return read(folder, for_training=False, eval_split="all", with_keypoints=True)


def by_stem(result):
    return {Path(path).stem: objects for path, objects in result.objects.items()}


def rle(pixels):
    encoded = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def annotated(*pairs, **category):
    """Returns one image in COCO format, from pairs of an object and its further fields."""
    content = coco({"a.jpg": [each for each, _ in pairs]})
    content["categories"][0].update(category)
    for item, (_, fields) in zip(content["annotations"], pairs, strict=True):
        item.update(fields)
    return {"a.jpg": IMAGE, "x.json": content}


MASKED = annotated((CAT, {"segmentation": rle(RING)}), (DOG, {"segmentation": TWO_PARTS}))
POSED = annotated(
    (CAT, {"keypoints": [20, 30, 2, 40, 30, 1, 0, 0, 0]}),
    (DOG, {}),
    keypoints=["left_eye", "right_eye", "tail"],
    skeleton=[[1, 2]],
)


@each_format
def test_boxes_splits_and_backgrounds_are_kept(kind, convert):
    convert(SPLIT, kind).succeeds("4 images")
    result = read_back()
    assert result.warnings == ""
    assert by_stem(result) == {"a": [CAT, DOG], "empty": [], "b": [DOG], "c": [CAT]}
    splits = {each.name: each.entry.splits - {"trainval"} for each in result.data_set.samples}
    assert splits == {
        "a.jpg": {"train"},
        "empty.jpg": {"train"},
        "b.jpg": {"val"},
        "c.jpg": {"test"},
    }
    assert next(Path("out").rglob("a.jpg")).read_bytes() == Path("data/train/a.jpg").read_bytes()


@each_format
def test_masks_with_holes_and_in_parts_are_kept(kind, convert):
    convert(MASKED, kind).succeeds()
    (before,) = read_back("data").data_set.samples
    (after,) = read_back().data_set.samples
    np.testing.assert_array_equal(masks_of(after), masks_of(before))
    np.testing.assert_allclose(after.boxes, before.boxes, atol=1e-6)


@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_keypoints_keep_their_names_and_visibility(kind, convert):
    convert(POSED, kind).succeeds()
    data = read_back().data_set
    assert data.skeleton.names == ("left_eye", "right_eye", "tail")
    cat, dog = upright_shapes(data.samples[0])
    np.testing.assert_allclose(
        cat.keypoint_rows(data.skeleton.names), [[20, 30, 2], [40, 30, 1], [0, 0, 0]]
    )
    assert dog.keypoints == ()


@pytest.mark.parametrize("kind", ["coco", "voc"])
def test_crowds_and_scores_are_kept(kind, convert):
    crowd = {"iscrowd": 1, "segmentation": rle(RING)}
    convert(annotated((CAT, crowd), (DOG, {"score": 0.25})), kind, "--crowds=ignore").succeeds()
    result = read_back()
    shapes = result.data_set.samples[0].shapes
    assert [(shape.is_crowd, shape.score) for shape in shapes] == [(True, None), (False, 0.25)]
    assert result.warnings == ""


DIFFICULT = {"a.jpg": IMAGE, "a.xml": voc(CAT).replace("<name>", "<difficult>1</difficult><name>")}
OVERLAPPING = annotated(
    (CAT, {"segmentation": rle(RING)}), (("dog", *CAT[1:]), {"segmentation": rle(RING)})
)


@pytest.mark.parametrize(
    ("contents", "kind", "word"),
    [
        (annotated((CAT, {"iscrowd": 1}), (DOG, {})), "yolo", "crowds or"),
        (DIFFICULT, "yolo", "difficult"),
        (DIFFICULT, "coco", "difficult"),
        (POSED, "voc", "keypoints"),
        (annotated((CAT, {"keypoints": [-1, 30, 1]}), keypoints=["tail"]), "yolo", "outside"),
        (annotated((CAT, {}), (DOG, {"segmentation": TWO_PARTS})), "yolo", "no mask"),
        (annotated((DOG, {"segmentation": rle(RING)})), "yolo", "bounding box"),
        (OVERLAPPING, "voc", "overlap"),
    ],
)
def test_what_a_format_cannot_hold_is_reported(contents, kind, word, convert):
    convert(contents, kind).succeeds(word, "a.jpg")


@pytest.mark.parametrize(("task", "columns"), [(None, 8), ("masks", 7), ("boxes", 5)])
def test_the_task_chooses_the_kind_of_yolo_row(task, columns, convert):
    fields = {"keypoints": [85, 15, 2], "segmentation": [[60, 10, 90, 10, 90, 40]]}
    contents = annotated((("cat", *DOG[1:]), fields), keypoints=["nose"])
    convert(contents, "yolo", *([f"--task={task}"] if task else [])).succeeds()
    assert len(next(Path("out").rglob("a.txt")).read_text().split()) == columns


def test_overlapping_polygons_leave_no_hole_in_yolo(convert):
    parts = [[10, 20, 40, 20, 40, 60, 10, 60], [20, 20, 50, 20, 50, 60, 20, 60]]
    convert(annotated((CAT, {"segmentation": parts})), "yolo").succeeds()
    assert masks_of(read_back().data_set.samples[0])[0].area == 1600


@each_format
@pytest.mark.parametrize("labelled_upright", [True, False])
def test_labels_follow_an_exif_rotation(kind, labelled_upright, convert):
    stored = Image.new("L", (100, 80))
    stored.paste(255, CAT[1:])
    exif = Image.Exif()
    exif[0x0112] = 6
    stored.save(file := io.BytesIO(), "JPEG", exif=exif)
    seen = ImageOps.exif_transpose(Image.open(file)) if labelled_upright else stored
    x, y, u, v = seen.point(lambda value: value > 127).getbbox()
    contents = annotated((("cat", x, y, u, v), {"segmentation": [[x, y, u, y, u, v, x, v]]}))
    contents["x.json"]["images"][0].update(width=seen.width, height=seen.height)
    convert(contents | {"a.jpg": file.getvalue()}, kind).succeeds()
    copy = Image.open(next(Path("out").rglob("a.jpg")))
    assert copy.size == (80, 100) and not copy.getexif()
    result = read_back()
    assert by_stem(result) == {"a": [("cat", 20, 10, 60, 50)]}
    white = np.asarray(copy.convert("L")) > 127
    np.testing.assert_array_equal(masks_of(result.data_set.samples[0])[0], white)


@each_format
def test_awkward_file_names_keep_their_own_labels(kind, convert):
    paths = ["x/a.jpg", "y/a.jpg", "y/A.png", "x_a.jpg", "classes.jpg", "train.jpg", "# 1.jpg"]
    paths += ["x_a.jpg.png", "ü & b.jpg"]
    objects = {f"val/{path}": [("cat", n, 20, 50, 60)] for n, path in enumerate(paths)}
    convert(dict.fromkeys(objects, IMAGE) | {"x.json": coco(objects)}, kind).succeeds("renamed")
    result = read_back()
    found = {Path("out", path).read_bytes(): own for path, own in result.objects.items()}
    assert found == {picture(path): own for path, own in objects.items()}
    assert all("val" in sample.entry.splits for sample in result.data_set.samples)


@each_format
def test_class_names_stay_text(kind, convert):
    classes = ("no", "<b>&amp;", "a: [b]", "# c", "007", "'猫\"", "null", "unused")
    objects = [(name, n, 20, 50 + n, 60) for n, name in enumerate(classes[:-1])]
    convert({"a.jpg": IMAGE, "x.json": coco({"a.jpg": objects}, classes)}, kind).succeeds()
    result = read_back()
    assert tuple(result.data_set.names.values()) == classes
    assert by_stem(result) == {"a": sorted(objects)}
    if kind == "yolo":
        settings = yaml.safe_load(Path("out/data.yaml").read_text(encoding="utf-8"))
        assert tuple(settings["names"].values()) == classes


def test_an_embedded_image_becomes_a_file(convert):
    embedded = labelme(CAT) | {
        "imagePath": "../a.jpg",
        "imageData": base64.b64encode(picture(1)).decode(),
    }
    convert({"a.json": embedded}, "voc").succeeds()
    assert Path("out/JPEGImages/a.jpg").read_bytes() == picture(1)


def test_arrays_become_files(tmp_path):
    pixels = np.asarray(Image.open(io.BytesIO(picture(1))))
    data = object_detection.Dataset.from_arrays([pixels], [[CAT[1:]]], [["cat"]], box_format="xyxy")
    result = read_back(object_detection.convert(data, "coco", tmp_path / "out"))
    ((path, objects),) = result.objects.items()
    assert objects == [CAT]
    np.testing.assert_array_equal(Image.open(tmp_path / "out" / path), pixels)


@each_format
def test_several_data_say_which_classes_each_image_was_labelled_for(kind, shell):
    contents = {
        "cats/a.jpg": IMAGE,
        "cats/a.xml": voc(CAT),
        "dogs/a.jpg": IMAGE,
        "dogs/a.xml": voc(DOG),
    }
    write_tree(shell.folder, contents)
    flags = f"--format={kind}", "--out=out", "--rename_classes=dog=hound"
    shell.run(verbs.main, "convert", "cats", "dogs", *flags).succeeds("only some classes")
    result = read_back()
    assert by_stem(result) == {"cats_a": [CAT], "dogs_a": [("hound", *DOG[1:])]}
    if kind == "coco":
        assert [sample.labelled_classes for sample in result.data_set.samples] == [
            {"cat"},
            {"hound"},
        ]


def test_yolo_gets_the_val_split_that_train_would_hold_out(convert):
    contents = {f"{n}.jpg": IMAGE for n in range(10)} | {f"{n}.xml": voc(CAT) for n in range(10)}
    convert(contents, "yolo").succeeds()
    settings = yaml.safe_load(Path("out/data.yaml").read_text())
    val = {path.name for path in Path("out", settings["val"]).iterdir()}
    assert val == read("data").evaluation
    assert len(list(Path("out", settings["train"]).iterdir())) == 10 - len(val)


def test_yolos_val_is_the_test_split_if_there_is_no_other(convert):
    convert({name: each for name, each in SPLIT.items() if "valid" not in name}, "yolo").succeeds()
    settings = yaml.safe_load(Path("out/data.yaml").read_text())
    assert settings["val"] == settings["test"] == "images/test"


def test_pycocotools_reads_masks_and_the_users_category_ids(convert):
    text = json.dumps(MASKED["x.json"]).replace('id": 2', 'id": 17')
    convert(MASKED | {"x.json": text}, "coco").succeeds()
    theirs = COCO("out/annotations/instances_default.json")
    assert theirs.getCatIds() == [1, 17]
    np.testing.assert_array_equal(theirs.annToMask(theirs.anns[1]), RING)
    assert theirs.anns[1]["area"] == RING.sum()


@each_format
def test_supervision_reads_the_boxes(kind, convert):
    pytest.importorskip("supervision")
    from benchmarks.conversion import read_with_supervision

    convert(SPLIT, kind).succeeds()
    found = read_with_supervision(Path("out"), kind)
    assert found.keys() == {"a.jpg", "b.jpg", "c.jpg", "empty.jpg"}
    classes, boxes = found["a.jpg"]
    assert classes == ["cat", "dog"]
    np.testing.assert_allclose(boxes, [CAT[1:], DOG[1:]], atol=1e-3)


def test_the_data_is_never_written_to(shell):
    write_tree(shell.folder / "data", SPLIT)
    before = snapshot("data")
    for out in ("data", "data/voc", "."):
        with pytest.raises(UserError, match="out="):
            object_detection.convert("data", "voc", out, overwrite=True)
    object_detection.convert("data", "voc", "out")
    assert snapshot("data") == before


def test_images_beside_the_annotation_file_are_never_written_to(shell):
    write_tree(shell.folder, {"labels/x.json": coco({"a.jpg": [CAT]}), "images/a.jpg": IMAGE})
    with pytest.raises(UserError, match="out="):
        object_detection.convert("labels/x.json", "voc", "images", overwrite=True)


def test_corrected_labels_are_replaced_only_with_overwrite(convert):
    convert(SPLIT, "yolo").succeeds()
    written = snapshot("out")
    Path("out/labels/train/a.txt").write_text("")
    convert(SPLIT, "yolo").refuses("--overwrite")
    assert Path("out/labels/train/a.txt").read_text() == ""
    convert(SPLIT, "yolo", "--overwrite").succeeds()
    assert snapshot("out") == written
    convert(SPLIT, "coco", "--overwrite").succeeds("data.yaml")


def test_a_failure_leaves_no_output(convert):
    contents = {"a.jpg": IMAGE, "x.json": coco({"a.jpg": [("a\x01b", *CAT[1:])]}, ("a\x01b",))}
    convert(contents, "voc").refuses("--rename_classes")
    assert not Path("out").exists()


def test_messages_name_the_flag_for_the_inputs_format(convert):
    contents = {"a.jpg": IMAGE, "a.xml": voc(CAT), "a.txt": yolo(DOG), "classes.txt": "cat\ndog"}
    convert(contents, "coco").refuses("--input_format voc")
    convert(contents, "coco", "--input_format=voc").succeeds()
    assert by_stem(read_back()) == {"a": [CAT]}
