"""`--model auto`, and how much of a published detector a budget trains."""

from types import SimpleNamespace

import numpy as np
import pytest

from object_detection import UserError
from object_detection._src.api.training.resumed_data import check_resumed_data
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.config.run_length import peak_rate
from object_detection._src.loading.stop_sign import FailedWeightsError
from object_detection._src.models.fitting import budget, freezing_plan
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.recipes import choosing
from object_detection._src.recipes.fitting import adapt_config, load_preset
from object_detection._src.recipes.options import Preparation
from tests.support import datasets


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    monkeypatch.setattr(budget, "cores", lambda: 2)
    monkeypatch.setattr(budget, "has_avx512", lambda: True)
    monkeypatch.setattr(budget, "has_fast_bfloat16", lambda: False)
    monkeypatch.setattr(freezing_plan, "host_bytes", lambda: 16 * 2**30)


def images(count=160, side=0.6, objects=1, name="thing"):
    image = SimpleNamespace(
        path="a.jpg",
        boxes=np.tile([0, 0, side, side], (objects, 1)),
        shapes=[SimpleNamespace(name=name)] * objects,
        picture=SimpleNamespace(size=(960, 1280)),
    )
    return [image] * count


@pytest.mark.parametrize(
    ("data", "resources", "options", "names"),
    [
        (images(), Budget(300), {}, ["detr-resnet-50", "owlvit-base"]),
        (images(450), Budget(300), {}, ["owlvit-base"]),
        (images(side=0.1), Budget(300), {}, ["owlvit-base"]),
        (images(80) + images(80, name="other"), Budget(300), {}, ["owlvit-base"]),
        (images(), Budget(45), {}, ["small"]),
        (images(), Budget(45, measured_gflops=1500), {}, ["owlvit-base"]),
        (images(side=0.1), Budget(300, num_evaluation_images=5000), {}, ["small"]),
        (images(), Budget(300, input_size=(500, 500)), {}, ["small"]),
        (images(), Budget(300, input_size=(512, 512)), {}, ["owlvit-base"]),
        (images(side=0.01), Budget(), {}, ["small"]),
        (images(count=3, objects=200), Budget(), {}, ["small"]),
        (images(100, 0.2, 9) + images(100, 0.2, 9, "other"), Budget(300), {}, ["small"]),
        (images(100, 0.08, 9) + images(100, 0.08, 9, "other"), Budget(600), {}, ["owlvit-base"]),
        (images(200, 0.2, 9), Budget(300), {}, ["owlvit-base"]),
        (images(), Budget(300), {"task": "masks"}, ["small"]),
        (images(), Budget(300), {"tile": 320}, ["small"]),
        (images(), Budget(45, has_gpu=True), {}, ["dfine-small", "owlvit-base"]),
        (images(side=0.01), Budget(has_gpu=True), {}, ["dfine-small", "large"]),
    ],
)
def test_auto_goes_by_the_labels_the_device_and_the_budget(data, resources, options, names):
    choices = choosing.candidates(data, resources, **{"task": "boxes", "tile": 0} | options)
    *better, last = (choice.name for choice in choices)
    assert last == ("large" if resources.has_gpu else "small")
    assert better == [name for name in names if name != last]


@pytest.mark.parametrize(("fails", "name"), [(False, "dfine-small"), (True, "owlvit-base")])
def test_auto_passes_over_weights_that_fail_their_test(monkeypatch, fails, name):
    def prove(name):
        if fails:
            raise FailedWeightsError("no stop sign")

    monkeypatch.setattr(choosing, "_fetch_and_test_weights", prove)
    findings = Findings()
    choice = choosing.choose_model(images(), Budget(has_gpu=True), findings, task="boxes", tile=0)
    assert choice.name == name
    assert ["dfine-small" in x and "no stop sign" in x for x in findings.warnings] == [True] * fails


@pytest.mark.parametrize(
    ("flags", "family"),
    [
        ([], "owl_vit"),
        (["--weights=none"], "anchor_free"),
        (["--learning_rate=0.002"], "anchor_free"),
        (['--config_override=train_config { fine_tune_checkpoint: "x" }'], "anchor_free"),
        (["--image_size=300"], "anchor_free"),
        (["--config_override=model { anchor_free { cells_per_object: 5 } }"], "anchor_free"),
        (["--config_override=model { detr { frozen_stages: 7 } }"], "detr"),
    ],
)
def test_the_default_is_auto_unless_a_setting_implies_a_model(project, monkeypatch, flags, family):
    monkeypatch.setattr(choosing, "_fetch_and_test_weights", lambda name: None)
    jobs = []
    monkeypatch.setattr(
        "object_detection._src.api.training.runs.train", lambda *x: jobs.append(x[0])
    )
    datasets.shapes_as_csv(project.folder / "photos", 6)
    project.run(verbs.main, "train", "photos", "--model_dir=run", *flags).succeeds()
    assert jobs[0].pipeline.config.model.WhichOneof("model") == family


def test_without_its_download_auto_takes_small_and_resumes_under_that_name(project, monkeypatch):
    def fail(name):
        raise UserError("no network")

    monkeypatch.setattr(choosing, "_fetch_and_test_weights", fail)
    monkeypatch.setattr("object_detection._src.api.training.runs.train", lambda *arguments: None)
    datasets.shapes_as_csv(project.folder / "photos", 6)
    project.run(verbs.main, "train", "photos", "--model_dir=run").succeeds(
        "auto chose small", "no network"
    )
    manifest = read_manifest("run/data")
    check_resumed_data("photos", "run/data", Preparation(model="small"), manifest)
    with pytest.raises(UserError, match="model='auto'"):
        check_resumed_data("photos", "run/data", Preparation(model="owlvit-base"), manifest)


def fitted(name, data, seconds, has_gpu=False, weights=None):
    config = load_preset(name)
    adapt_config(config, data, {1: "thing"}, weights, Budget(seconds, has_gpu), Findings())
    block = getattr(config.model, config.model.WhichOneof("model"))
    return block.frozen_stages, config.train_config.stored_views


@pytest.mark.parametrize(
    ("name", "data", "seconds", "expected"),
    [
        ("small", images(200, 0.2, 9), 60, set()),
        ("small", images(200, 0.2, 9), None, set()),
        ("small", images(200, 0.2, 9), 900, {"mosaic", "color", "decay"}),
        ("nano", images(200, 0.6, 9), 900, {"color", "decay"}),
        ("small", images(200, 0.2), 60, {"color"}),
        ("large", images(200, 0.2), 9000, {"mosaic", "color", "decay"}),
    ],
)
def test_a_preset_that_would_overfit_is_regularized(name, data, seconds, expected):
    config = load_preset(name)
    adapt_config(config, data, {1: "thing"}, None, Budget(seconds), Findings())
    training = config.train_config
    steps = [step.WhichOneof("preprocessing_step") for step in training.data_augmentation_options]
    is_on = {
        "mosaic": "random_mosaic" in steps,
        "color": "random_adjust_contrast" in steps,
        "decay": training.optimizer.adam_optimizer.weight_decay > 0,
    }
    assert {setting for setting in is_on if is_on[setting]} == expected
    assert len(set(steps)) == len(steps)


@pytest.mark.parametrize(("name", "stages"), [("detr-resnet-50", 7), ("owlvit-base", 13)])
def test_a_larger_budget_unfreezes_more(name, stages):
    frozen, views = zip(*(fitted(name, images(), 60 * 2**n) for n in range(10)), strict=True)
    assert frozen[0] == stages and sorted(frozen, reverse=True) == list(frozen)
    assert len(set(frozen)) >= 3 and views[3] > 1
    assert fitted(name, images(), 60, has_gpu=True) == (frozen[-1], 0)
    assert fitted(name, images(), 300, weights="none") == (0, 0)


@pytest.mark.parametrize(
    ("has_gpu", "rate", "min_scale", "has_color"),
    [(True, 2.5e-4, 0.4, True), (False, 1.8e-4, 0.8, False)],
)
def test_d_fine_gets_its_authors_recipe_on_a_gpu(has_gpu, rate, min_scale, has_color):
    config = load_preset("dfine-small")
    adapt_config(config, images(), {1: "thing"}, None, Budget(has_gpu=has_gpu), Findings())
    steps = config.train_config.data_augmentation_options
    assert peak_rate(config.train_config) == pytest.approx(rate)
    assert steps[0].random_zoom.min_scale == pytest.approx(min_scale)
    assert any(step.HasField("random_adjust_contrast") for step in steps) == has_color


def test_one_view_is_stored_however_short_memory_and_time_are(monkeypatch):
    assert fitted("owlvit-base", images(5000), 60)[1] == 1
    monkeypatch.setattr(freezing_plan, "host_bytes", lambda: 2**20)
    assert fitted("detr-resnet-50", images(), 600)[1] == 1


@pytest.mark.parametrize(
    ("data", "seconds", "size"),
    [
        (images(160), None, (128, 192)),
        (images(160), 300, (192, 256)),
        (images(160, side=0.3), 3600, (288, 384)),
        (images(160, side=0.65), 3600, (192, 256)),
        (images(2000), 300, (128, 192)),
    ],
)
def test_time_to_spare_goes_into_a_larger_input_unless_the_objects_are_large(data, seconds, size):
    config = load_preset("small")
    adapt_config(config, data, {1: "thing"}, None, Budget(seconds, False), Findings())
    resizer = config.model.anchor_free.image_resizer.fixed_shape_resizer
    assert (resizer.height, resizer.width) == size
