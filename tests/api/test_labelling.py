"""`predict --labels` writes data sets that `train` and other programs read."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import ExifTags, Image
from pycocotools.coco import COCO

import object_detection
from object_detection._src.api.predicting import labelling
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.data.ingest.split_data import read_data
from object_detection._src.data.shapes import draw_shapes
from object_detection._src.inference.detections import Detection
from object_detection._src.structures.masks import CroppedMask
from tests.support.color_detector import scoring, write_color_detector
from tests.support.disk import snapshot


@pytest.fixture
def demo_onnx(demo_file):
    return demo_file("float32.onnx")


@pytest.fixture
def photos(project):
    """Returns each photo's path, by the stem that its copy must have."""
    rng, folder = np.random.default_rng(3), project.folder / "photos"
    paths = {
        "a": folder / "a.jpg",
        "a-2": folder / "a.png",
        "cam 1_ü & b": folder / "cam 1" / "ü & b.bmp",
        "classes-2": folder / "classes.jpg",
        "turned": folder / "turned.jpg",
    }
    for stem, path in paths.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(draw_shapes("", rng).encoded)
        image, exif = Image.open(path).resize((120, 96)), Image.Exif()
        exif[ExifTags.Base.Orientation] = 6 if stem == "turned" else 1
        image.save(path, exif=exif, quality=100)
    return paths


def label(project, model, kind, *flags, afresh=True):
    if afresh:
        shutil.rmtree("set", ignore_errors=True)
    return project.run(
        verbs.main, "predict", model, "photos", "--out=set", f"--labels={kind}", *flags
    )


@pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])
def test_train_reads_the_boxes_that_were_predicted(kind, photos, project, demo_onnx):
    label(project, demo_onnx, kind, "--min_score=0.25").succeeds("for 5 images")
    findings = Findings()
    data = read_data("set", findings)
    assert findings.warnings == []
    samples = {
        sample.name.rpartition("/")[2].rpartition(".")[0]: sample
        for sample in (*data.training, *data.evaluation)
    }
    assert samples.keys() == photos.keys()
    detector = object_detection.load(demo_onnx)
    for stem, path in photos.items():
        found, sample = detector.predict(path, 0.25), samples[stem]
        assert len(found) and sample.picture.size == found.image.shape[:2]
        assert [shape.name for shape in sample.shapes] == found.names
        np.testing.assert_allclose(sample.boxes, found.boxes, atol=0.006 if kind == "voc" else 1e-4)
        scores = [None] * len(found) if kind == "yolo" else pytest.approx(found.scores, abs=1e-4)
        assert [shape.score for shape in sample.shapes] == scores


def test_other_programs_read_them(photos, project, demo_onnx):
    found = object_detection.load(demo_onnx).predict(photos["a"], 0.25)
    label(project, demo_onnx, "coco", "--min_score=0.25").succeeds()
    coco = COCO("set/annotations/instances_default.json")
    assert "Model-labelled" in coco.dataset["info"]["description"]
    first = coco.loadAnns(coco.getAnnIds(imgIds=1))
    assert [coco.cats[each["category_id"]]["name"] for each in first] == found.names
    assert (project.folder / "set/images/a.jpg").read_bytes() == photos["a"].read_bytes()

    label(project, demo_onnx, "yolo", "--min_score=0.25").succeeds()
    names = yaml.safe_load((project.folder / "set/data.yaml").read_text())["names"]
    assert [names[int(row[0])] for row in np.loadtxt("set/labels/a.txt", ndmin=2)] == found.names

    label(project, demo_onnx, "voc", "--min_score=0.25").succeeds()
    root = ElementTree.parse("set/Annotations/cam 1_ü & b.xml")
    assert root.findtext("filename") == "cam 1_ü & b.png"


@pytest.fixture
def model(project):
    """A detector of colours, beside six photos of a dog."""
    Path("photos").mkdir()
    for number in range(6):
        scoring(dog=0.9, seed=number).save(f"photos/{number}.png")
    ids = "category_ids { key: 1 value: 0 } category_ids { key: 2 value: 17 }"
    ids += " category_ids { key: 3 value: 20 }"
    return write_color_detector(config=f"eval_config {{ {ids} }}")


def read_back():
    """Returns the class names, and each image's, as `train` reads them."""
    findings = Findings()
    data = read_data("set", findings)
    assert findings.warnings == []
    samples = *data.training, *data.evaluation
    return data.names, {Path(x.path).stem: [shape.name for shape in x.shapes] for x in samples}


@pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])
def test_the_class_list_is_the_models_whatever_is_found(kind, model, project):
    label(project, model, kind, "--classes=dog").succeeds()
    names, objects = read_back()
    assert names == {1: "cat", 2: "dog", 3: "bird"}
    assert objects == {str(number): ["dog"] for number in range(6)}


def test_a_transparent_image_is_saved_as_the_model_saw_it(model, project):
    Image.new("RGBA", (40, 30), (0, 0, 0, 0)).save("photos/clear.png")
    label(project, model, "coco").succeeds()
    (copy,) = Path("set").rglob("clear.png")
    assert np.array_equal(Image.open(copy), object_detection.read_image("photos/clear.png"))


def test_a_label_has_the_mask_and_the_confident_keypoints():
    mask = CroppedMask(np.ones((2, 3), bool), 2, 2, (10, 10))
    keypoints = {"nose": (2, 3, 0.9), "tail": (4, 5, 0.2)}
    detection = Detection("cat", 0.8, 1, (0.1, 0.2, 0.6, 0.7), (2, 1, 7, 6), mask, keypoints)
    _, shape = labelling._label(detection)
    assert (shape.box, shape.outline) == ((1, 2, 6, 7), mask.to_rle())
    assert shape.keypoints == (("nose", 3, 2),)


def test_coco_labels_have_the_users_category_ids(model, project):
    label(project, model, "coco").succeeds()
    content = json.loads(Path("set/annotations/instances_default.json").read_text())
    assert [category["id"] for category in content["categories"]] == [0, 17, 20]
    assert {annotation["category_id"] for annotation in content["annotations"]} == {17}


@pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])
def test_unsure_images_are_trained_on_only_after_review(kind, model, project):
    scoring(cat=0.45, seed=6).save("photos/faint.png")
    scoring(dog=0.9, bird=0.3, seed=7).save("photos/half.png")
    scoring(cat=0.1, seed=8).save("photos/empty.png")
    label(project, model, kind).succeeds("set/unsure: 2 images")
    sure = {str(number): ["dog"] for number in range(6)} | {"empty": []}
    assert read_back()[1] == sure
    Path("set/unsure/NOT_REVIEWED.txt").unlink()
    assert read_back()[1] == sure | {"faint": ["cat"], "half": ["dog", "bird"]}


@pytest.mark.parametrize("min_score", ["best", {"cat": 0.2, "dog": 0.95}])
def test_each_class_is_labelled_from_its_own_threshold(min_score, model):
    write_color_detector(best_threshold=0.5, class_thresholds={1: 0.2, 2: 0.95})
    scoring(cat=0.22, bird=0.6, seed=6).save("photos/sure.png")
    scoring(bird=0.4, seed=7).save("photos/faint.png")
    labelled = object_detection.load(model).label("photos", "set", min_score)
    assert labelled.class_counts == {"cat": 1, "bird": 1}
    assert [Path(path).stem for path in labelled.labelled] == ["sure"]
    assert len(labelled.unsure) == 7


def test_yolos_val_shares_no_image_and_no_copy_with_train(model, project):
    for number in range(6):
        shutil.copy(f"photos/{number}.png", f"photos/copy of {number}.png")
    label(project, model, "yolo").succeeds()
    settings = yaml.safe_load(Path("set/data.yaml").read_text())
    train, val = (
        [Path("set", line).read_bytes() for line in Path("set", name).read_text().splitlines()]
        for name in (settings["train"], settings["val"])
    )
    assert len(train) > len(val) > 0 and len(train + val) == 12
    assert not set(train) & set(val)


def test_corrected_labels_are_replaced_only_with_overwrite(model, project):
    label(project, model, "yolo").succeeds()
    before = snapshot("set")
    (corrected := Path("set/labels/0.txt")).write_text("0 0.5 0.5 0.1 0.1\n")
    label(project, model, "yolo", afresh=False).refuses("set is not empty", "--overwrite")
    assert corrected.read_text() == "0 0.5 0.5 0.1 0.1\n"
    label(project, model, "yolo", "--overwrite", afresh=False).succeeds()
    assert snapshot("set") == before


def test_overwriting_leaves_no_stale_label_and_keeps_other_files(model, project):
    scoring(cat=0.6, seed=6).save("photos/faint.png")
    label(project, model, "voc").succeeds()
    Path("set/notes.md").write_text("mine")
    label(project, model, "voc", "--min_score=0.7", "--overwrite", afresh=False).succeeds()
    assert "faint" not in read_back()[1]
    assert Path("set/notes.md").read_text() == "mine"


def test_overwriting_never_replaces_an_input(model, project):
    Path("set").mkdir()
    Path("photos").rename("set/images")
    before = snapshot("set")
    flags = "--labels=yolo", "--out=set", "--overwrite"
    project.run(verbs.main, "predict", model, "set/images", *flags).refuses("images/0.png")
    assert snapshot("set") == before


def test_whatever_gets_no_label_is_named(model, project):
    Path("photos/cut.png").write_bytes(Path("photos/0.png").read_bytes()[:40])
    shutil.copy("photos/0.png", "photos/clip.mp4")
    label(project, model, "coco", "--classes=cat").refuses("--min_score")
    assert not Path("set").exists()
    label(project, model, "coco").succeeds("cut.png", "clip.mp4")
