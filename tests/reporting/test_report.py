import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

from object_detection._src.cli.verbs import build_parser
from object_detection._src.evaluation.analysis import BACKGROUND, analyse, judge
from object_detection._src.evaluation.evaluator import NO_DETECTIONS, ImageResult
from object_detection._src.reporting.diagnosis import Progress, Symptoms, diagnose
from object_detection._src.reporting.pictures import COLORS, judged_card
from object_detection._src.structures.instances import Instances
from tests.support import records

HOSTILE = '<img src=x onerror=alert(1)>"</td>$_{'


def test_names_stay_text_and_a_low_map_is_explained(project, page, fake_step):
    project.labels.write_text(
        records.LABEL_MAP.replace('"cat"', f"'cat' display_name: '{HOSTILE}'")
    )
    project.write("eval", [records.example(boxes=[[0.5, 0.5, 0.55, 0.55]], filename=[HOSTILE])])
    project.train().succeeds()
    page.set_content((project.model_dir / "report.html").read_text())
    for part in ("#curves", "#classes", "#confusion", "#worst", "#data", "#diagnosis"):
        assert HOSTILE in page.inner_text(part)
    assert page.locator("img").count() == 0
    causes = [
        text.split(":")[0].split(",")[0] for text in page.locator("#diagnosis li").all_inner_texts()
    ]
    assert causes == [
        "Too few steps",
        "Objects too small for the input",
        "Anchors do not fit the objects",
        "Rare classes",
    ]


def progress(*history, images_seen=10**6, losses=None):
    return {
        "progress": Progress(
            history=history, images_seen=images_seen, is_pretrained=True, losses=losses
        )
    }


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({}, "The metrics show no specific problem"),
        ({"map_at_50": 0.3}, "The metrics point to no single cause"),
        ({"map_at_50": 0.3} | progress(0.1, images_seen=50), "Too few steps"),
        (progress(0.4, 0.5), "Still improving"),
        (progress(0.5, losses=(1.2, 1)), "Likely still improving"),
        (progress(0.5, 0.4), "Overfitting: mAP fell"),
        (progress(0.4, 0.5, losses=(0.5, 1.2)), "Overfitting: the loss"),
        (
            {"precisions": {"cat": 0.8, "dog": 0.2}},
            "Weak classes, far below the median AP of 0.80: dog",
        ),
        ({"training_boxes": {"cat": 3}}, "Rare classes"),
        ({"box_sides": [5, 5, 50]}, "Objects too small"),
        ({"box_sides": [5, 5, 20], "shrinkage": 4}, "Objects too small"),
        ({"training_boxes": {"cat": 3, "dog": 90}}, "Rare classes"),
        ({"training_boxes": {"unused": 0, "dog": 90}}, "The metrics show no specific problem"),
        (
            {"confusion": {("cat", "cat"): 9, ("cat", "big dog"): 6}},
            "Confused classes: 6 of the 15",
        ),
        (
            {"confusion": {("cat", "cat"): 90, ("cat", "dog"): 6}},
            "The metrics show no specific problem",
        ),
        ({"suspects": ["a.jpg"]}, "Likely label errors"),
    ],
)
def test_only_the_advice_that_applies_is_given(changes, start):
    healthy = Symptoms(
        map_at_50=0.9,
        box_sides=[50],
        precisions={"cat": 0.7, "dog": 0.6},
        **progress(0.5, 0.5, losses=(1, 1.1)),
    )
    (advice,) = diagnose(replace(healthy, **changes))
    assert advice.startswith(start)
    assert_flags_exist(advice)


def assert_flags_exist(advice):
    """Each flag must belong to the verb that the advice named last."""
    (verbs,) = build_parser()._subparsers._group_actions
    known = None
    for word in shlex.split(" ".join(re.findall("`(.*?)`", advice))):
        if word in verbs.choices:
            known = verbs.choices[word]._option_string_actions
        assert not word.startswith("--") or word in known
    assert "--" not in re.sub("`.*?`", "", advice)


@pytest.mark.parametrize(
    ("sides", "shrinkage", "is_advised"),
    [([5, 5, 20], 4, True), ([5, 5, 20], 1, False), ([5, 5, 90, 120], 4, False)],
)
def test_tiles_are_advised_only_if_they_magnify_and_hold_the_objects(sides, shrinkage, is_advised):
    (advice,) = diagnose(Symptoms(map_at_50=0.9, box_sides=sides, shrinkage=shrinkage))
    assert ("--tile" in advice) == is_advised


def test_sure_detections_point_to_missing_and_wrong_labels():
    boxes = np.array([[0, 0, 9, 9], [20, 20, 29, 29.0]])
    found = Instances(boxes, np.array([1, 2]), np.array([0.8, 0.9]))
    images = dict.fromkeys(range(6), (Instances(boxes, found.classes), found))
    images[6] = Instances(boxes[:1], found.classes[:1]), found
    images[7] = Instances(boxes, np.array([1, 1])), found
    images[8] = Instances(np.add(boxes, [[0], [4]]), found.classes), found  # Only badly placed.
    assert analyse(images).suspects == [6, 7]


def test_each_box_of_a_worst_image_has_its_verdicts_colour():
    boxes = np.array([[0, 0, 20, 40], [0, 100, 20, 140], [50, 0, 70, 40], [50, 100, 70, 140.0]])
    image = ImageResult(
        Instances(boxes[:3], np.array([1, 1, 1])), Instances(boxes[1:], np.array([1, 2, 1]))
    )
    pixels = np.zeros((100, 200, 3), np.uint8)
    card = judged_card("a.jpg", pixels, judge(image, 0.5), {1: "cat", 2: "dog"})
    assert {mark["color"]: mark["box"] for mark in card["picture"]["marks"]} == {
        COLORS["false negative"]: [0, 0, 0.2, 0.2],
        COLORS["true positive"]: [0, 0.5, 0.2, 0.7],
        COLORS["wrong class"]: [0.5, 0, 0.7, 0.2],
        COLORS["false positive"]: [0.5, 0.5, 0.7, 0.7],
    }


def test_the_best_threshold_and_its_confusions():
    boxes = np.array([[0, 0, 9, 9], [20, 20, 29, 29], [40, 40, 49, 49], [60, 60, 69, 69.0]])
    truth = Instances(boxes[:3], np.array([1, 1, 2]))
    found = Instances(boxes, np.array([1, 2, 2, 1]), np.array([0.9, 0.8, 0.7, 0.2]))
    analysis = analyse({0: (truth, found), 1: (truth, NO_DETECTIONS)})
    best = analysis.best
    assert (best.threshold, best.precision, best.recall, best.f1) == pytest.approx(
        (0.7, 2 / 3, 1 / 3, 4 / 9)
    )
    assert analysis.confusion == {
        (1, 1): 1,
        (1, 2): 1,
        (2, 2): 1,
        (1, BACKGROUND): 2,
        (2, BACKGROUND): 1,
    }
    assert analysis.mistakes == {0: 1, 1: 3}
    assert [analysis.curves[2][index] for index in (25, 26)] == [(0.5, 0.5), (0.52, 0.0)]


def test_the_report_names_no_private_folder_of_a_records_image(project, fake_step):
    example = records.example(boxes=[[0.5, 0.5, 0.55, 0.55]], filename=["/home/alice/cat1.jpg"])
    project.write("eval", [example])
    project.train().succeeds()
    report = (project.model_dir / "report.html").read_text("utf-8")
    assert ".../cat1.jpg" in report and "/alice" not in report
