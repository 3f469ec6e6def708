"""The page of `inspect`, opened from disk in a real browser."""

import io
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

import object_detection
from object_detection._src.inspection.label_errors.suspects import Opinion, Suspect
from tests.support.color_detector import scoring, write_color_detector
from tests.support.datasets import CAT, DOG, IMAGE, coco, voc, write_tree
from tests.support.pages import MARKUP, assert_nothing_overflows, class_names

# Windows allows few signs in a file's name.
ODD_NAME = "a&amp;'b #1%20" if os.name == "nt" else "<img src=x onerror=alert(1)>&amp;' #1%20"


def open_page(page, data, tab="overview", **options):
    found = object_detection.inspect(data, data.with_name("out"), verbose=False, **options)
    page.goto(f"{Path(found.page).as_uri()}#tab={tab}")
    return found


def go_to(page, tab):
    page.locator("#tabs a", has_text=tab).click()
    expect(page.locator("#tabs [aria-current]")).to_contain_text(tab)


def shown_files(page):
    return page.locator("#view .frame").evaluate_all("all => all.map((node) => node.ariaLabel)")


def choose(page, name, text):
    options = page.locator(f"[name={name}] option").all_text_contents()
    (index,) = [index for index, option in enumerate(options) if option.startswith(text)]
    page.select_option(f"[name={name}]", index=index)


@pytest.mark.parametrize("num_classes", [1, 12, 80])
def test_every_tab_fits_a_phone_and_shows_names_as_text(page, tmp_path, num_classes):
    names = class_names(num_classes)
    boxes = [(name, n % 70, n % 50, n % 70 + 25, n % 50 + 20) for n, name in enumerate(names)]
    objects = {f"{ODD_NAME}.jpg": boxes, "b.jpg": boxes, "c.jpg": boxes[:1]}
    contents = dict.fromkeys(objects, IMAGE) | {f"{ODD_NAME} bare.jpg": IMAGE}
    data = write_tree(tmp_path / "data", contents | {"labels.json": coco(objects, names)})
    shutil.copy(data / f"{ODD_NAME}.jpg", data / "b.jpg")
    open_page(page, data)
    assert sorted(page.locator("#classes tbody th").all_inner_texts()) == sorted(names)
    assert_nothing_overflows(page)
    for tab, text in {"Crops": MARKUP, "Near-duplicates": ODD_NAME, "Left out": ODD_NAME}.items():
        go_to(page, tab)
        expect(page.locator("#view")).to_contain_text(text)
        assert_nothing_overflows(page)
    go_to(page, "Images")
    assert_nothing_overflows(page)
    page.locator("#view .frame").nth(shown_files(page).index(f"{ODD_NAME}.jpg")).click()
    expect(page.locator("#viewer li")).to_have_text(names)
    assert_nothing_overflows(page)
    original = page.get_attribute("#viewer .original", "href")
    load = "(src) => { const i = new Image(); i.src = src; return i.decode().then(() => i.width); }"
    assert page.evaluate(load, original) == 100
    assert page.locator("img[src=x]").count() == 0


def test_the_filters_combine_and_a_finding_leads_to_its_image(page, tmp_path):
    contents = {}
    for number in range(70):
        name = f"{'val' if number < 10 else 'train'}/{number:02}"
        objects = [CAT, DOG] if number % 2 else [CAT]
        if number == 33:
            objects.append(("bishop", 1, 1, 30, 30))
        contents |= {f"{name}.jpg": IMAGE, f"{name}.xml": voc(*objects)}
    contents["val/03.xml"] = voc(CAT, ("dog", 60, 10, 120, 40))  # The box is clipped.
    open_page(page, write_tree(tmp_path / "data", contents), "images")
    assert len(shown_files(page)) == 60
    page.get_by_label("Next page").first.click()
    expect(page.locator("#view .card")).to_have_count(10)
    choose(page, "class", "dog")
    choose(page, "split", "val")
    assert shown_files(page) == [f"val/0{number}.jpg" for number in (1, 3, 5, 7, 9)]
    choose(page, "finding", "Some boxes")
    assert shown_files(page) == ["val/03.jpg"]
    page.go_back()
    expect(page.locator("#view .card")).to_have_count(5)
    page.fill("[name=name]", "07.JPG")
    assert shown_files(page) == ["val/07.jpg"]

    go_to(page, "Overview")
    page.locator("#findings li a", has_text="bishop").click()
    expect(page.locator("#viewer h2")).to_have_text("train/33.jpg")
    assert page.locator("#viewer .mark:not(.faint)").all_text_contents() == ["bishop"]
    assert "train/33.xml" in page.inner_text("#viewer aside")


def test_masks_and_keypoints_lie_on_their_object_in_a_rotated_photo(page, tmp_path):
    """The labelling tool ignored the EXIF rotation, which moves the object to the top right."""
    stored = Image.new("RGB", (100, 80))
    stored.paste("white", (0, 0, 50, 20))
    exif = Image.Exif()
    exif[274] = 6
    stored.save(file := io.BytesIO(), "JPEG", exif=exif)
    labels = coco({"a.jpg": [("cat", 0, 0, 50, 20)]})
    labels["images"][0] |= {"width": 100, "height": 80}
    labels["categories"][0] |= {"keypoints": ["nose", "tail", "paw"], "skeleton": [[1, 2], [2, 3]]}
    labels["annotations"][0] |= {
        "segmentation": [[0, 0, 50, 0, 0, 20]],
        "keypoints": [5, 5, 2, 10, 15, 2, 0, 0, 0],
    }
    data = write_tree(tmp_path / "data", {"a.jpg": file.getvalue(), "labels.json": labels})
    open_page(page, data, "images")
    mark = page.locator("#view .mark")
    place = "(node) => ['x', 'y', 'width', 'height'].map((name) => +node.getAttribute(name))"
    assert mark.locator("rect").last.evaluate(place) == pytest.approx([60, 0, 20, 50])
    assert mark.locator(".mask").evaluate(place) == pytest.approx([60, 0, 20, 50], abs=2)
    paths = mark.locator("path").evaluate_all("all => all.map((node) => node.getAttribute('d'))")
    assert paths == ["M75 5L65 10", "M75 5h0", "M65 10h0"]
    shot = Image.open(io.BytesIO(page.locator("#view .frame").screenshot())).convert("RGB")
    masked, bare, outside = (
        shot.getpixel((int(x / 80 * shot.width), int(y / 100 * shot.height)))
        for x, y in ((75, 22), (63, 25), (20, 70))
    )
    assert min(bare) > 240 and max(outside) < 15 and 150 < min(masked) < 210


def test_a_models_doubtful_boxes_come_first(page, tmp_path):
    scores = {"a.jpg": 0.9, "b.jpg": 0.4, "c.jpg": 0.7}
    labels = coco({name: [CAT] for name in scores})
    for annotation, score in zip(labels["annotations"], scores.values(), strict=True):
        annotation["score"] = score
    data = write_tree(tmp_path / "data", dict.fromkeys(scores, IMAGE) | {"labels.json": labels})
    open_page(page, data, "images")
    assert shown_files(page) == ["b.jpg", "c.jpg", "a.jpg"]
    go_to(page, "Crops")
    expect(page.locator("#view .score")).to_have_text(["40%", "70%", "90%"])


def test_suspects_show_the_label_beside_the_models_view(page, tmp_path, monkeypatch):
    objects = {"missing.png": [(MARKUP, 10, 8, 40, 32)], "wrong.png": [("dog", 10, 8, 40, 32)]}
    data = write_tree(tmp_path / "data", {"labels.json": coco(objects, (MARKUP, "dog"))})
    for seed, name in enumerate([*objects, "new.png"]):
        scoring(cat=0.9, dog=0.9, seed=seed).resize((100, 80), Image.NEAREST).save(data / name)
    near, far = (0.1, 0.1, 0.4, 0.4), (0.5, 0.5, 0.9, 0.9)
    suspects = [
        Suspect(
            "wrong class", "wrong.png", 1, 0.8, Opinion(near, "dog"), Opinion(near, MARKUP, 0.9)
        ),
        Suspect("missing box", "missing.png", 0, 0.7, None, Opinion(far, "dog", 0.9)),
    ]
    monkeypatch.setattr("object_detection._src.api.inspection.review_labels", lambda *_: suspects)
    model = write_color_detector(tmp_path / "model.onnx")
    open_page(page, data, "suspects", model=object_detection.load(model))
    assert_nothing_overflows(page)
    choose(page, "kind", "wrong class")
    first = page.locator(".suspect").first
    assert first.locator("figcaption").all_inner_texts() == ["Label: dog", f"Model: {MARKUP} (90%)"]
    assert first.locator(".name").inner_text() == "wrong.png"
    # The close-up holds the box, which is 10 to 40 pixels from the left, and not the whole image.
    left, _, width, _ = map(float, first.locator(".drawing").first.get_attribute("viewBox").split())
    assert left <= 10 and 40 <= left + width < 70
    choose(page, "kind", "missing box")
    assert shown_files(page) == ["missing.png"] * 2
    choose(page, "class", MARKUP)
    assert shown_files(page) == []
    go_to(page, "To label")
    assert shown_files(page) == ["new.png"]
    expect(page.locator("#view .mark.dashed")).to_have_count(2)


def test_errors_are_on_the_page_with_all_their_files(page, tmp_path):
    contents = {f"{number}.xml": voc(CAT) for number in range(150)}
    open_page(page, write_tree(tmp_path / "data", contents))
    page.locator("#findings summary", has_text="Error").click()
    page.get_by_role("button", name="Show more").click()
    named = page.locator("#findings li").all_inner_texts()
    assert {text.split(":")[0] for text in named} == contents.keys()
