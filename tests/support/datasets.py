"""Folders of labelled images, as users have them."""

import numpy as np

from object_detection.config.label_map import read_label_map
from object_detection.dataset_tools import shapes
from object_detection.inputs.examples import ExampleParser
from object_detection.inputs.records import RecordIndex


def shapes_as_csv(folder, count):
    folder.mkdir(exist_ok=True)
    rows, rng = ["filename,class,ymin,xmin,ymax,xmax"], np.random.default_rng(5)
    for number in range(count):
        image = shapes.draw_shapes(f"{number}.jpg", rng)
        (folder / image.filename).write_bytes(image.encoded)
        for item in image.objects:
            edges = ",".join(f"{edge * image.width:.0f}" for edge in item.box)
            rows.append(f"{image.filename},{item.name},{edges}")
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
    boxes = (example.objects.boxes * (example.declared_size * 2))[:, [1, 0, 3, 2]].round(1)
    return sorted(
        (names[id_], *box) for id_, box in zip(example.objects.classes, boxes.tolist(), strict=True)
    )
