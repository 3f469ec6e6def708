"""The first test of published weights, with DETR's real ones and with mistakes in reading them."""

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.loading import stop_sign
from object_detection._src.loading.named_weights import build_named
from tests.support.hub import fetched


@pytest.fixture(scope="module")
def detr():
    return build_named("detr-resnet-50", fetched("detr-resnet-50"), None, Findings())


@pytest.mark.end_to_end
def test_detr_passes_with_room_to_spare(detr):
    sighting = stop_sign.look_for_stop_sign(detr.model, detr.class_names)
    assert sighting.score > 0.99 and sighting.iou > 0.9
    assert stop_sign.is_proven(fetched("detr-resnet-50"))


@pytest.mark.end_to_end
def test_a_wrong_normalization_fails(detr, monkeypatch):
    monkeypatch.setattr(detr.model.detector, "normalize", tf.identity)
    assert not stop_sign.look_for_stop_sign(detr.model, detr.class_names).passes


@pytest.mark.end_to_end
def test_a_wrong_box_coder_fails(detr, monkeypatch):
    heads = detr.model.detector.heads

    def with_swapped_axes(x, mode):
        boxes, *rest = heads(x, mode)
        return tf.gather(boxes, [1, 0, 3, 2], axis=-1), *rest

    monkeypatch.setattr(detr.model.detector, "heads", with_swapped_axes)
    sighting = stop_sign.look_for_stop_sign(detr.model, detr.class_names)
    assert sighting.score > 0.99 and not sighting.passes


@pytest.mark.end_to_end
def test_a_wrong_class_order_is_an_error_and_is_not_remembered(detr, tmp_path):
    numbered_to_80 = dict(enumerate(detr.class_names.values(), start=1))
    prefix = str(tmp_path / "model.ckpt")
    with pytest.raises(stop_sign.FailedWeightsError, match="detr-resnet-50"):
        stop_sign.prove("detr-resnet-50", detr.model, numbered_to_80, prefix)
    assert not stop_sign.is_proven(prefix)


def test_the_sign_is_where_the_check_expects_it():
    red, green, _ = np.moveaxis(stop_sign.draw_scene().astype(int), -1, 0)
    rows, columns = np.nonzero(red - green > 100)
    edges = [rows.min(), columns.min(), rows.max(), columns.max()]
    assert edges == pytest.approx([66, 346, 254, 534], abs=2)  # Within its white border.
