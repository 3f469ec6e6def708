"""Each part, built from its config, gives upstream's numbers."""

import numpy as np
import tensorflow as tf

from object_detection._src.engine.optimizer import GradientOptions, Optimizer
from object_detection._src.loader.resizer_builder import build_resizer
from object_detection._src.models.builders import losses_builder, target_builder
from object_detection._src.models.builders.anchor_builder import build_anchors
from object_detection._src.models.builders.post_processing_builder import build_nms
from object_detection._src.ops import regions
from object_detection._src.ops.box_coder import BoxCoder
from object_detection._src.ops.matching import TargetAssigner
from object_detection._src.ops.structures import Labels
from object_detection._src.optim.optimizer_builder import build_optimizer, build_schedule
from tests.support.components import each_case


@each_case("anchors")
def test_anchors(case):
    generator = build_anchors(case.config)
    size = [int(case.inputs.get(side, 1)) for side in ("im_height", "im_width")]
    anchors = generator(case.inputs["feature_map_shapes"].tolist(), size)
    in_pixels = not getattr(generator, "normalized", True)
    case.expect(1e-4 if in_pixels else 1e-5, anchors=anchors, per_location=generator.per_location)


@each_case("box_coder")
def test_box_coder(case):
    coder, given = target_builder.build_box_coder(case.config), case.inputs
    case.expect(
        encoded_boxes=coder.encode(given["boxes"], given["anchors"]),
        decoded_codes=coder.decode(given["codes"], given["anchors"]),
    )


@each_case("matcher")
def test_matcher(case):
    similarity = case.inputs["similarity"][np.newaxis]
    present = np.ones(similarity.shape[:2], bool)
    can_force = present & case.inputs.get("valid_rows", True)
    case.expect(match=target_builder.build_matcher(case.config)(similarity, present, can_force)[0])


@each_case("target_assigner")
def test_target_assigner(case):
    given = case.inputs
    parts = [given[f"groundtruth_{name}"] for name in ("boxes", "labels", "weights")]
    parts.append(np.ones(len(parts[0]), bool))
    padded = (np.concatenate([part, np.zeros((2, *part.shape[1:]), part.dtype)]) for part in parts)
    labels = Labels(*(tf.constant(part[np.newaxis]) for part in padded))
    assign = TargetAssigner(target_builder.build_matcher(case.config), BoxCoder())
    targets = assign(tf.constant(given["anchors"]), labels, given["unmatched_class_label"])
    case.expect(
        match=targets.match[0],
        cls_targets=targets.classes[0],
        cls_weights=np.tile(targets.class_weights[0, :, np.newaxis], 4),
        reg_targets=targets.box_encodings[0],
        reg_weights=targets.code_weights[0],
    )


@each_case("loss")
def test_loss(case):
    prediction, target, weights = (case.inputs[key] for key in ("prediction", "target", "weights"))
    if case.config.DESCRIPTOR.name == "LocalizationLoss":
        loss = losses_builder.build_box_loss(case.config)(
            prediction - target, np.atleast_3d(weights)
        )
    else:
        loss = losses_builder.build_class_loss(case.config)(tf.constant(prediction), target)
        loss *= weights[..., : loss.shape[2]]
    case.expect(loss=loss if case.outputs["loss"].ndim == 3 else np.sum(loss, axis=2))


@each_case("miner")
def test_miner(case):
    given = case.inputs
    weights = float(given["localization_weight"]), float(given["classification_weight"])
    chosen = losses_builder.build_miner(case.config, *weights)(
        given["location_losses"], given["cls_losses"], given["decoded_boxes"], given["match"]
    )
    case.expect(
        localization_loss=np.sum(chosen * given["location_losses"]),
        classification_loss=np.sum(chosen * given["cls_losses"]),
    )


@each_case("nms")
def test_nms(case):
    given = case.inputs
    found = build_nms(case.config.batch_non_max_suppression)(
        given["boxes"], given["scores"], given.get("clip_window")
    )
    # Past num_detections we always give zeros. With use_static_shapes, upstream leaves debris.
    for image, count in enumerate(case.outputs["num_detections"]):
        for key in ("boxes", "scores", "classes"):
            case.outputs[key][image, count:] = 0
    case.expect(
        boxes=found.boxes, scores=found.scores, classes=found.classes, num_detections=found.counts
    )


@each_case("crop_and_resize")
def test_crop_and_resize(case):
    features, boxes = tf.constant(case.inputs["features"]), tf.constant(case.inputs["boxes"])
    crops = regions.crop_and_resize([features], boxes, (4, 4), fade=case.name == "matmul")
    case.expect(crops=crops[np.newaxis])


@each_case("resizer")
def test_resizer(case):
    resizer = build_resizer(case.config)
    resized = resizer(tf.cast(case.inputs["image"], tf.float32))
    masks = resized.transform.pixels(case.inputs["masks"][..., np.newaxis])
    case.expect(image=resized.image, masks=masks[..., 0])
    assert list(resized.true_size) == list(case.outputs["true_shape"][:2])


@each_case("learning_rate")
def test_schedule(case):
    schedule = build_schedule(case.config)
    rates = [schedule(tf.constant(float(step))) for step in case.inputs["steps"]]
    case.expect(1e-8, rates=rates)


@each_case("optimizer", lambda name: name.startswith("tf1_"))
def test_optimizer(case):
    variable = tf.Variable(case.inputs["start"])
    optimizer = Optimizer([variable], *build_optimizer(case.config), GradientOptions(), None)
    values = []
    for step, gradient in enumerate(case.inputs["gradients"]):
        optimizer.apply([tf.constant(gradient)], tf.constant(step))
        values.append(variable.numpy())
    case.expect(values=values)
