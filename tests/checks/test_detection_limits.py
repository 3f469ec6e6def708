"""A preset's limits follow the data, and a warning names only the limits that bind."""

import numpy as np
import pytest

from object_detection._src.base.findings import Findings
from object_detection._src.checks.data import check_detection_limits
from object_detection._src.data.records.summary import Summary
from object_detection._src.models.fitting.detection_limits import (
    detection_limits,
    raise_detection_limits,
)
from object_detection._src.recipes.fitting import load_preset
from object_detection._src.structures.tiles import most_in_a_tile

TOTAL, PER_CLASS = "max_total_detections", "max_detections_per_class"
SSD = "ssd_mobilenet_v2_320x320_coco17_tpu-8"


def warnings_for(config, caplog, *, in_view, of_one_class):
    findings = Findings()
    summary = Summary(1, most_in_view=in_view, most_of_one_class=of_one_class)
    check_detection_limits(summary, "evaluation data", config, findings)
    findings.report()
    return caplog.text


@pytest.mark.parametrize("preset", ["nano", "owlvit-base", "dfine-nano"])
def test_a_preset_makes_room_for_a_dense_image(preset, caplog):
    config = load_preset(preset)
    raise_detection_limits(config, 400)
    assert min(detection_limits(config).values()) > 400
    assert not warnings_for(config, caplog, in_view=400, of_one_class=400)


def test_detrs_queries_stay_and_are_named(caplog):
    config = load_preset("detr-resnet-50")
    raise_detection_limits(config, 150)
    text = warnings_for(config, caplog, in_view=150, of_one_class=150)
    assert "num_queries is 100" in text and TOTAL not in text


def test_upstreams_config_is_left_as_it_is():
    config = load_preset(SSD)
    raise_detection_limits(config, 400)
    assert config == load_preset(SSD)


@pytest.mark.parametrize("of_one_class", [75, 150])
def test_limits_on_one_class_are_named_only_if_a_class_exceeds_them(of_one_class, caplog):
    text = warnings_for(load_preset(SSD), caplog, in_view=150, of_one_class=of_one_class)
    assert TOTAL in text
    assert (PER_CLASS in text) == ("metrics_set" in text) == (of_one_class > 100)


def test_with_tiles_the_fullest_tile_counts():
    boxes = np.array([[0, 0, 1, 0.01], [0, 0.02, 1, 0.03], [0, 0.98, 1, 1]])
    assert [most_in_a_tile(boxes, (100, 1000), tile) for tile in (0, 100)] == [3, 2]
