"""The demo, trained from scratch. Other tests take its stored weights, by the `demo` fixture."""

import pytest
from tensorflow.compat.v1.train import summary_iterator

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.cli import verbs
from object_detection._src.data.images.codec import decode_image
from object_detection._src.evaluation.coco_evaluation import MAP_AT_50
from object_detection._src.reporting.history import read_metrics

pytestmark = [pytest.mark.end_to_end, pytest.mark.xdist_group("trained demo")]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "demo"
    assert verbs.main(["demo", f"--model_dir={folder}"]) == 0
    return folder


def test_the_demo_learns_its_shapes(run):
    assert read_metrics(RunFolder(str(run)))[-1][MAP_AT_50] >= 0.8
    assert len(list(run.glob("pictures/*.png"))) == 10
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_demos_report_in_a_browser(run, page):
    page.set_content((run / "report.html").read_text())
    assert "at step 600, on 100 images" in page.inner_text("header")
    assert page.locator("#curves svg").count() == 3
    assert page.locator("#curves [id^=series]").count() == 2 + 2 + 3
    names = page.locator("#classes th[scope=row]").all_inner_texts()
    assert sorted(names) == ["circle", "square", "triangle"]
    assert int(page.locator("#confusion [role=cell]").first.inner_text()) > 50
    assert page.locator("#worst .photo").count() == 6
    assert "1,000 images" in page.inner_text("#data")
    assert "batch size" in page.inner_text("#settings")
    assert page.locator("#augmented .photo").count() == 4
    assert page.locator("#diagnosis li").count() >= 1
    for width in (360, 1300):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_tensorboard_gets_the_augmented_images(run):
    events = (x for path in run.glob("train/events*") for x in summary_iterator(str(path)))
    images = [v.image for event in events for v in event.summary.value if v.HasField("image")]
    assert [decode_image(x.encoded_image_string).shape for x in images] == [(384, 384, 3)] * 4
