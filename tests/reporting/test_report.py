from dataclasses import replace

import numpy as np
import pytest

from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.analysis import BACKGROUND, analyse
from object_detection._src.evaluation.evaluator import NO_DETECTIONS
from object_detection._src.reporting.diagnosis import Symptoms, diagnose
from tests.support import records

HOSTILE = '<img src=x onerror=alert(1)>"</td>$_{'


def test_the_demos_report_in_a_browser(demo, page):
    page.set_content((demo / "report.html").read_text())
    assert "at step 600, on 100 images" in page.inner_text("header")
    assert page.locator("#curves svg").count() == 3
    assert page.locator("#curves [id^=series]").count() == 2 + 2 + 3
    assert page.locator("#classes th[scope=row]").all_inner_texts() == [
        "circle",
        "square",
        "triangle",
    ]
    assert int(page.inner_text("#confusion tr:nth-child(2) td:nth-child(2)")) > 50
    assert (
        page.eval_on_selector_all("#worst img", "all => all.map(i => i.naturalWidth)") == [768] * 6
    )
    assert "1,000 images" in page.inner_text("#data") and not page.locator("#diagnosis").count()
    for width in (360, 1300):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_names_stay_text_and_a_low_map_is_explained(project, page):
    project.labels.write_text(
        records.LABEL_MAP.replace('"cat"', f"'cat' display_name: '{HOSTILE}'")
    )
    project.write("eval", [records.example(boxes=[[0.5, 0.5, 0.55, 0.55]], filename=[HOSTILE])])
    project.train().succeeds()
    page.set_content((project.model_dir / "report.html").read_text())
    for part in ("#curves", "#classes", "#confusion", "#worst", "#data", "#diagnosis"):
        assert HOSTILE in page.inner_text(part)
    assert page.locator("img").count() == 1
    causes = [
        text.split(":")[0].split(",")[0] for text in page.locator("#diagnosis li").all_inner_texts()
    ]
    assert causes == [
        "Too few steps",
        "Objects too small for the input",
        "Rare classes",
        "Anchors that match nothing",
    ]


def test_only_the_causes_that_apply_are_named():
    healthy = Symptoms([0.3, 0.3], 10**6, True, [50], [0.7], {"cat": 500})
    assert diagnose(replace(healthy, history=[0.9], images_seen=1)) == []
    assert diagnose(healthy)[0].startswith("The numbers point to no one cause")
    assert [c[:13] for c in diagnose(replace(healthy, history=[0.1, 0.3]))] == ["Too few steps"]


def test_the_best_threshold_and_its_confusions():
    boxes = np.array([[0, 0, 9, 9], [20, 20, 29, 29], [40, 40, 49, 49], [60, 60, 69, 69.0]])
    truth = Instances(boxes[:3], np.array([1, 1, 2]))
    found = Instances(boxes, np.array([1, 2, 2, 1]), np.array([0.9, 0.8, 0.7, 0.2]))
    analysis = analyse({0: (truth, found), 1: (truth, NO_DETECTIONS)})
    assert vars(analysis.best) == pytest.approx(
        {"threshold": 0.7, "precision": 2 / 3, "recall": 1 / 3, "f1": 4 / 9}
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
