"""Generates one small data set, and saves it in several annotation formats.

The data has every feature that can affect a data set's fingerprint: an EXIF rotation, a duplicate
image, an image without objects, a clipped box, a box without area, fractional coordinates, a
non-ASCII class name, and file names whose alphabetical and numerical orders differ.
"""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import ExifTags, Image, ImageDraw

CLASSES = ("wedge", "carré")
LABEL_MAP = "".join(f'item {{ id: {n} name: "{name}" }}\n' for n, name in enumerate(CLASSES, 1))
HEIGHT = 64
WIDTH = 80


@dataclass(frozen=True)
class Shape:
    name: str
    left: float  # In pixels of the upright image, like the other edges.
    top: float
    right: float
    bottom: float

    @property
    def polygon(self) -> list[tuple[float, float]]:
        corners = [(self.left, self.top), (self.left, self.bottom), (self.right, self.bottom)]
        return corners if self.name == "wedge" else [*corners, (self.right, self.top)]


@dataclass(frozen=True)
class Picture:
    filename: str
    encoded: bytes
    shapes: Sequence[Shape]

    @property
    def stem(self) -> str:
        return Path(self.filename).stem


def pictures() -> list[Picture]:
    rng = np.random.default_rng(0)
    drawn = [_draw(number, rng) for number in range(3, 12)]
    no_area = Shape("wedge", 20, 20, 20, 30)
    drawn[1] = replace(drawn[1], shapes=[*drawn[1].shapes, no_area])
    return [*drawn, replace(drawn[2], filename="Copy.png")]


def _draw(number: int, rng: np.random.Generator) -> Picture:
    ground = Image.fromarray(rng.integers(0, 120, (2, 3, 3), np.uint8))
    image = ground.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)
    shapes = []
    for column, name in enumerate(rng.permutation(CLASSES).tolist() if number != 8 else ()):
        left, top, width, height = rng.uniform((0, 0, 20, 20), (8, 28, 32, 34)).round(1).tolist()
        left += column * (WIDTH - 18 if number == 9 else WIDTH / 2)
        shapes.append(Shape(name, left, top, round(left + width, 1), round(top + height, 1)))
        color = (240, 200, 60) if name == "wedge" else (70, 160, 250)
        ImageDraw.Draw(image).polygon(shapes[-1].polygon, color)
    encoded = io.BytesIO()
    if number != 6:
        image.save(encoded, "PNG")
        return Picture(f"{number}.png", encoded.getvalue(), shapes)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(encoded, "JPEG", exif=exif)
    return Picture(f"{number}.jpg", encoded.getvalue(), shapes)


def _write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def _write_images(folder: Path, images: Sequence[Picture]) -> None:
    for image in images:
        _write(folder / image.filename, image.encoded)


def write_coco(folder: Path, images: Sequence[Picture]) -> None:
    """Writes the images in COCO format, with polygons and without splits."""
    _write_images(folder, images)
    annotations = [
        {
            "image_id": number,
            "category_id": CLASSES.index(shape.name) + 1,
            "bbox": [shape.left, shape.top, shape.right - shape.left, shape.bottom - shape.top],
            "segmentation": [[value for point in shape.polygon for value in point]],
        }
        for number, image in enumerate(images)
        for shape in image.shapes
    ]
    document = {
        "images": [
            {"id": number, "file_name": image.filename, "height": HEIGHT, "width": WIDTH}
            for number, image in enumerate(images)
        ],
        "annotations": [item | {"id": number} for number, item in enumerate(annotations)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)],
    }
    _write(folder / "annotations.json", json.dumps(document))


def write_voc(folder: Path, images: Sequence[Picture]) -> None:
    """Writes the images in the full PASCAL VOC layout, with a list file for each split."""
    _write_images(folder / "JPEGImages", images)
    for image in images:
        objects = "".join(
            f"<object><name>{shape.name}</name><difficult>{index % 2}</difficult><bndbox>"
            f"<xmin>{shape.left}</xmin><ymin>{shape.top}</ymin>"
            f"<xmax>{shape.right}</xmax><ymax>{shape.bottom}</ymax></bndbox></object>"
            for index, shape in enumerate(image.shapes)
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        text = f"<annotation><filename>{image.filename}</filename>{size}{objects}</annotation>"
        _write(folder / "Annotations" / f"{image.stem}.xml", text)
    for split, members in (("train", images[2:]), ("val", images[:2])):
        names = "".join(f"{image.stem}\n" for image in members)
        _write(folder / "ImageSets" / "Main" / f"{split}.txt", names)


def write_yolo(folder: Path, images: Sequence[Picture]) -> None:
    """Writes the images in YOLO format, with a folder for each split.

    The image without objects has no label file.
    """
    _write(folder / "data.yaml", f"train: images/train\nval: images/val\nnames: {list(CLASSES)}\n")
    for number, image in enumerate(images):
        split = "val" if number < 2 else "train"
        _write_images(folder / "images" / split, [image])
        rows = "".join(
            f"{CLASSES.index(shape.name)} {(shape.left + shape.right) / 2 / WIDTH:.6f} "
            f"{(shape.top + shape.bottom) / 2 / HEIGHT:.6f} "
            f"{(shape.right - shape.left) / WIDTH:.6f} {(shape.bottom - shape.top) / HEIGHT:.6f}\n"
            for shape in image.shapes
        )
        if rows:
            _write(folder / "labels" / split / f"{image.stem}.txt", rows)


def write_csv(folder: Path, images: Sequence[Picture]) -> None:
    """Writes the images with a CSV file and a label map of the class ids, without splits."""
    _write_images(folder / "images", images)
    _write(folder / "label_map.pbtxt", LABEL_MAP)
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["filename", "class", "xmin", "ymin", "xmax", "ymax"])
    for image in images:
        rows = [[image.filename, s.name, s.left, s.top, s.right, s.bottom] for s in image.shapes]
        table.writerows(rows or [[image.filename]])
    _write(folder / "labels.csv", text.getvalue())


def write_labelme(folder: Path, images: Sequence[Picture]) -> None:
    """Writes the images in LabelMe format, with polygons and without splits."""
    _write_images(folder, images)
    for image in images:
        shapes = [
            {"label": shape.name, "points": shape.polygon, "shape_type": "polygon"}
            for shape in image.shapes
        ]
        size = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
        document = {"shapes": shapes, "imagePath": image.filename, "imageData": None, **size}
        _write(folder / f"{image.stem}.json", json.dumps(document))


def write_cvat(folder: Path, images: Sequence[Picture]) -> None:
    """Writes the images in CVAT format, with each split as a subset."""
    _write_images(folder / "images", images)
    labels = "".join(f"<label><name>{name}</name></label>" for name in CLASSES)
    meta = f"<meta><task><labels>{labels}</labels></task></meta>"
    root = ElementTree.fromstring(f"<annotations>{meta}</annotations>")
    for number, image in enumerate(images):
        about = {"name": image.filename, "subset": "Validation" if number < 2 else "Train"}
        element = ElementTree.SubElement(root, "image", about, height=f"{HEIGHT}", width=f"{WIDTH}")
        for shape in image.shapes:
            edges = {"xtl": shape.left, "ytl": shape.top, "xbr": shape.right, "ybr": shape.bottom}
            texts = {key: str(value) for key, value in edges.items()}
            ElementTree.SubElement(element, "box", texts, label=shape.name)
    _write(folder / "annotations.xml", ElementTree.tostring(root, "unicode"))


def write_tfrecord(folder: Path, images: Sequence[Picture]) -> None:
    """Writes one TFRecord file per split, as the tutorials' generate_tfrecord.py does."""
    import tensorflow as tf

    from object_detection.utils import dataset_util

    def example(image: Picture) -> bytes:
        features = {
            "image/encoded": dataset_util.bytes_feature(image.encoded),
            "image/filename": dataset_util.bytes_feature(image.filename.encode()),
            "image/height": dataset_util.int64_feature(HEIGHT),
            "image/width": dataset_util.int64_feature(WIDTH),
            "image/object/class/text": dataset_util.bytes_list_feature(
                [shape.name.encode() for shape in image.shapes]
            ),
        }
        for key, edge in {"xmin": "left", "ymin": "top", "xmax": "right", "ymax": "bottom"}.items():
            side = WIDTH if key[0] == "x" else HEIGHT
            fractions = [getattr(shape, edge) / side for shape in image.shapes]
            features[f"image/object/bbox/{key}"] = dataset_util.float_list_feature(fractions)
        return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()

    _write(folder / "label_map.pbtxt", LABEL_MAP)
    for split, members in (("train", images[2:]), ("test", images[:2])):
        with tf.io.TFRecordWriter(str(folder / f"{split}.record")) as writer:
            for image in members:
                writer.write(example(image))


WRITERS: dict[str, Callable[[Path, Sequence[Picture]], None]] = {
    "coco": write_coco,
    "voc": write_voc,
    "yolo": write_yolo,
    "csv": write_csv,
    "labelme": write_labelme,
    "cvat": write_cvat,
    "tfrecord": write_tfrecord,
}
