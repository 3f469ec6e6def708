"""Every format gives the same boxes, and a mistake in one is named."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from object_detection._src.cli import verbs
from tests.support import records
from tests.support.datasets import in_pixels, prepared, write_tree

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


def label_studio(image, **value):
    size = {"original_width": 64, "original_height": 48}
    result = {"value": value | {"rectanglelabels": ["cat"]}} | size
    return {"data": {"image": image}, "annotations": [{"result": [result]}]}


CENTRED = {"x": 24, "y": 24, "width": 32, "height": 24}
VIA = {
    "filename": "a.jpg",
    "regions": [
        {
            "shape_attributes": {"name": "rect", "x": 8, "y": 12, "width": 32, "height": 24},
            "region_attributes": {"label": "cat", "quality": "good"},
        }
    ],
}
VOTT = {
    "type": "RECTANGLE",
    "tags": ["cat"],
    "boundingBox": {"left": 8, "top": 12, "width": 32, "height": 24},
}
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
    "yolo": {"a.txt": "0 .375 .5 .5 .5\n\n", "classes.txt": "cat\n"},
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
    "csv in utf-16": {"x.csv": f"Étiquettes\n{CSV}".replace(",", "\t").encode("utf-16")},
    "csv with a size": {"x.csv": "image,label,x,y,width,height\na.jpg,cat,8,12,32,24\nb.jpg"},
    "csv with centres": {"x.csv": "file,class,cx,cy,w,h\na.jpg,cat,.375,.5,.5,.5\nb.jpg"},
    "csv with x0": {"x.csv": "file,class,x0,y0,x1,y1\na.jpg,cat,8,12,40,36\nb.jpg"},
    "csv of makesense": {
        "x.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,"
        "image_height\ncat,8,12,32,24,a.jpg,64,48\n,,,,,b.jpg,64,48"
    },
    "csv of makesense, no header": {"x.csv": "cat,8,12,32,24,a.jpg,64,48\n,,,,,b.jpg,64,48"},
    "csv of automl": {"x.csv": "TRAIN,gs://b/a.jpg,cat,.125,.25,,,.625,.75,,\nTRAIN,b.jpg"},
    "coco in fractions": {"x.json": coco(bbox=[0.125, 0.25, 0.5, 0.5])},
    "coco with corners": {"x.json": coco(bbox=[8, 12, 40, 36], area=32 * 24)},
    "coco from pandas": {"x.json": coco(bbox=[8, 12, 32, 24], image_id=0.0, category_id=7.0)},
    "coco in utf-16": {"x.json": coco(bbox=[8, 12, 32, 24]).encode("utf-16")},
    "coco turned": {"x.json": coco(bbox=[12, 8, 24, 32], attributes={"rotation": 90})},
    "voc in gbk": {
        "a.xml": f'<?xml version="1.0" encoding="GBK"?><!--狗-->{VOC}'.encode("gbk"),
        "b.xml": "\n<?xml version='1.0'?><Annotation/>",
    },
    "voc of rolabelimg": {
        "a.xml": VOC.replace(
            BOX,
            "<robndbox><cx>24</cx><cy>24</cy><w>24</w><h>32</h><angle>1.5708</angle></robndbox>",
        ),
        "b.xml": "<annotation/>",
    },
    "yolo with commas": {"a.txt": "0,0.375,0.5,0.5,0.5", "classes.txt": "cat"},
    "yolo with decimal commas": {"a.txt": "0 0,375 0,5 0,5 0,5", "classes.txt": "cat"},
    "yolo with names": {"a.txt": "cat .375 .5 .5 .5"},
    "yolo with a confidence": {"a.txt": "0 .375 .5 .5 .5 .9", "classes.txt": "cat"},
    "yolo pose": {
        "a.txt": "0 .375 .5 .5 .5 .3 .3 .4 .6",
        "data.yaml": "kpt_shape: [2, 2]\nnames: [cat]",
    },
    "yolo pose, undeclared": {"a.txt": "0 .375 .5 .5 .5 .3 .3 1 .4 .6 1", "classes.txt": "cat"},
    "label studio": {
        "x.json": [
            label_studio("/data/upload/1/0a1b2c3d-a.jpg", x=12.5, y=25, width=50, height=50),
            {"data": {"image": "/data/local-files/?d=x/b.jpg"}, "annotations": [{"result": []}]},
        ]
    },
    "label studio turned": {
        "x.json": [
            label_studio("a.jpg", x=62.5, y=25, width=37.5, height=200 / 3, rotation=90),
            {"data": {"image": "b.jpg"}, "annotations": [{"result": []}]},
        ]
    },
    "label studio, minimal": {
        "x.json": [
            {
                "image": "https://example.org/a.jpg?token=1",
                "annotation_id": 1,
                "label": [
                    {"x": 12.5, "y": 25, "width": 50, "height": 50, "rectanglelabels": ["cat"]}
                ],
            },
            {"image": "b.jpg", "annotation_id": 2},
        ]
    },
    "via": {"x.json": {"_via_img_metadata": {"a.jpg1": VIA}}, "b.xml": "<annotation/>"},
    "via csv": {
        "x.csv": "filename,region_shape_attributes,region_attributes\na.jpg,"
        '"{""name"":""polygon"",""all_points_x"":[8,40,9],""all_points_y"":[12,13,36]}",'
        '"{""animal"":{""cat"":true}}"',
        "b.xml": "<annotation/>",
    },
    "vott": {
        "x.json": {
            "assets": {
                "1": {"asset": {"name": "a.jpg", "path": "file:C:/x/a.jpg"}, "regions": [VOTT]},
                "2": {"asset": {"name": "b.jpg", "state": 1}, "regions": []},
            }
        }
    },
    "create ml": {
        "x.json": [
            {"image": "a.jpg", "annotations": [{"label": "cat", "coordinates": CENTRED}]},
            {"image": "b.jpg", "annotations": []},
        ]
    },
}
MISTAKES = {
    "x.csv:2: xmin is 'left'": {"x.csv": CSV.replace(",8,", ",left,")},
    "x.csv has no column class": {"x.csv": CSV.replace("class", "kind")},
    "x.csv:2: the row has 9 cells": {"x.csv": CSV.replace(",8,", ",8,5,")},
    "columns were probably mixed up": {"x.csv": CSV.replace("40,36", "4,3")},
    "far outside": {"x.csv": CSV.replace("40,36", "400,360")},
    "images are missing": {"x.csv": CSV.replace(".jpg", "1.jpg")},
    "a.xml: object 1: bndbox/xmax is missing": {"a.xml": VOC.replace("xmax", "right")},
    "b.xml is not valid XML": {"a.xml": VOC, "b.xml": VOC[:50]},
    "declares XML entities": {"a.xml": f'<!DOCTYPE a [<!ENTITY e "cat">]>{VOC}'},
    "a.xml has class 'cat', which": {"a.xml": VOC, "map.pbtxt": "item { id: 1 name: 'Cat' }"},
    "annotation 3 has category_id 9": {"x.json": coco(category_id=9)},
    "run lengths add up to": {"x.json": coco(segmentation=RLE | {"counts": [5, 9999999]})},
    "'file_name' is missing": {"x.json": coco().replace("file_name", "name")},
    "a.txt:1: the row has class 1,": {"a.txt": "1 .5 .5 .5 .5", "obj.names": "cat"},
    "a.txt:1: the row has 24 24 32 24": {"a.txt": "0 24 24 32 24", "b.txt": "0 .5 .5 .5 .5"},
    "a.txt:1: the row has the value 1.57": {"a.txt": "0 .5 .5 .2 .2 1.57"},
    "x.csv is not UTF-8": {"x.csv": f"狗\n{CSV}".encode("gbk")},
    "x.json is not UTF-8": {"x.json": coco().replace("cat", "狗").encode("gbk")},
    "a.xml is not valid XML": {"a.xml": VOC.replace("cat", "狗").encode("gbk")},
    "either 1040": {"x.csv": CSV.replace(",40,", ',"1,040",')},
    "'1.040', which": {"x.csv": CSV.replace(",", ";").replace(";40;", ";1.040;")},
    "and pixel coordinates": {"x.csv": CSV.replace(",,,,,", ",cat,.1,.1,.5,.5")},
    "has no header row": {"x.csv": "a.jpg,1,8,12,40,36"},
    "--box_format cxcywh": {"x.csv": "a.jpg,30,30,10,10,cat"},
    "has the angle 30": {"x.csv": "file,class,cx,cy,w,h,angle\na.jpg,cat,20,20,9,9,30"},
    "both have the id 7": {"x.json": coco().replace('"id": 0, "name"', '"id": 7, "name"')},
    "a.txt:1: the row has class -1": {"a.txt": "-1 .5 .5 .5 .5"},
    "kpt_shape requires 10": {"a.txt": "0" + " .5" * 8, "d.yaml": "kpt_shape: [2, 3]\nnames: [a]"},
    "d.yaml: nc is 2": {"a.txt": "0 .5 .5 .5 .5", "d.yaml": "nc: 2\nnames: [a]"},
    "has class 'dog'": {"all.xml": CVAT.replace('label="cat"', 'label="dog"')},
    "holds no annotations in a known format": {"notes.txt": "hello", "x.json": "[]"},
}


@pytest.fixture
def prepare(shell):
    def run(content, *flags):
        images = {"a.jpg": records.encoded(), "b.jpg": records.encoded(seed=1)}
        write_tree(shell.folder / "data", images | content)
        return shell.run(verbs.main, "prepare", "data", "--out=out", *flags)

    return run


@pytest.mark.parametrize("form", FORMS)
def test_the_same_cat_and_the_same_negative(form, prepare, shell):
    prepare({"b.txt": ""} | FORMS[form] if "yolo" in form else FORMS[form]).succeeds()
    examples, names = prepared(shell.folder / "out")
    assert names == {1: "cat"}
    assert {name: in_pixels(e, names) for name, e in examples.items()} == {
        "a.jpg": CAT,
        "b.jpg": [],
    }


@pytest.mark.parametrize("form", ["coco polygon", "coco rle", "coco counts", "yolo polygon"])
def test_outlines_become_masks(form, prepare, shell):
    prepare(FORMS[form]).succeeds("of 1 objects are dropped")
    assert b"image/object/mask" not in b"".join(map(Path.read_bytes, Path("out").glob("*.record")))
    prepare(FORMS[form], "--model=mask_rcnn_inception_v2_coco_2018_01_28").succeeds()
    example = prepared(shell.folder / "out", masks="PNG_MASKS")[0]["a.jpg"]
    assert np.array_equal(example.decode_instances(48, 64).masks[0], MASK)


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words, prepare, shell):
    prepare(MISTAKES[words]).refuses(words)
    assert not (shell.folder / "out").exists()


@pytest.mark.parametrize("orientation", [3, 5, 6, 7, 8])
@pytest.mark.parametrize("labelled_upright", [True, False])
def test_boxes_follow_an_exif_rotation(orientation, labelled_upright, prepare, shell):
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
    examples, names = prepared(shell.folder / "out")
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
                "vott/Annotations-export.csv",
                "vott/Annotations-export.json",
                "labelme",
            )
        ),
    ],
)
def test_real_exports(path, name, count, one, shared, shell):
    shell.run(verbs.main, "prepare", shared / "corpus/annotations" / path, "--out=out").succeeds()
    examples, names = prepared(shell.folder / "out")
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
        ("label_studio", "are missing"),
        ("vott", "--format csv or --format vott"),
    ],
)
def test_real_exports_that_lack_something(path, words, shared, shell):
    shell.run(verbs.main, "prepare", shared / "corpus/annotations" / path, "--out=out").refuses(
        words
    )
