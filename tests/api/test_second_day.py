"""Changing a setting, going on, adding a class, and comparing the runs."""

import json
import shutil

import numpy as np
import pytest

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.resumed_budget import remaining_budget
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.config.description import main_settings
from object_detection._src.config.label_map import read_label_map
from object_detection._src.engine.options import TimeBudget
from object_detection._src.recipes.fitting import load_preset
from object_detection._src.recipes.plain_settings import apply_settings
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.zoo.configs import config_path
from tests.support import datasets
from tests.support.datasets import CAT, DOG, IMAGE
from tests.support.project import stored_values

ANT = ("ant", 5, 5, 40, 30)
CLASS_KERNEL = "_class_predictor_layers/0/kernel"


def photos(folder, *objects):
    names = [
        f"{split}/{n}.jpg" for split, count in (("train", 6), ("val", 2)) for n in range(count)
    ]
    labels = {name.replace("jpg", "xml"): datasets.voc(*objects) for name in names}
    return datasets.write_tree(folder, dict.fromkeys(names, IMAGE) | labels)


def test_what_is_printed_and_stored_is_what_ran(project, fake_network):
    data = photos(project.folder / "photos", CAT, DOG)
    flags = "--image_size=96x64", "--batch_size=3", "--learning_rate=0.004", "--mosaic"
    result = project.fit(data, "--epochs=2", "--no_horizontal_flip", "--no_color", *flags)
    result.succeeds("Input size: 96x64", "Run: 4 steps at batch size 3")
    assert result.out.count("Input size") == 1
    settings = main_settings(project.used())
    assert [settings[name] for name in ("input size", "steps", "batch size", "learning rate")] == [
        "96x64",
        "4",
        "3",
        "0.004",
    ]
    assert settings["augmentation"] == "zoom, mosaic"
    assert max(line["learning_rate"] for line in project.metrics("train")) <= 0.004
    assert len(prefixes_in("run")) == 1

    again = project.fit(data, "--epochs=2", *flags).succeeds("complete, at step 4", "--epochs")
    assert "no effect" not in again.err.replace("--weights none has no effect", "")
    project.fit(data, "--epochs=2", *flags, "--rotation").succeeds("no effect: augmentation")
    project.fit(data, "--epochs=5", *flags).succeeds("Run: 10 steps", "Step 5/10")
    training = project.used().train_config
    cosine = training.optimizer.adam_optimizer.learning_rate.cosine_decay_learning_rate
    assert training.num_steps == cosine.total_steps == 10
    assert not (project.model_dir / "pipeline.used.config").exists()
    rates = {line["step"]: line["learning_rate"] for line in project.metrics("train")}
    assert 0.004 > rates[5] > 0.002 > 10 * rates[10]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image_size": "640by480"}, "640x480"),
        ({"image_size": 8}, "from 32"),
        ({"batch_size": 0}, "at least 1"),
        ({"epochs": 1.5}, "whole number"),
        ({"learning_rate": float("nan")}, "above 0"),
        ({"mosaic": "no"}, "True or False"),
        ({"epochs": 3, "time_budget": "1m"}, "not both"),
        ({"task": "mask"}, "Did you mean"),
        ({"task": "masks", "model": "detr-resnet-50"}, "nano, small, large"),
        ({"task": "masks"}, "needs a polygon"),
        ({"task": "keypoints"}, "YOLO pose"),
        ({"tile": 5}, "such as 320"),
    ],
)
def test_a_wrong_setting_is_named(arguments, words, tmp_path):
    with pytest.raises(object_detection.UserError, match=words):
        object_detection.fit(photos(tmp_path / "photos", CAT), tmp_path / "run", **arguments)


@pytest.mark.parametrize(
    "name", ["small", "detr-resnet-50", "faster_rcnn_resnet50_coco_2018_01_28"]
)
def test_the_settings_suit_any_config_and_can_be_applied_twice(name):
    config = load_preset(name)
    rate, batch = float(main_settings(config)["learning rate"]), config.train_config.batch_size
    settings = {"image_size": 256, "batch_size": 4 * batch, "color": True, "vertical_flip": True}
    apply_settings(settings, config, Findings())
    once, shown = config.SerializeToString(), main_settings(config)
    apply_settings(settings, config, Findings())
    assert config.SerializeToString() == once and shown["input size"] == "256x256"
    factor = 2 if config.train_config.optimizer.HasField("adam_optimizer") else 4
    assert float(shown["learning rate"]) == pytest.approx(factor * rate, rel=0.05)
    assert "vertical_flip" in shown["augmentation"] and "adjust_contrast" in shown["augmentation"]


@pytest.mark.parametrize(
    ("name", "override", "home"),
    [
        ("small", "num_classes: 3", "model.anchor_free:"),
        ("small", "train_config { learning_rate_base: 1 }", "adam_optimizer.learning_rate.cosine"),
        ("small", "height: 3", "model.anchor_free.image_resizer.fixed_shape_resizer:"),
        ("faster_rcnn_resnet50_coco_2018_01_28", "model { num_classes: 3 }", "model.faster_rcnn:"),
    ],
)
def test_a_misplaced_field_is_sent_to_the_config_at_hand(name, override, home):
    with pytest.raises(object_detection.UserError, match=f"belongs in .*{home}"):
        read_pipeline(config_path(name), Findings(), override)


def test_only_a_larger_budget_extends_a_run(project, fake_network):
    project.train("--time_budget=1s").succeeds()
    run, steps = RunFolder("run"), project.metrics("train")[-1]["step"]
    assert project.metrics("train")[-1]["time_budget"] == 1
    project.train("--time_budget=1s").succeeds("complete")
    project.train("--time_budget=1.5s").succeeds("resumes for the remaining time")
    assert project.metrics("train")[-1]["step"] == project.used().train_config.num_steps > steps
    project.train("--time_budget=1.5s").succeeds("complete")

    def left(seconds):
        pipeline = read_pipeline(run.config, Findings())
        budget = remaining_budget(TimeBudget(seconds, started=0), run, pipeline, Findings())
        return budget and budget.deadline

    assert left(600) == pytest.approx(598.5)
    # A run that was not fitted to a budget has had the time of its steps: here 265 seconds.
    line = {"step": 2650, "split": "train", "time": 290.0, "steps_per_sec": 10}
    (project.model_dir / "metrics.jsonl").write_text(json.dumps(line))
    assert (left(260), left(600)) == (None, pytest.approx(335))


def test_a_run_starts_from_another_with_its_size_heads_and_ids(project, fake_network):
    project.fit(
        photos(project.folder / "photos", CAT, DOG), "--num_steps=1", model_dir="first"
    ).succeeds("Run: 1 step at")
    more = photos(project.folder / "more", ANT, ("Dog", *DOG[1:]))
    flags = "--num_steps=1", "--learning_rate=1e-9"
    result = project.fit(more, "--weights", "first", *flags)
    result.succeeds(
        "new: ant is 3", "earlier run's 'dog'", "heads loaded", "2 of 3 classes", "64x64"
    )
    assert read_label_map("run/label_map.pbtxt").names() == {1: "cat", 2: "dog", 3: "ant"}
    before, after = (stored_values(prefixes_in(f"{name}/best")[-1]) for name in ("first", "run"))
    for key in (key for key in before if key.endswith("kernel")):
        kept = after[key][..., :2] if key.endswith(CLASS_KERNEL) else after[key]
        np.testing.assert_allclose(kept, before[key], atol=1e-6, err_msg=key)

    table = project.run(verbs.main, "compare", "first", "run").succeeds(
        "different data", "AP of ant"
    )
    assert [
        line.split()[2:] for line in table.out.splitlines() if line.startswith("learning rate")
    ] == [["0.002", "1e-09"]]
    assert "batch size" not in table.out
    assert object_detection.compare("first", "run")["run"]["model.anchor_free.num_classes"] == "3"
    project.run(verbs.main, "compare", "first", "more").refuses("more is not a run")
    shutil.rmtree("first")
    project.run(verbs.main, "train", more, "--model_dir=run", "--num_steps=2").succeeds("Step 2/2")


def test_evaluate_says_what_it_used_and_writes_the_report(demo_file, project, page):
    for split, count in (("train", 5), ("val", 3)):
        (project.folder / "data").mkdir(exist_ok=True)
        datasets.shapes_as_csv(project.folder / "data" / split, count)
    evaluate = verbs.main, "evaluate", demo_file("float32.onnx")
    project.run(*evaluate, "--data=data").succeeds("the split val: 3 images", "--eval_split: train")
    project.run(*evaluate, "--data=data", "--eval_split=test").refuses("no split 'test'")
    project.run(*evaluate, "--eval_split=val").refuses("--data")
    result = project.run(*evaluate, "--data=data", "--eval_split=train", "--out=scores")
    values = json.loads((project.folder / "scores/metrics.json").read_text())
    result.succeeds("on 5 images", f"precision {values['BestF1/precision']:.3f}, recall")
    page.set_content((project.folder / "scores/report.html").read_text())
    assert page.locator("#worst .photo").count() == 5 and page.locator("#curves svg").count() == 1
    assert page.locator("#diagnosis li").count() >= 1
    (project.folder / "scores/report.html").write_text("mine")
    project.run(*evaluate, "--data=data", "--out=scores").refuses("report.html", "--overwrite")
    project.run(*evaluate, "--data=data", "--out=scores", "--overwrite", "--format=csv").succeeds()


def test_the_best_threshold_goes_with_the_model_and_its_exports(demo, demo_file, project):
    detector, image = object_detection.load(demo), next(demo.glob("pictures/*.png"))
    threshold = detector.evaluate()["BestF1/threshold"]
    assert detector.best_threshold == pytest.approx(threshold, abs=1e-4) and threshold != 0.3
    for name in ("float32.onnx", "uint8.tflite"):
        assert object_detection.load(demo_file(name)).best_threshold == detector.best_threshold
    scores = detector.predict(image, 0).scores
    assert len(detector.predict(image, "best")) == (scores >= threshold).sum() < len(scores)
    project.run(verbs.main, "predict", demo, image, "--min_score=best", "--out=out").succeeds()
    shutil.copytree(demo, "copy", ignore=shutil.ignore_patterns("metrics.jsonl"))
    with pytest.raises(object_detection.UserError, match="no best threshold"):
        object_detection.load("copy").predict(image, "best")
