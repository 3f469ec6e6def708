"""The user's split wins, however it is written."""

import pytest

from tests.support.datasets import CAT, IMAGE, coco, read, table, voc, write_tree, yolo

PARTS = ("day", "dusk", "night")
YOLO = {
    f"{part}/{name}": content
    for part in PARTS
    for name, content in (("images/0.jpg", IMAGE), ("labels/0.txt", yolo(CAT)))
}
LISTS = {"a.txt": "./day/images/0.jpg\n./dusk/images/0.jpg\n", "b.txt": "/x/night/images/0.jpg"}
YAML = {
    "lists of folders": "train: [day/images, dusk/images]\nval: [night/images]",
    "roboflow's": "train:\n- ../day/images\n- ../dusk/images\nval: ../night/images",
    "backslashes": "train: [day\\images, dusk\\images]\nval: night\\images\\",
    "another machine's": "path: /content/d\ntrain: [/x/day/images, dusk]\nval: C:/x/night/images",
    "lists of images": "train: a.txt\nval: b.txt\ntest:",
}
PHOTOS = {
    name: content
    for n in range(3)
    for name, content in ((f"JPEGImages/p {n}.jpg", IMAGE), (f"Annotations/p {n}.xml", voc(CAT)))
}
MAIN = "ImageSets/Main"
VOC = {
    "names that end in 1": {f"{MAIN}/train.txt": "p 0\np 2", f"{MAIN}/val.txt": "p 1"},
    "val within trainval": {f"{MAIN}/trainval.txt": "p 0\np 1\np 2", f"{MAIN}/val.txt": "p 1"},
    "vott's": {
        f"{MAIN}/cat_train.txt": "p 0.jpg 1\np 2.jpg -1",
        f"{MAIN}/cat_val.txt": "p 1.jpg 1",
    },
    "lists for classes too": {
        f"{MAIN}/train.txt": "p 0\np 2",
        f"{MAIN}/val.txt": "p 1",
        f"{MAIN}/cat_val.txt": "p 0  1",
    },
    "other names": {"train_list.txt": "p 0.jpg\np 2.jpg", "valid_list.txt": "JPEGImages\\p 1.jpg"},
    "a column": {
        "x.csv": "file,class,xmin,ymin,xmax,ymax,split\n"
        + "".join(f"p {n}.jpg,cat,10,20,50,60,{'Valid' if n == 1 else 'train'}\n" for n in range(3))
    },
    "a table for each": {
        "train.csv": table({"p 0.jpg": [CAT], "p 2.jpg": [CAT]}),
        "instances_val2017.json": coco({"p 1.jpg": [CAT]}),
    },
}


@pytest.mark.parametrize("data", ["", "data.yaml"])
@pytest.mark.parametrize("form", YAML)
def test_a_yaml_file(form, data, tmp_path):
    lists = LISTS if form == "lists of images" else {}
    write_tree(tmp_path, YOLO | lists | {"data.yaml": f"{YAML[form]}\nnames: [cat]"})
    result = read(tmp_path / data)
    assert result.objects == {f"{part}/images/0.jpg": [CAT] for part in PARTS}
    assert result.evaluation == {"night/images/0.jpg"} and not result.warnings
    assert "evaluating on val" in result.notes


def test_a_yaml_file_apart_from_its_data(tmp_path):
    write_tree(tmp_path / "sets", YOLO)
    text = "path: ../sets\ntrain: day/images\nval: night/images\nnames: {0: cat}"
    result = read(write_tree(tmp_path, {"configs/x.yaml": text}) / "configs/x.yaml")
    assert result.objects == {f"../sets/{part}/images/0.jpg": [CAT] for part in ("day", "night")}
    assert result.evaluation == {"../sets/night/images/0.jpg"}


@pytest.mark.parametrize("form", VOC)
def test_lists_and_tables(form, tmp_path):
    result = read(write_tree(tmp_path, PHOTOS | VOC[form]))
    assert result.evaluation == {"JPEGImages/p 1.jpg"} and len(result.data_set.training) == 2
    assert "evaluating on val" in result.notes and not result.warnings


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (YOLO | {"d.yaml": "train: day\nval: noon/images\nnames: [cat]"}, "val: noon/images"),
        (
            YOLO | {"d.yaml": "train: day\nval: day\nnames: [cat]"},
            "so some training images are held out",
        ),
        (YOLO | {"d.yaml": "train: day\nval: dusk\nnames: [cat]"}, "belong to no split"),
        (PHOTOS | {"train.txt": "p 0\np 1", "val.txt": "p 2\np 9"}, "val.txt:2: p 9"),
        (PHOTOS | {f"{MAIN}/night.txt": "p 0"}, "--train_split and --eval_split"),
        (PHOTOS | {"split.json": {"val": ["p 0"]}}, "split.json"),
    ],
)
def test_a_split_that_is_not_used_as_written_is_named(contents, words, tmp_path):
    assert words in read(write_tree(tmp_path, contents)).warnings


@pytest.mark.parametrize(
    ("training", "evaluation"),
    [
        ("train/test_tube", "val/train"),
        ("TrainImages", "TestImages"),
        ("trainset", "evaluation"),
        ("x_train_val", "x-test-dev"),
    ],
)
def test_the_names_of_folders(training, evaluation, tmp_path):
    for part in (training, evaluation):
        write_tree(tmp_path, {f"{part}/0.jpg": IMAGE, f"{part}/0.xml": voc(CAT)})
    result = read(tmp_path)
    assert result.evaluation == {f"{evaluation}/0.jpg"} and len(result.objects) == 2
    assert "drawn" not in result.notes
