"""KITTI, DOTA, Hugging Face's metadata.jsonl and PNG instance masks."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from object_detection import UserError
from object_detection._src.data.formats.choices import READABLE, WRITABLE
from object_detection._src.data.formats.registry import FORMATS, WRITERS
from object_detection._src.data.records.record_images import masks_of
from tests.support.datasets import CAT, DOG, IMAGE, read, voc, write_tree, yolo

KITTI = "{} 0.00 0 -1.57 {:.2f} {:.2f} {:.2f} {:.2f} 2.85 2.63 12.34 0.47 1.49 69.44 -1.56\n"
DONT_CARE = "DontCare -1 -1 -10 70 50 90 70 -1 -1 -1 -1000 -1000 -1000 -10\n"
CARD = """---
dataset_info:
  features:
  - name: weather
    dtype: {class_label: {names: [sun, rain]}}
  - name: objects
    sequence:
    - name: category
      dtype:
        class_label:
          names: {'0': dog, '1': cat, '2': 'no'}
---
# Pets
"""


@pytest.fixture
def read_files(tmp_path):
    def run(contents, **options):
        write_tree(tmp_path, contents)
        return read(tmp_path, for_training=False, eval_split="all", reading=options)

    return run


def shapes_of(result):
    return [shape for sample in result.data_set.samples for shape in sample.shapes]


def jsonl(*objects):
    rows = ({"file_name": f"{n}.jpg", "objects": each} for n, each in enumerate(objects))
    images = {f"train/{n}.jpg": IMAGE for n in range(len(objects))}
    return images | {"train/metadata.jsonl": "\n".join(map(json.dumps, rows))}


def numbered(*objects, values=(1, 2, 3), mode="L"):
    """Returns a PNG in which each object's box is filled with the object's value."""
    pixels = np.zeros((80, 100), np.uint16)
    for value, (_, xmin, ymin, xmax, ymax) in zip(values, objects, strict=False):
        pixels[ymin:ymax, xmin:xmax] = value
    image = Image.fromarray(pixels if mode == "I;16" else pixels.astype(np.uint8))
    if mode == "P":
        image.putpalette(bytes(768))
    elif mode == "RGB":
        image = Image.merge("RGB", [Image.new("L", image.size), image, image])
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_every_format_can_be_chosen():
    flags = {flag for form in FORMATS for flag in (form.flag, *form.other_flags)}
    assert flags == set(READABLE)
    assert WRITERS.keys() == set(WRITABLE)


def test_kitti_in_its_own_layout(read_files):
    result = read_files(
        {
            "training/image_2/0.png": IMAGE,
            "training/label_2/0.txt": KITTI.format(*CAT) + KITTI.format(*DOG),
            "training/image_2/1.png": IMAGE,
            "training/label_2/1.txt": "",
            "testing/image_2/0.png": IMAGE,
            "testing/calib/0.txt": "P0: 7.2e+02 0 6.0e+02 0 0 7.2e+02 1.7e+02 0 0 0 1 0",
        }
    )
    assert result.objects == {"training/image_2/0.png": [CAT, DOG], "training/image_2/1.png": []}
    assert "calib" not in result.warnings


def test_kittis_dont_care_is_ignored_for_every_class(read_files):
    rows = KITTI.format(*CAT) + KITTI.format(*DOG) + DONT_CARE
    result = read_files({"a.jpg": IMAGE, "a.txt": rows})
    assert result.data_set.names == {1: "cat", 2: "dog"}
    ignored = [(shape.name, shape.box) for shape in shapes_of(result) if shape.is_crowd]
    assert ignored == [("cat", (50, 70, 70, 90)), ("dog", (50, 70, 70, 90))]


def test_dota_gives_upright_boxes_and_difficulties(read_files):
    header = "imagesource:GoogleEarth\ngsd:0.25\n"
    rows = "30 20 50 40 30 60 10 40 cat 1\n60, 10, 90, 10, 90, 40, 60, 40, dog, 0\n"
    result = read_files(
        {
            **dict.fromkeys(["val/images/a.png", "val/images/b.png", "train/images/a.png"], IMAGE),
            "val/labelTxt/a.txt": header + rows,
            "val/labelTxt/b.txt": header,
        }
    )
    assert result.objects == {"val/images/a.png": [CAT, DOG], "val/images/b.png": []}
    assert [shape.difficult for shape in shapes_of(result)] == [True, False]


def test_a_corrected_copy_wins_over_kitti_unless_kitti_is_chosen(read_files):
    contents = {"a.jpg": IMAGE, "label_2/a.txt": KITTI.format(*CAT), "a.xml": voc(DOG)}
    result = read_files(contents)
    assert result.objects == {"a.jpg": [DOG]}
    assert "label_2/a.txt" in result.warnings
    assert read_files(contents, format="kitti").objects == {"a.jpg": [CAT]}


def test_a_yolo_polygon_with_as_many_numbers_is_not_kitti(read_files):
    row = "cat 0.1 0 0.5 0 0.5 0.25 0.5 0.5 0.5 0.75 0.3 0.75 0.1 0.75"
    assert read_files({"a.jpg": IMAGE, "a.txt": row}).objects == {"a.jpg": [("cat", 10, 0, 50, 60)]}


@pytest.mark.parametrize(
    "objects",
    [
        {"bbox": [[10, 20, 40, 40], [60, 10, 30, 30]], "category": [1, 0]},
        {"bbox": [[10, 20, 40, 40], [60, 10, 30, 30]], "categories": ["cat", "dog"]},
        [{"bbox": [10, 20, 40, 40], "label": 1}, {"bbox": [60, 10, 30, 30], "label": 0}],
    ],
)
def test_hugging_face_metadata_gets_its_names_from_the_card(objects, read_files):
    result = read_files(jsonl(objects, {"bbox": [], "category": []}) | {"README.md": CARD})
    assert result.objects == {"train/0.jpg": [CAT, DOG], "train/1.jpg": []}
    assert result.data_set.names == {1: "dog", 2: "cat", 3: "no"}


def test_hugging_face_boxes_that_fit_only_as_corners_are_corners(read_files):
    corners = {"bbox": [DOG[1:]], "category": ["dog"]}
    assert read_files(jsonl(corners, corners)).objects["train/0.jpg"] == [DOG]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ({"a.jpg": IMAGE, "a.txt": KITTI.format(*CAT) + "dog 0 0 0 1 2 3 4"}, "a.txt:2"),
        ({"a.jpg": IMAGE, "a.txt": "gsd:1\n1 2 3 4 5 6 7 8"}, "a.txt:2"),
        ({"a.jpg": IMAGE, "a.txt": "1 2 3 4 5 6 7 8 ship 0,checked"}, "a.txt:1"),
        (jsonl({"bbox": [[1, 2, 3, 4]], "category": []}), "metadata.jsonl:1"),
        (jsonl({"bbox": [[1, 2, 3, 4]], "category": [7]}) | {"README.md": CARD}, "category 7"),
    ],
)
def test_a_mistake_is_named(contents, words, read_files):
    with pytest.raises(UserError, match=words):
        read_files(contents)


@pytest.mark.parametrize(
    ("image", "mask", "mode"),
    [
        ("PNGImages/{}.png", "PedMasks/{}_mask.png", "L"),
        ("images/train/{}.png", "masks/train/{}.png", "P"),
        ("{}.jpg", "{}_mask.png", "I;16"),
    ],
)
def test_each_value_of_an_instance_mask_is_an_object(image, mask, mode, read_files):
    objects = [CAT, DOG, ("", 0, 70, 100, 80)]
    contents = {image.format(n): IMAGE for n in range(4)}
    contents |= {mask.format(n): numbered(*objects[:n], mode=mode) for n in range(4)}
    result = read_files(contents, unlabelled_images="background")
    boxes = [("object", *box) for _, *box in objects]
    assert result.objects == {image.format(n): sorted(boxes[:n]) for n in range(4)}
    assert [mask.area for mask in masks_of(result.data_set.samples[3])] == [1600, 900, 1000]


@pytest.mark.parametrize(("values", "mode"), [((1, 2), "L"), ((7, 255), "L"), ((9, 99), "RGB")])
def test_masks_that_may_number_classes_need_the_format(values, mode, read_files):
    contents = {"images/a.jpg": IMAGE, "masks/a.png": numbered(CAT, DOG, values=values, mode=mode)}
    with pytest.raises(UserError, match="png_masks"):
        read_files(contents)
    assert len(read_files(contents, format="png_masks").objects["images/a.jpg"]) == 2


@pytest.mark.parametrize(("order", "areas"), [((CAT, DOG), [1600, 900]), ((DOG, CAT), [])])
def test_vocs_masks_are_used_only_if_they_match_the_objects(order, areas, read_files):
    border = ("", 0, 0, 100, 5)
    result = read_files(
        {
            "JPEGImages/a.jpg": IMAGE,
            "Annotations/a.xml": voc(CAT, DOG),
            "SegmentationObject/a.png": numbered(*order, border, values=(1, 2, 255), mode="P"),
        }
    )
    assert result.objects == {"JPEGImages/a.jpg": [CAT, DOG]}
    (sample,) = result.data_set.samples
    pairs = zip(sample.shapes, masks_of(sample), strict=True)
    assert [mask.area for shape, mask in pairs if shape.outline] == areas
    assert ("SegmentationObject" in result.warnings) == (not areas)


def test_a_yolo_polygon_with_an_exponent_is_no_kitti_row(read_files):
    row = "0 0.1 0.0 0.3 5e-05 0.5 0.0 0.5 0.25 0.5 0.5 0.3 0.5 0.1 0.5"
    contents = {"a.jpg": IMAGE, "a.txt": row, "data.yaml": "names: [cat]\ntask: segment"}
    assert read_files(contents).objects == {"a.jpg": [("cat", 10, 0, 50, 40)]}


def test_keypoints_in_metadata_are_reported_as_dropped(read_files):
    objects = {"bbox": [[10, 20, 40, 40]], "category": ["cat"], "keypoints": [[20, 30, 2]]}
    line = json.dumps({"file_name": "a.jpg", "objects": objects})
    assert "from_hugging_face" in read_files({"a.jpg": IMAGE, "metadata.jsonl": line}).warnings


def test_unsupported_labels_of_a_labelled_image_are_counted_without_a_warning(read_files):
    pascal = 'Image filename : "a.jpg"\nBounding box for object 1 "cat" : (10, 20) - (50, 60)'
    result = read_files({"a.jpg": IMAGE, "a.xml": voc(CAT), "Annotation/a.txt": pascal})
    assert result.warnings == ""
    assert "PASCAL 1.0" in result.notes


def test_a_class_that_a_converted_copy_omits_does_not_return_from_kitti(read_files):
    contents = {f"images/{n}.jpg": IMAGE for n in range(12)} | {"classes.txt": "cat\ndog"}
    contents |= {f"label_2/{n}.txt": KITTI.format("Tram", *CAT[1:]) for n in range(12)}
    contents |= {f"labels/{n}.txt": yolo(CAT) for n in range(11)}
    result = read_files(contents)
    assert result.objects == {f"images/{n}.jpg": [CAT] for n in range(11)}
    assert "images/11.jpg" in result.warnings


def test_the_mask_of_a_missing_image_does_not_move_to_another_splits_image(read_files):
    contents = {"val/images/0.jpg": IMAGE, "train/images/1.jpg": IMAGE}
    contents |= {f"val/masks/{n}.png": numbered(CAT) for n in range(2)}
    assert list(read_files(contents, format="png_masks").objects) == ["val/images/0.jpg"]
