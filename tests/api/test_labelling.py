"""`predict --labels` writes data sets that `train` and other programs read."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import ExifTags, Image
from pycocotools.coco import COCO

import object_detection
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.datasets.dataset import read_data
from object_detection._src.datasets.shapes import draw_shapes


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
def test_train_reads_the_boxes_that_were_predicted(kind, photos, project, demo):
    label(project, demo, kind, "--min_score=0.3").succeeds("for 5 images")
    findings = Findings()
    data = read_data("set", findings, for_training=False)
    assert findings.warnings == []
    samples = {sample.name.rpartition(".")[0]: sample for sample in data.evaluation}
    assert samples.keys() == photos.keys()
    detector = object_detection.load(demo)
    for stem, path in photos.items():
        found, sample = detector.predict(path), samples[stem]
        assert len(found) and sample.picture.size == found.image.shape[:2]
        assert [shape.name for shape in sample.shapes] == found.names
        np.testing.assert_allclose(sample.boxes, found.boxes, atol=0.006 if kind == "voc" else 1e-4)


def test_other_programs_read_them(photos, project, demo):
    found = object_detection.load(demo).predict(photos["a"], 0.5)
    label(project, demo, "coco").succeeds("score of 0.5")
    coco = COCO("set/annotations/instances_default.json")
    assert "Model-labelled" in coco.dataset["info"]["description"]
    first = coco.loadAnns(coco.getAnnIds(imgIds=1))
    assert [coco.cats[each["category_id"]]["name"] for each in first] == found.names
    assert (project.folder / "set/images/a.jpg").read_bytes() == photos["a"].read_bytes()

    label(project, demo, "yolo").succeeds()
    names = yaml.safe_load((project.folder / "set/data.yaml").read_text())["names"]
    assert [names[int(row[0])] for row in np.loadtxt("set/labels/a.txt", ndmin=2)] == found.names

    label(project, demo, "voc").succeeds()
    root = ElementTree.parse("set/Annotations/cam 1_ü & b.xml")
    assert root.findtext("filename") == "cam 1_ü & b.png"


def test_corrected_labels_are_never_replaced(photos, project, demo):
    label(project, demo, "yolo").succeeds()
    (corrected := project.folder / "set/labels/a.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    label(project, demo, "yolo", afresh=False).refuses("set is not empty")
    assert corrected.read_text() == "0 0.5 0.5 0.1 0.1\n"


def test_whatever_gets_no_label_is_named(photos, project, demo):
    Image.open(photos["a"]).crop((0, 0, 2, 2)).resize((96, 96)).save("photos/empty.png")
    (project.folder / "photos/cut.jpg").write_bytes(photos["a"].read_bytes()[:40])
    shutil.copy(photos["a"], "photos/clip.mp4")
    label(project, demo, "coco", "--min_score=1").refuses("Lower --min_score")
    assert not (project.folder / "set").exists()
    above = object_detection.load(demo).predict("photos/empty.png", 0).scores[0] + 0.01
    label(project, demo, "coco", f"--min_score={above}").succeeds(
        "become background", "empty.png", "cut.jpg", "clip.mp4"
    )
