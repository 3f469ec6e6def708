"""Each family must learn a few pictures by heart, from scratch."""

import numpy as np
import pytest

from object_detection._src.data import shapes
from object_detection._src.data.records.writer import to_example
from tests.support import models, records
from tests.support.project import assert_same_bits

RECIPE = """train_config {{
  num_steps: {steps}
  optimizer {{ use_moving_average: false adam_optimizer {{ learning_rate {{
    cosine_decay_learning_rate {{
      learning_rate_base: {rate} total_steps: {steps} warmup_learning_rate: 0 warmup_steps: 5
  }} }} }} }}
}}"""


# DETR's class layer starts near zero, and its preset gives that layer a higher rate too. Without
# that, some seeds end before the only triangle is told from the other shapes.
FOR_DETR = "train_config { optimizer { class_rate_factor: 10 adam_optimizer { use_muon: true } } }"


def case(title, name, steps, rate, *, override="", tier=pytest.mark.end_to_end):
    return pytest.param(name, override, steps, rate, id=title, marks=tier)


@pytest.mark.parametrize(
    ("name", "override", "steps", "rate"),
    [
        case("RetinaNet", "ssd_resnet18_v1_fpn_timm", 150, 0.01),
        case("EfficientDet", "ssd_efficientnet-b0_bifpn_keras", 100, 0.005, tier=pytest.mark.slow),
        case("Faster R-CNN", "faster_rcnn_inception_v2", 120, 0.001, tier=pytest.mark.slow),
        case("Mask R-CNN", "faster_rcnn_resnet18_fpn_timm", 120, 0.001, override=models.MASKS),
        case("CenterNet", "mobilenet_v2_fpn", 150, 0.005),
        case("anchor-free", "anchor_free_resnet18_timm", 100, 0.002),
        case("DETR", "detr_resnet18_timm", 300, 0.002, override=FOR_DETR),
        case("OWL-ViT", "owl_vit_clip", 600, 0.005),
        case("D-FINE", "d_fine_hgnet_v2_b0", 250, 0.002),
    ],
)
def test_overfits(name, override, steps, rate, project, small_backbones):
    text = models.config_for(name).replace("num_classes: 2", "num_classes: 3")
    text = text.replace("data_augmentation_options { random_horizontal_flip {} }", "")
    project.config.write_text(text.replace("anchor_scale: 3", "anchor_scale: 2"))
    project.set(RECIPE.format(steps=steps, rate=rate))
    project.set(override)
    project.labels.write_text(shapes.LABEL_MAP)
    rng = np.random.default_rng(1)
    items = [records.with_masks(to_example(shapes.draw_shapes(f"{n}.jpg", rng))) for n in range(4)]
    project.write("train", items)
    project.write("eval", items)
    project.train("--seed=0").succeeds()
    (metrics,) = project.metrics("eval")
    assert metrics["DetectionBoxes_Precision/mAP@.50IOU"] >= 0.9
    if override == models.MASKS:
        assert metrics["DetectionMasks_Precision/mAP@.50IOU"] >= 0.9


@pytest.mark.slow
def test_mask_rcnn_resumes_to_the_same_bits_on_mixed_shapes_in_parts(project):
    project.config.write_text(models.config_for("faster_rcnn_resnet18_timm"))
    project.set(models.MASKS)
    project.set(
        """model { faster_rcnn { image_resizer {
          keep_aspect_ratio_resizer { min_dimension: 48 max_dimension: 96 } } } }"""
    )
    shapes = [((30, 90), records.BOXES), ((90, 30), records.BOXES), ((50, 50), [])]
    items = [records.with_masks(records.example(0, boxes, size)) for size, boxes in shapes * 2]
    project.write("train", items)
    project.write("eval", items)
    flags = ("--seed=2", "--gradient_accumulation_steps=2")
    project.train(*flags, model_dir="alone").succeeds("6 images", "mask mAP")
    project.train(*flags, "--num_train_steps=1").succeeds()
    project.train(*flags).succeeds()
    assert_same_bits(project.stored(), project.stored("alone"))
