"""Makes the pictures and records that tests need."""

import io

import numpy as np
from PIL import Image, ImageDraw

from object_detection._src.data.records.writer import LabelledImage, to_example, write_records
from object_detection._src.structures.instances import Instances

LABEL_MAP = 'item { id: 1 name: "cat" }\nitem { id: 2 name: "dog" }\n'
BOXES = ([0.1, 0.2, 0.5, 0.6], [0.5, 0.4, 0.9, 0.9])


def encoded(height=48, width=64, kind="JPEG", mode="RGB", seed=0, grain=0, **options):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    file = io.BytesIO()
    pixels = np.asarray(Image.fromarray(coarse).resize((width, height))) ^ grain
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def example(number=0, boxes=BOXES, size=(48, 64), **features):
    """Cats and dogs in turn. A keyword such as `object_class_text` replaces that feature."""
    classes = np.arange(len(boxes)) % 2 + 1
    names = [("cat", "dog")[id_ - 1] for id_ in classes]
    objects = Instances(np.reshape(boxes, (-1, 4)).astype(float), classes, names=names)
    result = to_example(LabelledImage(f"{number}.jpg", encoded(*size, seed=number), *size, objects))
    for name, values in features.items():
        key = "image/" + name.replace("_", "/")
        key = key.replace("source/id", "source_id").replace("is/crowd", "is_crowd")
        key = key.replace("labelled/classes", "labelled_classes")
        feature = result.features.feature[key]
        feature.Clear()
        values = [value.encode() if isinstance(value, str) else value for value in values]
        for value in values:
            kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(value)]
            getattr(feature, kind).value.append(value)
    return result


def with_masks(item, numerical=False):
    """Gives each object the ellipse within its box."""
    features = item.features.feature
    height, width = (features[f"image/{side}"].int64_list.value[0] for side in ("height", "width"))
    edges = (
        features[f"image/object/bbox/{e}"].float_list.value
        for e in ("xmin", "ymin", "xmax", "ymax")
    )
    for box in zip(*edges, strict=True):
        mask, file = Image.new("L", (width, height)), io.BytesIO()
        ImageDraw.Draw(mask).ellipse((np.array(box) * ([width, height] * 2)).tolist(), 1)
        mask.save(file, "PNG")
        if numerical:
            features["image/object/mask"].float_list.value.extend(np.ravel(mask).tolist())
        else:
            features["image/object/mask"].bytes_list.value.append(file.getvalue())
    return item


def examples(count, first=0):
    return [example(number) for number in range(first, first + count)]


def write(path, items):
    write_records(str(path), items)
    return str(path)
