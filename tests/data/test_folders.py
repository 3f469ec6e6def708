"""Each annotation lands on its own image, and what does not is named."""

import gzip
import io
import os
import zipfile

import pytest

from object_detection._src.base.errors import UserError
from tests.support import records
from tests.support.datasets import (
    CAT,
    DOG,
    IMAGE,
    coco,
    labelme,
    picture,
    read,
    table,
    voc,
    write_tree,
    yolo,
)

NAMES = {"classes.txt": "cat\ndog"}
CAMERAS = {"cam1/0.jpg": IMAGE, "cam2/0.jpg": IMAGE}
BOTH = {"cam1/0.jpg": [CAT], "cam2/0.jpg": [DOG]}
SOUND = {"z.jpg": IMAGE, "z.xml": voc(CAT)}
SUBSETS = (
    '<annotations><image name="0.jpg" subset="cam1"><box label="cat" xtl="10" ytl="20" xbr="50" '
    'ybr="60"/></image><image name="0.jpg" subset="cam2"><box label="dog" xtl="60" ytl="10" '
    'xbr="90" ybr="40"/></image></annotations>'
)
# The files, the objects of each image that is used, and words of the warning if there is one.
FOLDERS = {
    "paths in a table": (CAMERAS | {"x.csv": table(BOTH)}, BOTH, ""),
    "another machine's paths": (
        CAMERAS | {"x.csv": table({f"C:\\d\\{k}".replace("/", "\\"): v for k, v in BOTH.items()})},
        BOTH,
        "",
    ),
    "a table for each folder": (
        CAMERAS | {"cam1.csv": table({"0.jpg": [CAT]}), "cam2.csv": table({"0.jpg": [DOG]})},
        BOTH,
        "",
    ),
    "mirrored folders": (
        CAMERAS | {"labels/cam1/0.xml": voc(CAT), "labels/cam2/0.xml": voc(DOG)},
        BOTH,
        "",
    ),
    "cvat's subsets": (CAMERAS | {"all.xml": SUBSETS}, BOTH, "--train_split and --eval_split"),
    "a deleted namesake": (
        {"cam2/0.jpg": IMAGE, "x.csv": table(BOTH)},
        {"cam2/0.jpg": [DOG]},
        "are missing",
    ),
    "a deleted namesake of an unlabelled image": (
        {"cam1/1.jpg": IMAGE, "cam1/1.xml": voc(DOG), "cam1/0.xml": voc(CAT), "cam2/0.jpg": IMAGE},
        {"cam1/1.jpg": [DOG]},
        "cam1/0.xml",
    ),
    "a deleted image of another ending": (
        {"a.jpg": IMAGE, "x.csv": table({"a.png": [CAT], "a.jpg": [DOG]})},
        {"a.jpg": [DOG]},
        "x.csv: a.png",
    ),
    "a bare name of two images": (
        CAMERAS | SOUND | {"x.csv": table({"0.jpg": [CAT]})},
        {"z.jpg": [CAT]},
        "0.jpg: cam1/0.jpg or cam2/0.jpg",
    ),
    "one stem, two endings": (
        {"a.jpg": IMAGE, "a.png": IMAGE, "a.xml": voc(CAT, filename="a.png")},
        {"a.png": [CAT]},
        "no annotation",
    ),
    "a stale inner name": (
        SOUND | {"a.xml": voc(DOG, filename="z.jpg")},
        {"z.jpg": [CAT]},
        "a.xml",
    ),
    "an inner name alone": (
        {"a.jpg": IMAGE, "001.xml": voc(CAT, filename="a.jpg")},
        {"a.jpg": [CAT]},
        "",
    ),
    "a table for each class": (
        {"a.jpg": IMAGE, "x.csv": table({"a.jpg": [CAT]}), "y.json": coco({"a.jpg": [DOG]})},
        {"a.jpg": [CAT, DOG]},
        "",
    ),
    "a folder for each class": (
        NAMES | {"images/a.jpg": IMAGE, "cats/a.xml": voc(CAT), "dogs/a.txt": yolo(DOG)},
        {"images/a.jpg": [CAT, DOG]},
        "",
    ),
    "a copy in another format": (NAMES | SOUND | {"z.txt": yolo(CAT)}, {"z.jpg": [CAT]}, ""),
    "two exports of one data set": (
        NAMES
        | {"v/a.jpg": picture(0), "v/a.xml": voc(CAT)}
        | {"y/b.jpg": picture(0), "y/b.txt": yolo(CAT)},
        {"v/a.jpg": [CAT]},
        "",
    ),
    "a fixed camera, in two formats": (
        NAMES | CAMERAS | {"cam1/0.xml": voc(CAT), "cam2/0.txt": yolo(CAT)},
        {name: [CAT] for name in CAMERAS},
        "",
    ),
    "a dot in a missing image's name": (
        SOUND | {"a.jpg": IMAGE, "a.7.xml": voc(DOG, filename="a.7.jpg")},
        {"z.jpg": [CAT]},
        "are missing",
    ),
    "a mask of a missing image": (
        SOUND | {"a.xml": voc(DOG), "SegmentationClass/a.png": IMAGE},
        {"z.jpg": [CAT]},
        "are missing",
    ),
    "a folder column": (
        CAMERAS
        | {
            "x.csv": "folder,file,class,x1,y1,x2,y2\n"
            "cam1,0.jpg,cat,10,20,50,60\ncam2,0.jpg,dog,60,10,90,40"
        },
        BOTH,
        "",
    ),
    "roles in folders' names": (
        CAMERAS | {"cam1_labels/0.xml": voc(CAT), "cam2_labels/0.xml": voc(DOG)},
        BOTH,
        "",
    ),
    "a team for each class": (
        {"p/a.jpg": IMAGE, "team1/a.xml": voc(CAT), "team2/a.xml": voc(DOG)},
        {"p/a.jpg": [CAT, DOG]},
        "team1/a.xml; ",
    ),
    "a copy of the image for each class": (
        {"c/a.jpg": picture(0), "c/a.xml": voc(CAT), "d/a.jpg": picture(0), "d/a.xml": voc(DOG)},
        {"c/a.jpg": [CAT, DOG]},
        "",
    ),
    "a table of sizes": (SOUND | {"s.csv": "file,w,h\nz.jpg,1,2"}, {"z.jpg": [CAT]}, "s.csv"),
    "an empty text among xml": (
        SOUND | {"a.jpg": IMAGE, "a.txt": ""},
        {"z.jpg": [CAT]},
        "not labelled",
    ),
    "unknown xml": (
        SOUND | {"a.jpg": IMAGE, "a.xml": "<annotation><item><xmin>1</xmin></item></annotation>"},
        {"z.jpg": [CAT]},
        "a box in <item>",
    ),
    "a tracker's rows": (
        NAMES | {"a.jpg": IMAGE, "a.txt": "0 .3 .5 .4 .5 .9 1"},
        {"a.jpg": [CAT]},
        "track id",
    ),
    "mixed formats": (
        NAMES
        | SOUND
        | {"a.jpg": IMAGE, "a.txt": yolo(DOG), "b.jpg": IMAGE, "b.json": labelme(DOG)},
        {"a.jpg": [DOG], "b.jpg": [DOG], "z.jpg": [CAT]},
        "",
    ),
    "labels that are not understood": (
        NAMES | {"a.jpg": IMAGE, "a.txt": yolo(DOG), "b.jpg": IMAGE, "b.json": {"boxes": [1]}},
        {"a.jpg": [DOG]},
        "b.json",
    ),
    "labels under a wrong name": (
        NAMES | {"a.jpg": IMAGE, "a.txt": yolo(DOG), "b.jpg": IMAGE, "b_.txt": yolo(CAT)},
        {"a.jpg": [DOG]},
        "b_.txt",
    ),
    "only a line": (
        SOUND
        | {"a.jpg": IMAGE}
        | {"a.json": {"imagePath": "", "shapes": [{"shape_type": "line", "points": [[1, 1]]}]}},
        {"z.jpg": [CAT]},
        "a.json: shape 1, of the type 'line'",
    ),
    "a class list in each folder": (
        CAMERAS
        | {"cam1/classes.txt": "cat\ndog", "cam1/0.txt": yolo(CAT)}
        | {"cam2/classes.txt": "dog\ncat", "cam2/0.txt": yolo(DOG, classes=("dog",))},
        BOTH,
        "",
    ),
    "category ids in each file": (
        CAMERAS
        | {"cam1/a.json": coco({"0.jpg": [CAT]})}
        | {"cam2/a.json": coco({"0.jpg": [DOG]}, ("dog", "cat"))},
        BOTH,
        "",
    ),
    "unrelated files": (
        SOUND | {"n/fit.csv": "x1,x2,y\n1,2,3", "n/a.json": "{", "n/b.txt": b"\xff\0\1"},
        {"z.jpg": [CAT]},
        "n/a.json is not valid JSON",
    ),
    "a banner": (SOUND | {"labelmap.txt": "#" * 79 + "\ncat"}, {"z.jpg": [CAT]}, ""),
    "somebody's predictions.json": (
        {"b/z.jpg": IMAGE, "b/z.xml": voc(CAT), "b/predictions.json": []},
        {"b/z.jpg": [CAT]},
        "",
    ),
    "a hidden image": (SOUND | {".a.jpg": IMAGE, "._z.jpg": b""}, {"z.jpg": [CAT]}, "/.a.jpg"),
    "a doubled ending": (
        NAMES | {"a.jpg": IMAGE, "a.txt": yolo(CAT), "a.jpg.jpg": IMAGE, "a.jpg.txt": yolo(DOG)},
        {"a.jpg": [CAT], "a.jpg.jpg": [DOG]},
        "",
    ),
    "label studio's names for uploads": (
        NAMES
        | {"my photo (1).jpg": IMAGE, "labels/0a1b2c3d-my_photo_1.txt": yolo(CAT)}
        | {"é.jpg": IMAGE, "x.json": coco({"images/ffffffff-%C3%A9.jpg": [DOG]})},
        {"my photo (1).jpg": [CAT], "é.jpg": [DOG]},
        "",
    ),
    "a date is no upload's prefix": (
        SOUND | {"a.jpg": IMAGE, "20240101-a.xml": voc(DOG)},
        {"z.jpg": [CAT]},
        "20240101-a.xml",
    ),
    "predictions that nobody has reviewed": (
        SOUND | {"unsure/a.jpg": IMAGE, "unsure/a.xml": voc(DOG), "unsure/NOT_REVIEWED.txt": ""},
        {"z.jpg": [CAT]},
        "",
    ),
    "stray spaces in a name": (
        {"a b.jpg": IMAGE, "x.json": coco({" a\xa0b.jpg ": [CAT]})},
        {"a b.jpg": [CAT]},
        "",
    ),
    "a raw image": (SOUND | {"a.dng": b"II*", "a.xml": voc(CAT)}, {"z.jpg": [CAT]}, "convert it"),
    "fractions that overshoot": (
        {"a.jpg": IMAGE, "x.csv": table({"a.jpg": [("cat", 0.1, 0.25, 1.002, 0.75)]})},
        {"a.jpg": [("cat", 10, 20, 100, 60)]},
        "",
    ),
    "percentages": (
        {"a.jpg": picture(0, (400, 300)), "a.xml": voc(CAT)},
        {"a.jpg": [CAT]},
        "percentages",
    ),
    "centres called x and y": (
        {"a.jpg": IMAGE, "x.csv": "file,class,x,y,w,h\na.jpg,dog,75,25,30,30"},
        {"a.jpg": [DOG]},
        "",
    ),
    "separators of thousands": (
        {"a.jpg": picture(0, (1500, 80)), "x.csv": "file;class;x1;y1;x2;y2\na.jpg;a;0,5;1;1.200;9"},
        {"a.jpg": [("a", 0.5, 1, 1200, 9)]},
        "",
    ),
    "an undeclared pose": (
        NAMES | {"a.jpg": IMAGE, "a.txt": "0 .7 .7 .2 .2 .65 .65 .75 .75"},
        {"a.jpg": [("cat", 60, 48, 80, 64)]},
        "--task keypoints",
    ),
    "a rotated box": (
        NAMES | {"a.jpg": IMAGE, "a.txt": "0 .4 .5 .5 .4 .6 .5 .5 .6"},
        {"a.jpg": [("cat", 40, 32, 60, 48)]},
        "",
    ),
}
REFUSED = {
    "x.csv, .*y.csv": {
        "x.csv": table({"z.jpg": [CAT]}),
        "y.csv": table({"z.jpg": [("cat", *DOG[1:])]}),
    },
    "'cat' in .*data.yaml, and 'dog' in .*classes.txt|'dog' in .*classes.txt, and 'cat' in": {
        "data.yaml": "names: [cat, dog]",
        "labels/classes.txt": "dog\ncat",
        "labels/z.txt": yolo(CAT),
    },
    "a.pbtxt and .*b.pbtxt differ": {
        "z.xml": voc(CAT),
        "a.pbtxt": "item { id: 1 name: 'cat' }",
        "b.pbtxt": "item { id: 2 name: 'cat' }",
    },
    "cut.json is not valid JSON": SOUND | {"a.jpg": IMAGE, "cut.json": '{"images": ["a.jpg"'},
    "x.json, .*y.json": {
        "x.json": coco({"z.jpg": [CAT]}),
        "y.json": coco({"z.jpg": [("dog", 13, 20, 53, 60)]}),
    },
    "a key is repeated": {"z.txt": yolo(CAT), "d.yaml": "names:\n  0: cat\n  0: dog"},
    "m.pbtxt is not UTF-8": SOUND | {"m.pbtxt": "item { id: 1 name: 'Bär' }".encode("cp1252")},
    "several rows": {"z.txt": yolo(CAT, DOG).replace("\n", " ")},
    "normalized.* pixel.*\n.*z.xml": {"z.xml": voc(CAT, ("dog", 0.1, 0.1, 0.5, 0.5))},
    "a/z.xml, .*b/z.xml": {"a/z.xml": voc(CAT), "b/z.xml": voc(CAT, DOG)},
    "backup/z.xml": SOUND | {"backup/z.xml": voc(CAT, DOG)},
    "z.xml, .*z.txt": SOUND | {"z.txt": yolo(CAT)},
    "--format voc or --format yolo": NAMES | SOUND | {"z.txt": ""},
    "--format labelme or --format voc": SOUND | {"z.json": labelme(DOG)},
    "old.csv": {
        "old.csv": table({"z.jpg": [CAT]}),
        "x.csv": table({"z.jpg": [CAT, ("cat", 1, 1, 9, 9)]}),
    },
    "cam1/z.jpg' and '/cam2/z.jpg": {"x.csv": table({"/cam1/z.jpg": [CAT], "/cam2/z.jpg": [DOG]})},
    "--format voc or --format yolo.\n.*y/b.txt": NAMES
    | {"v/a.jpg": picture(0), "v/a.xml": voc(CAT, DOG)}
    | {"y/b.jpg": picture(0), "y/b.txt": yolo(CAT)},
}


@pytest.mark.parametrize("case", FOLDERS)
def test_objects_land_on_their_images(case, tmp_path):
    contents, objects, words = FOLDERS[case]
    result = read(write_tree(tmp_path / "d [1]", contents))
    assert result.objects == objects
    assert words in result.warnings if words else not result.warnings


@pytest.mark.parametrize("pattern", REFUSED)
def test_a_contradiction_is_refused_with_both_places(pattern, tmp_path):
    with pytest.raises(UserError, match=pattern.replace("/", r"[/\\]")):
        read(write_tree(tmp_path, {"z.jpg": IMAGE} | REFUSED[pattern]))


def zipped(contents):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, picture(name) if content is IMAGE else content)
    return file.getvalue()


def test_a_zip_file_is_read_in_place(tmp_path):
    inside = {"train/z.jpg": IMAGE, "train/z.xml": voc(CAT), "__MACOSX/train/._z.jpg": b"junk"}
    write_tree(tmp_path, {"x.zip": zipped(inside)})
    assert read(tmp_path / "x.zip").objects == {"train/z.jpg": [CAT]}
    assert read(tmp_path).objects == {"x.zip/train/z.jpg": [CAT]}
    assert os.listdir(tmp_path) == ["x.zip"]
    unpacked = read(write_tree(tmp_path, inside))
    assert unpacked.objects == {"train/z.jpg": [CAT]} and "x.zip" in unpacked.warnings


def test_a_zip_file_with_unflagged_utf8_names(tmp_path):
    content = zipped({"ZZZ.jpg": IMAGE, "x.csv": table({"猫.jpg": [CAT]})})
    write_tree(tmp_path, {"x.zip": content.replace(b"ZZZ.jpg", "猫.jpg".encode())})
    assert read(tmp_path / "x.zip").objects == {"猫.jpg": [CAT]}


@pytest.mark.parametrize("working_folder", ["yolov5", "."])
def test_a_yaml_path_that_does_not_start_at_the_file(working_folder, tmp_path, monkeypatch):
    contents = {"yolov5/data/x.yaml": "path: ../sets/x\ntrain: images/a\nnames: [cat, dog]"}
    contents |= {"sets/x/images/a/0.jpg": IMAGE, "sets/x/labels/a/0.txt": yolo(DOG)}
    monkeypatch.chdir(write_tree(tmp_path, contents) / working_folder)
    result = read(tmp_path / "yolov5/data/x.yaml")
    assert list(result.objects.values()) == [[DOG]] and not result.warnings


def test_zipped_labels_find_the_images_beside_them(tmp_path):
    write_tree(tmp_path, {"z.jpg": IMAGE, "labels_cats.zip": zipped({"z.xml": voc(CAT)})})
    assert read(tmp_path).objects == {"z.jpg": [CAT]}
    (tmp_path / "labels_cats.zip").write_bytes(b"PK\3\4")
    with pytest.raises(UserError, match="Download it again"):
        read(tmp_path)


def test_compressed_records_in_a_zip_file(tmp_path):
    records.write(tmp_path / "plain", records.examples(3))
    packed = gzip.compress((tmp_path / "plain").read_bytes())
    write_tree(tmp_path, {"x.zip": zipped({"a.tfrecord.gz": packed})})
    assert read(tmp_path / "x.zip").objects == read(tmp_path / "plain").objects != {}


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    def scandir(path, scandir=os.scandir):
        if str(path).endswith("lost+found"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    write_tree(tmp_path, SOUND | {"lost+found/a": ""})
    monkeypatch.setattr(os, "scandir", scandir)
    assert "lost+found" in read(tmp_path).warnings
