"""Each model has its own default threshold, and results carry the user's category ids."""

import json
from pathlib import Path

import pytest

import object_detection
from object_detection._src.cli import verbs
from object_detection._src.zoo.published import PUBLISHED
from object_detection._src.zoo.records import coco_names
from tests.support.color_detector import scoring, write_color_detector

IMAGE = scoring(cat=0.8, dog=0.4, bird=0.2)


def predicted(project, model):
    IMAGE.save("a.png")
    project.run(verbs.main, "predict", model, "a.png", "--out=out").succeeds()
    return json.loads(Path("out/predictions.json").read_text())


@pytest.mark.parametrize(
    ("card", "threshold"),
    [
        ({}, 0.3),
        ({"best_threshold": 0.9}, 0.3),
        ({"best_threshold": 0.15}, 0.15),
        ({"best_threshold": 0.01}, 0.1),
        ({"family": "owl_vit"}, 0.1),
        ({"family": "owl_vit", "best_threshold": 0.5}, 0.3),
        ({"family": "detr", "names": coco_names()}, 0.7),
        ({"family": "detr"}, 0.3),
    ],
)
def test_the_default_threshold_is_the_models_own(card, threshold, project):
    model = write_color_detector(**card)
    detector = object_detection.load(model)
    wanted = pytest.approx([score for score in (0.8, 0.4, 0.2) if score >= threshold])
    assert detector.default_threshold == threshold
    assert detector.predict(IMAGE).scores.tolist() == wanted
    assert next(detector.stream([IMAGE])).scores.tolist() == wanted
    assert [row["score"] for row in predicted(project, model)] == wanted


def test_results_have_the_users_category_ids(project):
    ids = "category_ids { key: 1 value: 0 } category_ids { key: 2 value: 17 }"
    model = write_color_detector(config=f"eval_config {{ {ids} }}")
    found = object_detection.load(model).predict(IMAGE)
    assert found.classes.tolist() == [1, 2]
    for rows in (predicted(project, model), json.loads(found.to_json())):
        assert {row["category_name"]: row["category_id"] for row in rows} == {"cat": 0, "dog": 17}


def test_classes_numbered_to_80_have_cocos_ids():
    published = PUBLISHED["dfine-nano"]
    ids = {name: published.category_ids()[id_] for id_, name in published.class_names().items()}
    assert (ids["person"], ids["stop sign"], ids["toothbrush"]) == (1, 13, 90)
