"""Folders of labelled images, as users have them."""

import io
import json
import os
import random
from dataclasses import dataclass

import numpy as np
from PIL import Image

from object_detection._src.api.datasets.dataset import as_source
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import naming_flags
from object_detection._src.config.label_map import read_label_map
from object_detection._src.data import shapes
from object_detection._src.data.ingest.split_data import SplitData, read_data
from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.data.records.record_files import RecordIndex

CAT, DOG = ("cat", 10, 20, 50, 60), ("dog", 60, 10, 90, 40)  # With xmin, ymin, xmax and ymax.
IMAGE = object()  # Stands for a picture of 100 by 80 pixels, unlike any other.


def picture(seed, size=(100, 80), kind="JPEG"):
    noise = Image.frombytes("RGB", (4, 4), random.Random(seed).randbytes(48))
    noise.resize(size).save(file := io.BytesIO(), kind)
    return file.getvalue()


def write_tree(folder, contents):
    """Takes bytes, text, JSON values or `IMAGE`, by path."""
    for name, content in contents.items():
        (path := folder / name).parent.mkdir(exist_ok=True, parents=True)
        content = picture(name) if content is IMAGE else content
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def voc(*objects, filename=""):
    template = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
        "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    body = "".join(template.format(*each) for each in objects)
    return f"<annotation><filename>{filename}</filename>{body}</annotation>"


def table(objects_by_image):
    rows = [(name, *each) for name, own in objects_by_image.items() for each in own or [()]]
    return "\n".join(["file,class,xmin,ymin,xmax,ymax", *(",".join(map(str, r)) for r in rows)])


def yolo(*objects, classes=("cat", "dog")):
    return "".join(
        f"{classes.index(name)} {(x + u) / 200} {(y + v) / 160} {(u - x) / 100} {(v - y) / 80}\n"
        for name, x, y, u, v in objects
    )


def labelme(*objects):
    rectangles = [
        {"label": name, "shape_type": "rectangle", "points": [[x, y], [u, v]]}
        for name, x, y, u, v in objects
    ]
    return {"imagePath": "", "shapes": rectangles}


def coco(objects_by_image, classes=("cat", "dog")):
    return {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(objects_by_image)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes, 1)],
        "annotations": [
            {"image_id": n, "category_id": classes.index(name) + 1, "bbox": [x, y, u - x, v - y]}
            for n, own in enumerate(objects_by_image.values())
            for name, x, y, u, v in own
        ],
    }


@dataclass
class Read:
    data_set: SplitData
    objects: dict  # By each used image's path.
    warnings: str
    notes: str

    @property
    def evaluation(self):
        return {sample.path for sample in self.data_set.evaluation}


def read(data, **options):
    findings = Findings()
    with naming_flags():  # As in the shell.
        data_set = read_data(as_source(data), findings, **options)
    objects = {}
    for sample in (*data_set.training, *data_set.evaluation):
        boxes = (sample.boxes * (sample.picture.size * 2))[:, [1, 0, 3, 2]].round(3).tolist()
        pairs = zip(sample.shapes, boxes, strict=True)
        objects[sample.path] = sorted((shape.name, *box) for shape, box in pairs)
    warnings = "\n".join(findings.warnings).replace(os.sep, "/")
    return Read(data_set, objects, warnings, "\n".join(findings.notes))


def shapes_as_csv(folder, count):
    folder.mkdir(exist_ok=True)
    rows, rng = ["filename,class,ymin,xmin,ymax,xmax"], np.random.default_rng(5)
    for number in range(count):
        image = shapes.draw_shapes(f"{number}.jpg", rng)
        (folder / image.filename).write_bytes(image.encoded)
        for name, box in zip(image.instances.names, image.instances.boxes, strict=True):
            edges = ",".join(f"{edge * image.width:.0f}" for edge in box)
            rows.append(f"{image.filename},{name},{edges}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def prepared(out, split="*", masks=None):
    """Returns the examples by file name, and the class names by id."""
    label_map = read_label_map(str(out / "label_map.pbtxt"))
    index = RecordIndex(sorted(map(str, out.glob(f"{split}-*.record"))))
    parse = ExampleParser(label_map.ids_by_text(), mask_type=masks)
    examples = [parse(index.read(number)) for number in range(len(index))]
    return {example.filename: example for example in examples}, label_map.names()


def in_pixels(example, names):
    """Returns each object's name, xmin, ymin, xmax and ymax."""
    boxes = (example.instances.boxes * (example.declared_size * 2))[:, [1, 0, 3, 2]].round(1)
    return sorted(
        (names[id_], *box)
        for id_, box in zip(example.instances.classes, boxes.tolist(), strict=True)
    )
