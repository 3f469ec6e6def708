"""Every format gives the same boxes, and a mistake in one is named."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from object_detection.cli import verbs
from tests.support import records
from tests.support.datasets import in_pixels, prepared

CAT = [("cat", 8.0, 12.0, 40.0, 36.0)]
BOX = "<bndbox><ymax>36</ymax><xmin>8.0</xmin><xmax>40</xmax><ymin>12</ymin></bndbox>"
VOC = (
    f"<annotation><filename>old.jpg</filename><object>{BOX}<name> cat </name></object></annotation>"
)
CSV = """filename,width,height,class,xmin,ymin,xmax,ymax
a.jpg,64,48,cat,8,12,40,36
b.jpg,64,48,,,,,
"""
CVAT = """<annotations><meta><task><labels><label><name>cat</name></label></labels></task></meta>
<image name="x/a.jpg" width="64" height="48">
<box label="cat" xtl="8" ytl="12" xbr="40" ybr="36"/></image>
<image name="b.jpg" width="64" height="48"/></annotations>"""
POLYGON = [8, 12, 40, 12, 40, 36, 8, 36]
MASK = np.zeros((48, 64), np.uint8, order="F")
MASK[12:36, 8:40] = 1
RLE = {"size": [48, 64], "counts": coco_mask.encode(MASK)["counts"].decode()}


def coco(**annotation):
    images = [{"id": n, "file_name": name} for n, name in enumerate(["a.jpg", "b.jpg"])]
    categories = [{"id": 0, "name": "pets"}, {"id": 7, "name": "cat", "supercategory": "pets"}]
    annotations = [{"id": 3, "image_id": 0, "category_id": 7} | annotation]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


def labelme(*shapes):
    return json.dumps({"imagePath": "..\\a.jpg", "shapes": shapes})


EMPTY_LABELME = json.dumps({"imagePath": "b.jpg", "shapes": []})
FORMS = {
    "voc": {"a.xml": VOC, "b.xml": "<annotation/>"},
    "voc in utf-16": {
        "a.xml": f'<?xml version="1.0" encoding="UTF-16"?>{VOC}'.encode("utf-16"),
        "b.xml": "<annotation/>",
    },
    "cvat": {"all.xml": CVAT},
    "coco box": {"x.json": coco(bbox=[8, 12, "32", 24.0], segmentation=[])},
    "coco polygon": {"x.json": coco(segmentation=[POLYGON])},
    "coco rle": {"x.json": coco(segmentation=RLE)},
    "coco counts": {"x.json": coco(segmentation=RLE | {"counts": [396, *[24] * 63, 1164]})},
    "yolo": {"labels/a.txt": "0 .375 .5 .5 .5\n\n", "classes.txt": "cat\n"},
    "yolo polygon": {
        "a.txt": "0 .125 .25 .625 .25 .625 .75 .125 .75",
        "b.txt": "",
        "d.yaml": "names:\n  0: cat",
    },
    "labelme": {
        "a.json": labelme(
            {"label": "cat", "shape_type": "rectangle", "points": [[40, 36], [8, 12]]}
        ),
        "b.json": EMPTY_LABELME,
    },
    "labelme group": {
        "a.json": labelme(
            *(
                {"label": "cat", "group_id": 1, "points": p}
                for p in ([[8, 12], [9, 20], [20, 13]], [[40, 36], [30, 30], [39, 20]])
            )
        ),
        "b.json": EMPTY_LABELME,
    },
    "csv": {"x.csv": CSV},
    "csv of a spreadsheet": {
        "x.CSV": (
            "\ufeffMy labels;;\r\n;;\r\n"
            + CSV.replace(",", ";")
            .replace(";8;", ";8,0;")
            .replace("xm", "XM")
            .replace("class", "Class")
            + ";;;\n\n"
        )
    },
    "csv in cp1252": {"x.csv": f"Étiquettes\n{CSV}".encode("cp1252")},
}
MISTAKES = {
    "x.csv:2: xmin is 'left'": {"x.csv": CSV.replace(",8,", ",left,")},
    "x.csv has no column class": {"x.csv": CSV.replace("class", "kind")},
    "x.csv:2 has 9 cells": {"x.csv": CSV.replace(",8,", ",8,5,")},
    "columns were probably mixed up": {"x.csv": CSV.replace("40,36", "4,3")},
    "far outside": {"x.csv": CSV.replace("40,36", "400,360")},
    "must be put under": {"x.csv": CSV.replace(".jpg", "1.jpg")},
    "a.xml: object 1: bndbox/xmax is missing": {"a.xml": VOC.replace("xmax", "right")},
    "b.xml is not whole XML": {"a.xml": VOC, "b.xml": VOC[:50]},
    "declares XML entities": {"a.xml": f'<!DOCTYPE a [<!ENTITY e "cat">]>{VOC}'},
    "a.xml has class 'cat', which": {"a.xml": VOC, "map.pbtxt": "item { id: 1 name: 'Cat' }"},
    "annotation 3 has category_id 9": {"x.json": coco(category_id=9)},
    "run lengths add up to": {"x.json": coco(segmentation=RLE | {"counts": [5, 9999999]})},
    "'file_name' is missing": {"x.json": coco().replace("file_name", "name")},
    "a.txt:1 has class 1, and": {"a.txt": "1 .5 .5 .5 .5", "obj.names": "cat"},
    "as fractions of the image": {"a.txt": "0 24 24 32 24"},
    "has class 'dog'": {"all.xml": CVAT.replace('label="cat"', 'label="dog"')},
    "holds no annotations in a known format": {"notes.txt": "hello", "x.json": "[]"},
}


@pytest.fixture
def prepare(project):
    def run(content):
        images = {"a.jpg": records.encoded(), "b.jpg": records.encoded(seed=1)}
        for name, data in (images | content).items():
            (path := project.folder / "data" / name).parent.mkdir(exist_ok=True, parents=True)
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        return project.run(verbs.main, "prepare", "data", "--out=out")

    return run


@pytest.mark.parametrize("form", FORMS)
def test_r9_the_same_cat_and_the_same_negative(form, prepare, project):
    prepare(FORMS[form]).succeeds()
    examples, names = prepared(project.folder / "out")
    assert names == {1: "cat"}
    assert {name: in_pixels(e, names) for name, e in examples.items()} == {
        "a.jpg": CAT,
        "b.jpg": [],
    }


@pytest.mark.parametrize("form", ["coco polygon", "coco rle", "coco counts", "yolo polygon"])
def test_outlines_become_masks(form, prepare, project):
    prepare(FORMS[form]).succeeds()
    example = prepared(project.folder / "out", masks="PNG_MASKS")[0]["a.jpg"]
    assert np.array_equal(example.decode_masks(48, 64)[0], MASK)


@pytest.mark.parametrize("words", MISTAKES)
def test_r9_a_mistake_is_named(words, prepare, project):
    prepare(MISTAKES[words]).refuses(words)
    assert not (project.folder / "out").exists()


@pytest.mark.parametrize("orientation", [3, 5, 6, 7, 8])
@pytest.mark.parametrize("labelled_upright", [True, False])
def test_r5_boxes_follow_an_exif_rotation(orientation, labelled_upright, prepare, project):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    stored = Image.new("RGB", (64, 48))
    stored.paste("white", (8, 8, 24, 40))
    stored.save(file, "JPEG", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(file))
    seen = upright if labelled_upright or orientation == 3 else stored
    box = seen.convert("L").point(lambda value: value > 127).getbbox()
    row = ",".join(map(str, ("a.jpg", *seen.size, "cat", *box)))
    prepare({"a.jpg": file.getvalue(), "x.csv": f"{CSV.split()[0]}\n{row}"}).succeeds()
    examples, names = prepared(project.folder / "out")
    written = Image.open(io.BytesIO(examples["a.jpg"].encoded_image))
    assert written.size == upright.size and not written.getexif()
    white = written.convert("L").point(lambda value: value > 127).getbbox()
    assert in_pixels(examples["a.jpg"], names) == [("cat", *white)]


PERSON = ("person", 26.0, 189.0, 44.0, 238.0)


@pytest.mark.parametrize(
    ("path", "name", "count", "one"),
    [
        ("labelimg_voc", "IMG_7141.jpg", 1, ("heaven", 181.0, 242.0, 337.0, 572.0)),
        ("cvat", "2007_000032.jpg", 4, PERSON),
        *(
            (f"cvat/{p}", "2007_000032.jpg", 4, PERSON)
            for p in ("annotations.xml", "coco", "voc", "yolo", "tfrecord")
        ),
        ("labelme/rectangles", "2007_000032.jpg", 4, PERSON),
        ("roboflow_darknet", "189_jpg", 1, ("Traffic_Cone", 290.0, 266.2, 334.0, 367.8)),
        (
            "roboflow_yolov8",
            "v78_c10001538-11364_r57-1_31",
            None,
            ("magistral_con_azul", 238.5, 319.2, 266.5, 376.8),
        ),
        *(
            (p, "", None, None)
            for p in (
                "roboflow_coco",
                "roboflow_csv",
                "roboflow_tfrecord",
                "tfrecord_png_masks",
                "vott",
                "labelme",
            )
        ),
    ],
)
def test_real_exports(path, name, count, one, shared, project):
    project.run(verbs.main, "prepare", shared / "corpus/annotations" / path, "--out=out").succeeds()
    examples, names = prepared(project.folder / "out")
    objects = next(in_pixels(e, names) for key, e in examples.items() if key.startswith(name))
    assert objects and count in (None, len(objects))
    assert one is None or any(
        o[0] == one[0] and np.allclose(o[1:], one[1:], atol=0.11) for o in objects
    )


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("coco_annotator_keypoints", "images_168.jpg"),
        ("coco_eval", "are missing"),
        ("label_studio", "known format"),
    ],
)
def test_real_exports_that_lack_something(path, words, shared, project):
    project.run(verbs.main, "prepare", shared / "corpus/annotations" / path, "--out=out").refuses(
        words
    )
