"""`--model auto`, and how much of a published detector a budget trains."""

from types import SimpleNamespace

import numpy as np
import pytest

from object_detection._src.api.choosing import choose_model
from object_detection._src.api.fitting import adapt_config, load_preset
from object_detection._src.base.findings import Findings
from object_detection._src.models import budget, freezing_plan
from object_detection._src.models.budget import Budget


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    monkeypatch.setattr(budget, "cores", lambda: 2)
    monkeypatch.setattr(budget, "has_avx512", lambda: True)
    monkeypatch.setattr(freezing_plan, "host_bytes", lambda: 16 * 2**30)


def images(count=160, side=0.6, objects=1):
    image = SimpleNamespace(
        path="a.jpg",
        boxes=np.tile([0, 0, side, side], (objects, 1)),
        shapes=[SimpleNamespace(name="thing")] * objects,
        picture=SimpleNamespace(size=(960, 1280)),
    )
    return [image] * count


@pytest.mark.parametrize(
    ("data", "seconds", "has_gpu", "name", "reason"),
    [
        (images(), 300, False, "detr-resnet-50", "large and few"),
        (images(), 45, False, "small", "budget is too short"),
        (images(), 45, True, "detr-resnet-50", "large and few"),
        (images(side=0.18), None, False, "small", "as small as these"),
        (images(side=0.18), None, True, "detr-resnet-50", "large and few"),
        (images(side=0.05), None, True, "large", "as small as these"),
        (images(objects=40), None, False, "small", "40 objects"),
    ],
)
def test_auto_goes_by_the_objects_the_device_and_the_budget(data, seconds, has_gpu, name, reason):
    choice = choose_model(data, Budget(seconds, has_gpu))
    assert choice.name == name and reason in choice.reason


def fitted(name, data, seconds, has_gpu=False, weights=None):
    config = load_preset(name)
    adapt_config(config, data, {1: "thing"}, weights, Budget(seconds, has_gpu), Findings())
    block = getattr(config.model, config.model.WhichOneof("model"))
    return block.frozen_stages, config.train_config.stored_views


@pytest.mark.parametrize(("name", "stages"), [("detr-resnet-50", 7), ("owlvit-base", 13)])
def test_a_larger_budget_unfreezes_more(name, stages):
    frozen, views = zip(*(fitted(name, images(), 60 * 2**n) for n in range(9)), strict=True)
    assert frozen[0] == stages and sorted(frozen, reverse=True) == list(frozen)
    assert len(set(frozen)) >= 3 and views[3] > 1
    assert fitted(name, images(), 60, has_gpu=True) == (frozen[-1], 0)
    assert fitted(name, images(), 300, weights="none") == (0, 0)


def test_features_are_stored_only_as_far_as_the_memory_goes(monkeypatch):
    monkeypatch.setattr(freezing_plan, "host_bytes", lambda: 2**20)
    assert fitted("detr-resnet-50", images(), 600)[1] == 0


@pytest.mark.parametrize(
    ("count", "seconds", "size"),
    [
        (160, None, (128, 192)),
        (160, 300, (192, 256)),
        (160, 3600, (288, 384)),
        (2000, 300, (128, 192)),
    ],
)
def test_time_to_spare_goes_into_a_larger_input(count, seconds, size):
    config = load_preset("small")
    adapt_config(config, images(count), {1: "thing"}, None, Budget(seconds, False), Findings())
    resizer = config.model.anchor_free.image_resizer.fixed_shape_resizer
    assert (resizer.height, resizer.width) == size
