"""Every family follows a changed NMS, and the loaded model stays as it was. It runs eagerly."""

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.inference.nms_settings import NmsChanges, own_nms
from object_detection._src.loading.changed_nms import with_changed_nms
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.structures.boxes import iou
from tests.support import models


@pytest.mark.parametrize("family", models.FAMILIES)
def test_a_changed_nms_takes_effect(family, tmp_path, small_backbones):
    name, override = models.FAMILIES[family]
    (tmp_path / "config").write_text(models.config_for(name))
    pipeline = read_pipeline(str(tmp_path / "config"), Findings(), override)
    model = build_model(pipeline.config.model, seed=0)
    image = tf.constant(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    outputs = model.outputs_for(image)
    if family == "center_net":  # Untrained, it has few peaks, and most of its boxes have no area.
        centers = tf.random.stateless_normal([1, 32, 32, 2], [0, 0])
        zeros = tf.zeros_like(centers)
        outputs = outputs._replace(
            centers=centers, sizes=zeros + 4, offsets=zeros, true_sizes=tf.constant([[128, 128]])
        )

    def detect(**changes):
        changed = with_changed_nms(model, NmsChanges(**changes))
        if model.detector.has_masks:  # Mask R-CNN runs NMS before its mask head.
            return changed.detector.postprocess(changed.outputs_for(image)).of_image(0)
        return changed.detector.postprocess(outputs).of_image(0)

    usual = model.detector.postprocess(outputs).of_image(0)
    own = own_nms(ModelCard(pipeline, {}))
    assert (own.iou_threshold, own.max_total) == pytest.approx(
        (model.detector.nms.iou_threshold, model.detector.nms.max_total)
    )

    loose = detect(iou_threshold=1.0, max_detections=300)
    assert len(loose) >= len(usual) > 0
    assert len(loose) > own.max_total or own.num_candidates or family == "owl_vit"
    if model.detector.has_masks:
        assert len(loose.box_masks) == len(loose)

    strict = detect(iou_threshold=0.0, max_detections=300)
    is_same_class = strict.classes[:, np.newaxis] == strict.classes
    assert not np.triu(iou(strict.boxes, strict.boxes) * is_same_class, 1).any()

    last_class = int(loose.classes[-1])
    assert detect(class_ids=(last_class,), max_detections=1).classes.tolist() == [last_class]
    again = model.detector.postprocess(outputs).of_image(0)
    assert np.array_equal(again.boxes, usual.boxes)
