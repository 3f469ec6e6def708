"""The report in a real browser, on made-up results."""

import numpy as np
import pytest

from object_detection._src.data.images.codec import decode_image
from object_detection._src.evaluation.analysis import analyse, judge
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.reporting.confusion import confusion_matrix
from object_detection._src.reporting.pictures import judged_card
from object_detection._src.reporting.report import Report, render
from object_detection._src.structures.instances import Instances
from tests.support.datasets import picture
from tests.support.pages import MARKUP, PHONE, assert_nothing_overflows, class_names


def made_up_report(num_classes):
    """Each of 12 images has 32 objects, of which the model gets about two thirds right."""
    rng = np.random.default_rng(0)
    names = dict(enumerate(class_names(num_classes), start=1))
    corners = np.array([[y, x, y, x] for y in range(10, 240, 60) for x in range(10, 320, 40)])
    boxes = corners + np.array([0, 0, 45, 28.0])
    images = {}
    for number in range(12):
        classes = (np.arange(32) + 32 * number) % num_classes + 1
        guesses = np.where(rng.random(32) < 0.2, classes % num_classes + 1, classes)
        moved = boxes + 20 * (rng.random((32, 1)) < 0.15)
        found = Instances(moved, guesses, rng.uniform(0.5, 1, 32))
        images[number] = ImageResult(Instances(boxes, classes), found)
    analysis = analyse(images)
    metrics = {"step": 10, "split": "eval", "DetectionBoxes_Precision/mAP": 0.5}
    for class_id, name in names.items():
        ap = np.mean([precision for _, precision in analysis.curves[class_id]])
        metrics[f"DetectionBoxes_PerformanceByCategory/mAP/{name}"] = ap
    pixels = decode_image(picture(0, (340, 250)))
    verdicts = [judge(images[number], analysis.best.threshold) for number in range(3)]
    counts = dict.fromkeys(names, 384 // num_classes)
    return Report(
        title=MARKUP,
        subtitle=MARKUP,
        lines=[metrics],
        names=names,
        boxes={"Training": counts, "Evaluation": counts},
        data={"Evaluation": MARKUP},
        analysis=analysis,
        worst=[judged_card(f"{MARKUP}.jpg", pixels, each, names) for each in verdicts],
        advice=[f"Look at {MARKUP}, with `inspect DATA --model MODEL`."],
        settings={"model": MARKUP},
    )


@pytest.mark.parametrize("num_classes", [1, 12, 80])
def test_the_report_is_readable_and_drops_no_class(page, num_classes):
    page.set_content(render(made_up_report(num_classes)))
    names = class_names(num_classes)
    assert sorted(page.locator("#classes th[scope=row]").all_inner_texts()) == sorted(names)
    assert page.locator("#classes .curve").count() == num_classes
    legend = page.locator("#curves .legend").last.inner_text()
    assert (f"mean of {num_classes} classes" in legend) == (num_classes > 1)
    headers = page.locator("#confusion [role=rowheader]")
    if num_classes <= 12:
        assert headers.all_inner_texts() == [*names, "(nothing)"]
    else:
        assert headers.all_inner_texts()[-2:] == ["(others)", "(nothing)"]
    assert_nothing_overflows(page)
    page.set_viewport_size({"width": PHONE, "height": 800})
    heights = headers.evaluate_all("all => all.map((node) => node.offsetHeight)")
    assert max(heights) < 16  # No name is broken into lines.
    for part in ("header", "#diagnosis", "#worst", "#settings", "#data"):
        assert MARKUP in page.inner_text(part)
    assert page.locator("#diagnosis code").all_inner_texts() == ["inspect DATA --model MODEL"]
    assert page.locator("img").count() == 0


def test_a_worst_image_has_no_captions_until_it_is_opened(page):
    report = made_up_report(12)
    page.set_content(render(report))
    texts = [mark["text"] for mark in report.worst[1]["picture"]["marks"]]
    assert page.locator("#worst .card").nth(1).locator(".mark").count() == len(texts)
    assert page.locator("#worst text").count() == 0
    page.locator("#worst .frame").first.click()
    page.keyboard.press("ArrowRight")
    assert page.locator("#viewer li").all_text_contents() == texts
    page.locator("#viewer li button").first.hover()
    assert page.locator("#viewer text:visible").all_text_contents() == texts[:1]


def test_grouping_classes_loses_no_count():
    report = made_up_report(80)
    matrix = confusion_matrix(report.analysis.confusion, report.names)
    assert (
        sum(cell.count for row in matrix.rows for cell in row) == report.analysis.confusion.total()
    )
    assert matrix.num_grouped + len(matrix.names) - 2 == 80
