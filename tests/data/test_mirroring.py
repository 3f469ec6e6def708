from pathlib import Path

import pytest

import object_detection
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import read_label_map
from object_detection._src.data.ingest.mirroring import classes_changed_by_mirror


@pytest.mark.parametrize(
    "name",
    """front_left_door, LeftHand, RIGHT, turn-left, noleftturn, lefthand, Keep Right, clockwise,
    eastbound, main gauche, giro_izquierda, linke Tür, Rechtsabbieger, höger, левый глаз, 左转,
    우회전, ←, A, b, Ж, ب, कि, あ, 7, ٣, 七, 0.5, seven, twenty-one, fünf, letter_a, digit_3,
    speed_limit_30, SpeedLimit50, 30 km/h, 10H, 7 of clubs, (""".split(","),  # noqa: SIM905
)
def test_a_name_that_a_mirror_changes(name):
    assert classes_changed_by_mirror(["car", name.strip()]) == [name.strip()]


@pytest.mark.parametrize(
    "names",
    [
        ["l_eye", "r_eye"],
        ["EyeL", "EyeR"],
        ["LEye", "REye"],
        ["wheel_FL", "wheel_FR"],
        ["east", "west"],
        ["links", "rechts"],
        ["driver_door", "passenger_door"],
        ["leftkidney", "rightkidney"],
        ["coin_5", "coin_10"],
        ["sign A", "sign B"],
        ["AS", "Kh", "2c"],
        ["ace of spades", "QueenHearts"],
        ["alpha", "beta", "gamma", "delta"],
        ["0", "1", "2"],
    ],
)
def test_names_that_a_mirror_changes_into_each_other(names):
    assert classes_changed_by_mirror([*names, "car"]) == names


def test_ordinary_names_are_left_alone():
    names = """upright piano, leftovers, copyright, right whale, Right_Whales, cleft lip, bright,
    left luggage, chain links, West Highland terrier, port, driver, passenger, white-king,
    black queen, black_knight, king, t-shirt, x-ray, mp3 player, 3D printer, COVID-19, AC, F-16,
    two-wheeler, three-wheeler, grade 1, grade 2, type_a, type_b, number plate, letter, text,
    speed bump, delta, diamond, 猫, 人, 개, Rechteck, лев, RBC, WBC, no_helmet, +"""
    assert classes_changed_by_mirror(name.strip() for name in names.split(",")) == []


def test_a_single_class_without_a_name_is_no_digit():
    assert classes_changed_by_mirror(["0"]) == []


def test_cocos_classes_are_left_alone():
    path = Path(object_detection.__file__).parent / "data" / "mscoco_label_map.pbtxt"
    names = read_label_map(str(path), Findings()).names(display=True).values()
    assert len(names) == 80 and classes_changed_by_mirror(names) == []
