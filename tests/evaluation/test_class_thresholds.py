"""A class gets its own best threshold on enough evidence, and runs and exports carry it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import object_detection
from object_detection._src.api.detector import card_of
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.cli import verbs
from object_detection._src.evaluation.analysis import analyse
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.metric_names import with_short_names
from object_detection._src.evaluation.operating_point import with_operating_point
from object_detection._src.reporting.verdict import describe_evaluation
from object_detection._src.structures.instances import Instances
from tests.support.color_detector import scoring, write_color_detector

NAMES = {1: "cat", 2: "dog"}
IMAGE = scoring(cat=0.8, dog=0.4, bird=0.2)


def boxes_at(places):
    return np.array([[0, 20 * place, 10, 20 * place + 10] for place in places], float)


def image_with(num_dogs=1):
    """Cats are right from a score of 0.8, and wrong at 0.6. Dogs are right at 0.3, wrong at 0.1."""
    classes = [1] * 3 + [2] * num_dogs
    truth = Instances(boxes_at(range(len(classes))), np.array(classes))
    scores = [0.8] * 3 + [0.3] * num_dogs + [0.6] * 30 + [0.1]
    found = Instances(
        boxes_at(range(len(scores))), np.array(classes + [1] * 30 + [2]), np.array(scores)
    )
    return ImageResult(truth, found)


def best_of(images):
    return analyse(dict(enumerate(images))).best


def test_a_class_that_scores_lower_gets_its_own_threshold():
    best = best_of([image_with()] * 50)
    # Halfway from 0.3 to 0.1, and shrunk towards 0.8 by 2 / (2 + z^2), where z^2 is 50 images.
    threshold = pytest.approx(0.2 + 0.6 * 2 / 52)
    assert (best.threshold, best.class_thresholds) == (0.8, {2: threshold})
    metrics = best.as_metrics(NAMES)
    assert with_short_names(metrics)["best_threshold/dog"] == threshold
    card = with_operating_point(ModelCard(None, NAMES), metrics)
    assert card.best_thresholds_by_name() == {"cat": 0.8, "dog": threshold}
    precisions = {f"Boxes_PerformanceByCategory/mAP/{name}": 1.0 for name in NAMES.values()}
    text = describe_evaluation(metrics | precisions, {"cat": 150, "dog": 50}, per_class=True)
    assert "50 boxes, best threshold 0.223" in text


def test_a_class_with_few_objects_keeps_the_overall_threshold():
    best = best_of([image_with()] * 49)
    assert (best.threshold, best.class_thresholds) == (0.8, {})


def test_objects_in_few_images_move_the_threshold_less():
    best = best_of([image_with(25)] * 2 + [image_with(0)] * 48)
    assert best.class_thresholds == {2: pytest.approx(0.5)}


def test_metrics_may_name_a_class_as_its_records_do():
    record_names = {1: "/m/01", 2: "/m/02"}
    best = best_of([image_with()] * 50)
    card = with_operating_point(ModelCard(None, NAMES, record_names), best.as_metrics(record_names))
    assert card.class_thresholds == best.class_thresholds != {}


def test_classes_of_the_same_name_keep_the_overall_threshold():
    metrics = best_of([image_with()] * 50).as_metrics({1: "pet", 2: "pet"})
    assert with_operating_point(ModelCard(None, {1: "pet", 2: "pet"}), metrics).best_threshold
    assert not any("pet" in name for name in metrics)


@pytest.mark.parametrize(("true_classes", "is_multi_label"), [([1], False), ([1, 2], True)])
def test_a_second_class_on_a_box_counts_only_in_multi_label_data(true_classes, is_multi_label):
    truth = Instances(boxes_at([0] * len(true_classes)), np.array(true_classes))
    found = Instances(boxes_at([0, 0]), np.array([1, 2]), np.array([0.9, 0.9]))
    best = best_of([ImageResult(truth, found)] * 3)
    assert (best.precision, best.recall) == (1, 1)
    card = with_operating_point(ModelCard(None, NAMES), best.as_metrics(NAMES))
    assert card.is_single_label != is_multi_label


def test_a_runs_thresholds_go_into_its_card(demo, tmp_path):
    run = RunFolder(str(shutil.copytree(demo, tmp_path / "run")))
    name = object_detection.load(demo).names[2]
    for log in filter(Path.exists, map(Path, (run.metrics, run.evaluator_metrics))):
        extra = {f"BestF1/threshold/{name}": 0.123}
        lines = [json.dumps(json.loads(line) | extra) for line in log.read_text().splitlines()]
        log.write_text("\n".join(lines))
    detector = object_detection.load(run.path)
    assert detector.best_thresholds[name] == 0.123
    stored = ModelCard.from_json(card_of(detector).to_json(), "")
    assert stored.best_thresholds_by_name() == detector.best_thresholds
    assert stored.is_single_label


def test_best_goes_by_class(project):
    model = write_color_detector(best_threshold=0.5, class_thresholds={3: 0.15})
    detector = object_detection.load(model)
    assert detector.best_thresholds == {"cat": 0.5, "dog": 0.5, "bird": 0.15}
    assert detector.predict(IMAGE, "best").names == ["cat", "bird"]
    assert detector.predict(IMAGE, detector.best_thresholds).names == ["cat", "bird"]
    assert detector.predict(IMAGE).names == ["cat", "dog"]


@pytest.mark.parametrize(
    ("text", "min_score", "names"),
    [
        ("Cat=0.9", {"Cat": 0.9}, ["dog"]),
        ("0.5, bird=0.1", {None: 0.5, 3: 0.1}, ["cat", "bird"]),
    ],
)
def test_a_user_gives_thresholds_by_class(text, min_score, names, project):
    model = write_color_detector()
    assert object_detection.load(model).predict(IMAGE, min_score).names == names
    IMAGE.save("a.png")
    project.run(verbs.main, "predict", model, "a.png", "--out=out", "--min_score", text).succeeds()
    rows = json.loads(Path("out/predictions.json").read_text())
    assert [row["category_name"] for row in rows] == names


@pytest.mark.parametrize(("min_score", "named"), [({"cow": 0.5}, "cow"), ({"cat": 50}, "cat.*50")])
def test_a_bad_threshold_by_class_is_refused(min_score, named, project):
    with pytest.raises(object_detection.UserError, match=named):
        object_detection.load(write_color_detector()).predict(IMAGE, min_score)
