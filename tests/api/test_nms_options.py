"""`iou`, `agnostic_nms` and `max_detections` take effect at prediction time, or say they do not."""

import json
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format
from PIL import Image

import object_detection
from object_detection import UserError
from object_detection._src.api.detector import Detector
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.cli import verbs
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

IMAGE = np.zeros((100, 100, 3), np.uint8)
# Box, class and score. The last four boxes have an IoU of 0.95, 0.7, 0.4 and 0 with the first.
ROWS = [
    ([0.1, 0.1, 0.5, 0.5], 1, 0.9),
    ([0.1, 0.1, 0.5, 0.48], 2, 0.8),
    ([0.1, 0.1, 0.38, 0.5], 2, 0.7),
    ([0.34, 0.1, 0.5, 0.5], 1, 0.6),
    ([0.6, 0.6, 0.9, 0.9], 2, 0.5),
]
NMS = "batch_non_max_suppression { iou_threshold: 0.5 max_total_detections: 10 }"
AGNOSTIC_NMS = NMS.replace("{", "{ use_class_agnostic_nms: true")


class Export(Runner):
    """Detects `ROWS` in any image. Each row's mask and keypoint hold the row's score."""

    has_masks = True

    def __init__(self, model, **card):
        pipeline = None
        if model:
            config = text_format.Parse(f"model {{ {model} }}", TrainEvalPipelineConfig())
            pipeline = Pipeline(config, "config")
        self.card = ModelCard(pipeline, {1: "cat", 2: "dog"}, **card)

    def _detect(self, image):
        boxes, classes, scores = zip(*ROWS, strict=True)
        scores = np.float32(scores)
        return Instances(
            np.float32(boxes),
            np.array(classes),
            scores,
            box_masks=np.ones((len(ROWS), 4, 4), np.float32) * scores[:, None, None],
            keypoints=np.tile(scores[:, None, None], (1, 1, 2)),
            keypoint_scores=scores[:, None],
        )


def export(model=f"anchor_free {{ {NMS} }}", is_single_label=True, **card):
    return Detector(Export(model, is_single_label=is_single_label, **card), "model.onnx")


def warnings_in(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("Warning")]


@pytest.mark.parametrize(
    ("options", "scores"),
    [
        ({}, [0.9, 0.7, 0.6, 0.5]),
        ({"agnostic_nms": False}, [0.9, 0.8, 0.7, 0.6, 0.5]),
        ({"agnostic_nms": True}, [0.9, 0.6, 0.5]),
        ({"agnostic_nms": True, "iou": 0.3}, [0.9, 0.5]),
        ({"iou": 0.3}, [0.9, 0.7, 0.5]),
        ({"iou": 1}, [0.9, 0.8, 0.7, 0.6, 0.5]),
        ({"max_detections": 2}, [0.9, 0.7]),
        ({"classes": "dog", "max_detections": 1}, [0.8]),
    ],
)
def test_the_options_choose_boxes_with_their_masks_and_keypoints(options, scores):
    found = export().predict(IMAGE, **options)
    assert found.scores.tolist() == pytest.approx(scores)
    assert found.keypoint_scores[:, 0].tolist() == pytest.approx(scores)
    assert len(found.masks) == len(scores)
    assert next(export().stream([IMAGE], **options)).scores.tolist() == pytest.approx(scores)


def test_a_model_that_may_be_multi_label_keeps_every_class_of_a_box_by_default():
    detector = export(is_single_label=False)
    assert len(detector.predict(IMAGE)) == 5
    assert len(detector.predict(IMAGE, agnostic_nms=True)) == 3


def test_the_limit_is_for_the_whole_image_and_not_for_each_tile():
    image = np.zeros((300, 300, 3), np.uint8)
    assert len(export().predict(image, tile=128)) > 7
    assert len(export().predict(image, tile=128, max_detections=7)) == 7


@pytest.mark.parametrize(
    ("model", "options", "named"),
    [
        (f"anchor_free {{ {NMS} }}", {"iou": 0.7}, ["iou=0.7", "0.5"]),
        (f"anchor_free {{ {NMS} }}", {"max_detections": 11}, ["max_detections=11", "10"]),
        (f"anchor_free {{ {AGNOSTIC_NMS} }}", {"agnostic_nms": False}, ["agnostic_nms=False"]),
        ("detr { num_queries: 20 }", {"max_detections": 21}, ["max_detections=21", "20"]),
        ("owl_vit { crop_refiner {} }", {"agnostic_nms": False}, ["agnostic_nms=False"]),
        (
            "owl_vit { crop_refiner {} batch_non_max_suppression { iou_threshold: 0.9 } }",
            {"iou": 0.8},
            ["iou=0.8", "0.6"],
        ),
        (None, {"iou": 0.7}, ["iou="]),
    ],
)
def test_an_option_that_the_model_cannot_follow_is_named_once(model, options, named, capsys):
    detector = export(model)
    detector.predict(IMAGE, **options)
    detector.predict(IMAGE, **options)
    (warning,) = warnings_in(capsys)
    assert all(text in warning for text in ["model.onnx", *named])


def test_options_that_an_export_can_follow_give_no_warning(capsys):
    export().predict(IMAGE, iou=0.5, agnostic_nms=False, max_detections=10, classes="cat")
    assert not warnings_in(capsys)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("iou", 45),
        ("iou", float("nan")),
        ("iou", "0.5"),
        ("max_detections", 0),
        ("max_detections", 2.5),
        ("agnostic_nms", "false"),
    ],
)
def test_a_bad_value_is_refused(name, value):
    with pytest.raises(UserError, match=f"{name}.*{value}"):
        export().predict(IMAGE, **{name: value})


def test_the_options_replace_a_models_own_rules_for_labels(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(IMAGE).save(path)
    detector = export("owl_vit {}")

    def count(out, **options):
        return sum(detector.label(path, tmp_path / out, **options).class_counts.values())

    assert count("default") < count("loose", iou=0.8, agnostic_nms=False) == len(ROWS)


@pytest.fixture(scope="module")
def picture(demo):
    return str(min(demo.glob("pictures/*.png")))


def rows_of(found):
    return np.column_stack([found.boxes, found.scores, found.classes])


def test_a_run_and_an_export_without_nms_follow_the_options_alike(demo, demo_file, picture, capsys):
    run = object_detection.load(demo)
    raw = object_detection.load(demo_file("raw.onnx"))
    capsys.readouterr()
    usual = run.predict(picture, 0.02)
    options = {"iou": 1, "max_detections": 1000}
    unsuppressed = run.predict(picture, 0.02, **options)
    assert len(unsuppressed) > 2 * len(usual)
    exported = raw.predict(picture, 0.02, **options)
    np.testing.assert_allclose(exported.scores, unsuppressed.scores, atol=1e-3)
    assert np.array_equal(rows_of(run.predict(picture, 0.02)), rows_of(usual))
    assert not warnings_in(capsys)


def test_the_shell_gives_what_python_gives(demo_file, picture, project):
    model = demo_file("raw.onnx")
    detector = object_detection.load(model)
    counts = set()
    for flags, options in (
        (["--iou=0.9", "--no_agnostic_nms"], {"iou": 0.9, "agnostic_nms": False}),
        (["--iou=0.1", "--agnostic_nms"], {"iou": 0.1, "agnostic_nms": True}),
        (["--max_detections=1"], {"max_detections": 1}),
    ):
        command = "predict", model, picture, "--out=out", "--min_score=0.02", *flags
        project.run(verbs.main, *command).succeeds()
        scores = [row["score"] for row in json.loads(Path("out/predictions.json").read_text())]
        assert scores == pytest.approx(detector.predict(picture, 0.02, **options).scores, abs=1e-4)
        counts.add(len(scores))
    assert len(counts) == 3


def test_the_shell_names_the_flag_that_an_export_overrules(demo_file, picture, project):
    command = "predict", demo_file("float32.onnx"), picture, "--out=out", "--iou=0.9"
    project.run(verbs.main, *command).succeeds("--iou 0.9", "--no_nms")
