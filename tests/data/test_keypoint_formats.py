"""Every format's keypoints become the same records."""

import io

import numpy as np
import pytest
from PIL import Image

from object_detection import UserError
from object_detection._src.api.training.preparation import prepare
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.recipes.options import Preparation
from object_detection._src.structures.skeleton import COCO_SIGMAS, Skeleton
from tests.support import datasets
from tests.support.datasets import CAT, IMAGE

NAMES = ["left ear", "nose", "right ear"]  # The nose is not labelled.
POINTS = {"left ear": (40, 24), "right ear": (20, 28)}  # x, y.
YAML = f"names: [cat]\nkpt_names: {{0: {NAMES}}}\nflip_idx: [2, 1, 0]\nkpt_shape: "
BOX = '<box label="cat" xtl="10" ytl="20" xbr="50" ybr="60" {}/>'


def coco(values=(40, 24, 2, 0, 0, 0, 20, 28, 1), **changes):
    content = datasets.coco({"a.jpg": [CAT]}, ["cat"])
    content["categories"][0] |= {"keypoints": NAMES, "skeleton": [[1, 3]]}
    content["annotations"][0] |= {"keypoints": list(values), **changes}
    return {"labels.json": content}


def yolo(row, shape):
    return {"a.txt": f"{datasets.yolo(CAT).strip()} {row}", "data.yaml": YAML + shape}


def cvat(body, labels="<parent>cat</parent>"):
    parts = "".join(f"<label><name>{name}</name>{labels}</label>" for name in NAMES)
    meta = f"<meta><task><labels><label><name>cat</name></label>{parts}</labels></task></meta>"
    return {"labels.xml": f'<annotations>{meta}<image name="a.jpg">{body}</image></annotations>'}


def cvat_points(more=""):
    return "".join(f'<points label="{n}" points="{x},{y}" {more}/>' for n, (x, y) in POINTS.items())


def labelme(group=None, boxes=(CAT,)):
    content = datasets.labelme(*boxes)
    content["shapes"][0]["group_id"] = group
    for name, point in POINTS.items():
        shape = {"label": name, "shape_type": "point", "points": [point], "group_id": group}
        content["shapes"].append(shape)
    return {"a.json": content}


HIDDEN = '<points label="nose" points="1,1" outside="1"/>'
SKELETON = f'<skeleton label="cat" {{}}>{cvat_points()}{HIDDEN}</skeleton>'
FORMS = {
    "coco": coco(),
    "coco without a box": coco(bbox=None),
    "yolo": yolo(".4 .3 2 .5 .5 0 .2 .35 1", "[3, 3]"),
    "yolo without visibility": yolo(".4 .3 0 0 .2 .35", "[3, 2]"),
    "cvat skeleton": cvat(SKELETON.format("")),
    "cvat skeleton with its box": cvat(
        SKELETON.format('group_id="2"') + BOX.format('group_id="2"')
    ),
    "cvat points": cvat(BOX.format("") + cvat_points(), labels="<type>points</type>"),
    "labelme": labelme(),
    "labelme group": labelme(0, (CAT, ("cat", 0, 0, 90, 70))),
}


def prepared(tmp_path, files):
    data = datasets.write_tree(tmp_path / "data", {"a.jpg": IMAGE} | files)
    path = prepare(str(data), str(tmp_path / "out"), Preparation(task="keypoints")).path
    config = read_pipeline(path, Findings()).config
    names = list(config.model.anchor_free.keypoint_head.names)
    record = RecordIndex(list(config.train_input_reader.tf_record_input_reader.input_path)).read(0)
    example = ExampleParser(num_keypoints=len(names))(record)
    xy = (example.instances.keypoints[0] * example.declared_size)[:, ::-1].round(3).tolist()
    return config, {
        n: tuple(point) for n, point in zip(names, xy, strict=True) if not np.isnan(point[0])
    }


@pytest.mark.parametrize("form", FORMS)
def test_a_format_gives_its_keypoints_and_which_swap_in_a_flip(form, tmp_path):
    config, points = prepared(tmp_path, FORMS[form])
    model = config.model.anchor_free
    assert points == POINTS and model.num_classes == 1
    names, options = model.keypoint_head.names, config.train_config.data_augmentation_options
    (flip,) = (x.random_horizontal_flip for x in options if x.HasField("random_horizontal_flip"))
    swapped = dict(zip(names, (names[i] for i in flip.keypoint_flip_permutation), strict=True))
    assert (swapped["left ear"], swapped["right ear"]) == ("right ear", "left ear")


def test_keypoints_turn_with_an_image_that_was_labelled_as_stored(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown a quarter turn clockwise.
    Image.new("RGB", (100, 80)).save(file := io.BytesIO(), "JPEG", exif=exif)
    files = coco()
    files["labels.json"]["images"][0] |= {"width": 100, "height": 80}
    _, points = prepared(tmp_path, files | {"a.jpg": file.getvalue()})
    assert points == {name: (80 - y, x) for name, (x, y) in POINTS.items()}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (coco([40, 24, 20, 28]), "for each of 3 keypoints"),
        (yolo("40 24 2 0 0 0 20 28 2", "[3, 3]"), "in pixels"),
        (yolo(".4 .3 .2 .35", "[2, 2]"), "flip_idx"),
        (cvat(SKELETON.format("").replace("left ear", "Left\xa0ear")), "differ only in case"),
    ],
)
def test_keypoints_that_cannot_be_right_are_refused(files, words, tmp_path):
    with pytest.raises(UserError, match=words):
        prepared(tmp_path, files)


def test_a_point_between_two_objects_or_far_from_its_own_is_named(tmp_path):
    files = {"a.jpg": IMAGE} | labelme(None, (CAT, ("cat", 30, 0, 90, 70)))
    read = datasets.read(datasets.write_tree(tmp_path / "a", files), with_keypoints=True)
    assert "'left ear' matches 2 objects" in read.warnings and read.data_set.skeleton.names == (
        "right ear",
    )
    files = {"a.jpg": IMAGE} | coco([95, 5, 2, 0, 0, 0, 0, 0, 0])
    read = datasets.read(datasets.write_tree(tmp_path / "b", files), with_keypoints=True)
    assert "far outside their box" in read.warnings


@pytest.mark.parametrize(
    ("names", "order"),
    [
        ("LeftEye nose RightEye", [2, 1, 0]),
        ("l_paw r_paw tail", [1, 0, 2]),
        ("wing_R wing_L", [1, 0]),
        ("plier_right_head plier_left_head", [1, 0]),
        ("1 2 3 4", None),
        ("cleft bright", None),
    ],
)
def test_left_and_right_are_paired_by_name(names, order):
    assert Skeleton(tuple(names.split())).flip_permutation == order


def test_a_side_without_its_partner_is_found():
    assert Skeleton(("left_eye", "right_eye", "left_hnad", "nose")).one_sided == ["left_hnad"]


def test_cocos_keypoints_get_cocos_order_and_tolerances():
    from pycocotools.cocoeval import Params

    skeleton = Skeleton(tuple(COCO_SIGMAS))
    assert skeleton.sigmas == pytest.approx(Params("keypoints").kpt_oks_sigmas)
    assert skeleton.flip_permutation[:7] == [0, 2, 1, 4, 3, 6, 5]
