import gzip
import math
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from PIL import Image

from benchmarks.workloads import WORKLOADS
from object_detection._src.base import limits
from object_detection._src.checks import records as record_checks
from object_detection._src.data.images.codec import decode_image
from object_detection._src.data.records.writer import LabelledImage, to_example
from object_detection._src.structures.instances import Instances
from tests.support import records

GOOD = records.examples(9)
PLACE = "train.record, record 9 ('9.jpg')"


def check_with(project, *arguments, **features):
    project.write("train", [*GOOD, records.example(9, *arguments, **features)])
    return project.check()


@pytest.mark.parametrize("split", ["train", "eval"])
def test_an_empty_file(split, project):
    project.write(split, [])
    project.check().refuses(f"{split}.record holds 0 records (0 bytes)")


def test_a_truncated_file(project):
    offset = project.write("train", GOOD[:3]).stat().st_size
    path = project.write("train", GOOD)
    path.write_bytes(path.read_bytes()[: offset + 40])
    project.check().refuses(f"train.record is cut short at byte {offset:,}", "after 3 good records")


def test_a_flipped_bit(project):
    path = project.write("train", GOOD)
    content = bytearray(path.read_bytes())
    content[500] ^= 1
    path.write_bytes(content)
    project.check().refuses("checksums are wrong", "train.record, record 0: at byte 0")


@pytest.mark.parametrize(
    ("content", "appearance"),
    [
        (b"filename,width,height\n", "a CSV table"),
        (b"PK\x03\x04" + bytes(20), "a zip archive"),
        (gzip.compress(b"records"), "compressed with gzip"),
    ],
    ids=["csv", "zip", "gzip"],
)
def test_another_kind_of_file(content, appearance, project):
    (project.folder / "train.record").write_bytes(content)
    project.check().refuses(f"train.record is not a TFRecord file: it is {appearance}")


def test_a_pattern_in_a_folder_with_brackets(project):
    (project.folder / "set [1]").mkdir()
    project.write("set [1]/part-0", GOOD)
    reader = 'train_input_reader { tf_record_input_reader { input_path: "set [1]/part-?.record" } }'
    project.check(reader).succeeds(f"{len(GOOD)} images")


def test_gzip_records_are_read(project):
    path = project.folder / "train.record"
    path.write_bytes(packed := gzip.compress(path.read_bytes()))
    project.check().succeeds("10 images")
    path.write_bytes(packed[:-30])
    project.check().refuses("train.record is damaged")


def test_lists_of_unequal_length(project):
    result = check_with(project, object_class_label=[1])
    result.refuses(PLACE, "bbox/xmax has 2", "class/label has 1")


def test_a_list_of_the_wrong_type(project):
    result = check_with(project, object_bbox_xmin=[0, 0])
    result.refuses(PLACE, "image/object/bbox/xmin is written as int64_list. It must be float_list")


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("PNG", "RGBA"),
        ("PNG", "P"),
        ("WEBP", "RGB"),
        ("BMP", "RGB"),
        ("JPEG", "L"),
        ("JPEG", "CMYK"),
    ],
)
def test_any_image_decodes_by_its_content(kind, mode):
    expected = np.asarray(
        Image.fromarray(decode_image(records.encoded(kind="PNG"))).convert(mode).convert("RGB")
    )
    image = decode_image(records.encoded(kind=kind, mode=mode))
    assert image.shape == (48, 64, 3)
    assert np.abs(image.astype(int) - expected).mean() < 8


def test_an_animation_gives_its_first_frame(project):
    still = records.encoded(kind="GIF")
    moving = records.encoded(kind="GIF", save_all=True, append_images=[Image.new("RGB", (64, 48))])
    assert np.array_equal(decode_image(moving), decode_image(still))
    assert check_with(project, encoded=[moving], format=["jpg"]).succeeds().err == ""


def test_a_few_broken_images_are_skipped_and_many_refused(project, fake_network, small_backbones):
    cut = records.encoded()[:-300]
    check_with(project, encoded=[cut]).succeeds("are skipped", PLACE)
    project.train().succeeds("Step 3/3")
    project.write("train", [*GOOD, *[records.example(encoded=[cut])] * 6])
    project.check().refuses("Too many images of the training data cannot be decoded")


def test_a_declared_size_that_is_wrong(project):
    check_with(project, height=[64], width=[48]).succeeds(PLACE, "says 48x64", "is 64x48")


def test_an_exif_rotation(project):
    exif = Image.Exif()
    exif[0x0112] = 6
    result = check_with(project, encoded=[records.encoded(exif=exif)])
    result.succeeds("EXIF rotation", f"{PLACE}: EXIF orientation 6")


def test_a_small_overshoot_is_clipped(project):
    check_with(project, [[-0.02, 0.1, 0.5, 1.15]]).succeeds("are clipped", PLACE, "xmax 1.15")


def test_pixel_coordinates(project):
    result = check_with(project, [[5, 10, 30, 40]])
    result.refuses("Divide x by the image's width", PLACE, "64 wide and 48 high")


@pytest.mark.parametrize("box", [[0.1, 0.6, 0.5, 0.2], [0.3, 0.2, 0.3, 0.6], [math.nan, 0, 1, 1]])
def test_an_impossible_box_is_dropped(box, project):
    check_with(project, [box]).succeeds("are dropped", PLACE, "10 images, 18 boxes")


def test_mixed_up_columns(project):
    project.write("train", [records.example(n, [[0.5, 0.6, 0.2, 0.3]]) for n in range(5)])
    project.check().refuses("5 of 5 boxes are empty or inverted", "columns")


def test_all_of_a_crowd_is_kept_and_the_limits_are_named(project):
    crowd = [records.example(0, [[n / 200, 0.1, n / 200 + 0.2, 0.4] for n in range(150)])]
    project.write("train", crowd * 4)
    project.write("eval", crowd)
    project.check().succeeds("4 images, 600 boxes", "has 150 objects", "max_total_detections")


@pytest.mark.parametrize("weights", [[1.0, 1.0], [0.0, 0.0]])
def test_evaluation_data_of_crowds_alone_is_refused(project, weights):
    crowds = {"object_is_crowd": [1, 1], "object_weight": weights}
    project.write("eval", [records.example(number, **crowds) for number in range(2)])
    project.check().refuses("evaluation data", "is_crowd")


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("RECORD_BYTES", 100, "the limit is 100"),
        ("IMAGE_PIXELS", 1000, "more than 1,000 pixels"),
        ("OBJECTS_PER_IMAGE", 1, "more than 1 objects"),
    ],
)
def test_limits(limit, value, cause, project, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    project.check().refuses("train.record", cause)


def test_a_bad_record_that_the_checks_did_not_reach_is_named_in_training(
    project, monkeypatch, fake_network, small_backbones
):
    monkeypatch.setattr(record_checks, "MAX_RECORDS", 5)
    assert check_with(project, [[5, 10, 30, 40]]).succeeds("10 images; in 5 of them").err == ""
    project.train().succeeds("skipped", PLACE)


def test_an_input_error_in_training_is_reported_as_itself(
    project, monkeypatch, fake_network, small_backbones
):
    monkeypatch.setattr(record_checks, "MAX_RECORDS", 1)
    project.write("train", [GOOD[0], *[records.example(9, [[5, 10, 30, 40]])] * 9])
    project.train().ends(2, "records are unusable", "seem to be in pixels")


def test_raccoon_raises_no_false_alarm(project, shared):
    project.config = WORKLOADS["W1"].write_config(shared, project.folder, 1)
    assert project.check().succeeds("160 images, 173 boxes", "40 images, 44 boxes").err == ""


def test_bccd_has_two_boxes_without_area(project, shared):
    folder, names = shared / "datasets" / "bccd", ["RBC", "WBC", "Platelets"]

    def read(path):
        items, edges = list(ET.parse(path).iter("object")), ("ymin", "xmin", "ymax", "xmax")
        boxes = [[float(item.findtext(f"bndbox/{edge}")) for edge in edges] for item in items]
        texts = [item.findtext("name") for item in items]
        classes = np.array([names.index(text) + 1 for text in texts])
        objects = Instances(np.divide(boxes, [480, 640] * 2), classes, names=texts)
        image = folder / "JPEGImages" / f"{path.stem}.jpg"
        return to_example(LabelledImage(image.name, image.read_bytes(), 480, 640, objects))

    images = [read(path) for path in sorted(folder.glob("Annotations/*.xml"))]
    project.write("train", images[72:])
    project.write("eval", images[:72])
    project.labels.write_text(
        "".join(f"item {{ id: {i} name: '{n}' }}" for i, n in enumerate(names, 1))
    )
    result = project.check("model { ssd { num_classes: 3 } }")
    result.succeeds("no area", "(2 cases)", "BloodImage_00338.jpg", "BloodImage_00343.jpg")
    assert result.err.count("Warning") == 1
