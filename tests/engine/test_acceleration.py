"""The GPU's way of training, run on the CPU, which poses as one."""

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.engine import acceleration
from object_detection._src.engine.loss_scale import LossScale
from object_detection._src.models import necks
from object_detection._src.ops.graphs import compiled
from object_detection._src.ops.mining import HardExampleMiner
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.pipeline.batches import BatchFormat, Batching
from object_detection._src.pipeline.resizers import FixedShape
from object_detection.protos.train_pb2 import TrainConfig
from tests.support import models, records
from tests.support.project import stored_values

LOSS = "Loss/total_loss"
MINER = "model { ssd { loss { hard_example_miner { max_negatives_per_positive: 3 } } } }"


@pytest.fixture
def gpu(monkeypatch):
    def install(capability):
        cards = {"CPU:0": capability} if capability else {}
        monkeypatch.setattr(acceleration, "gpus", lambda: cards)

    return install


def train(project, name, *flags):
    """Returns what is printed, the last loss, and how far each weight moved."""
    result = project.train("--seed=1", *flags, model_dir=name).succeeds()
    before, after = stored_values(f"{name}/ckpt-1"), project.stored(name)
    weights = sorted(key for key in after if key.startswith("model/") and "moving_" not in key)
    update = np.concatenate([(after[key] - before[key]).ravel() for key in weights])
    return result.out + result.err, project.metrics("train", name)[-1][LOSS], update


def without_chance(project):
    """XLA draws other random numbers, and images of the input's size lose nothing as bytes."""
    project.edit("use_dropout: true", "")
    project.write("train", [records.example(n, size=(64, 64)) for n in range(10)])


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_the_step_compiles_and_agrees_with_the_plain_one(project, gpu):
    without_chance(project)
    project.set(MINER + "train_config { num_steps: 1 }")
    _, loss, update = train(project, "plain")
    gpu((6, 1))
    text, compiled_loss, compiled_update = train(project, "compiled")
    assert "Step: in float32, compiled with XLA" in text and "XLA cannot" not in text, text
    assert compiled_loss == pytest.approx(loss, rel=1e-4)
    assert error(compiled_update, update) < 1e-2


def test_queued_steps_keep_their_appointments_after_a_failed_compile(project, gpu, monkeypatch):
    without_chance(project)
    project.set("train_config { num_steps: 10 }")
    gpu((6, 1))
    with monkeypatch.context() as one_by_one:
        one_by_one.setattr(acceleration, "_STEPS_PER_CALL", 1)
        *_, update = train(project, "plain", "--config_override=train_config{jit_compile:false}")
    monkeypatch.setattr(necks, "is_compiling", bool)  # It then uses an op that XLA lacks.
    text, _, queued = train(project, "queued", "--checkpoint_every_n=7", "--eval_every_n=6")
    for phrase in ("XLA cannot compile", "ResizeNearestNeighborGrad", "Saved step 7", "Step 10/10"):
        assert phrase in text
    assert [line["step"] for line in project.metrics("eval", "queued")] == [6, 10]
    assert np.array_equal(queued, update)


def case(name, override="", *flags):
    return pytest.param(name, override, flags, marks=pytest.mark.slow, id=f"{name}{len(override)}")


@pytest.mark.parametrize(
    ("name", "override", "flags"),
    [
        case("ssd_mobilenet_v2_keras", MINER),
        case("ssd_mobilenet_v1_fpn", "", "--gradient_accumulation_steps=2"),
        case("ssd_efficientnet-b0_bifpn_keras"),
        case("anchor_free_resnet18_timm", "train_config { use_bfloat16: true }"),
        case("faster_rcnn_inception_v2"),
        case("faster_rcnn_inception_v2", models.MASKS),
        case("faster_rcnn_resnet50_fpn_keras"),
        case("mobilenet_v2_fpn"),
        case("resnet_v2_50"),
        case("detr_resnet18_timm"),
        case("owl_vit_clip"),
        case(
            "owl_vit_clip",
            "model { owl_vit { frozen_stages: 2 } } train_config { stored_views: 1 }",
        ),
        case("d_fine_hgnet_v2_b0"),
    ],
)
def test_every_family_compiles_in_16_bits(project, gpu, name, override, flags):
    project.config.write_text(models.config_for(name))
    project.set(override + "train_config { num_steps: 1 batch_size: 2 }")
    for split in ("train", "eval"):
        project.write(split, [records.with_masks(records.example(n)) for n in range(2)])
    gpu((8, 0))
    text, loss, _ = train(project, "run", *flags)
    assert "float16, compiled with XLA" in text and "XLA cannot" not in text, text
    assert 0 < loss < np.inf


@pytest.mark.parametrize(
    ("capability", "override", "phrases"),
    [
        (None, "mixed_precision: true", ["mixed_precision has no effect without a GPU"]),
        ((7, 5), "use_bfloat16: true", ["in float16, compiled", "use_bfloat16 has no effect"]),
        ((8, 0), "use_bfloat16: true", ["in bfloat16, compiled"]),
        ((8, 0), "mixed_precision: false jit_compile: false", ["in float32, not compiled"]),
    ],
)
def test_the_choice_follows_the_card_and_the_config(project, gpu, capability, override, phrases):
    gpu(capability)
    project.check(f"train_config {{ {override} }}").succeeds(*phrases)


@pytest.mark.parametrize(
    ("onednn", "allowed", "fuses"), [("0", True, True), ("1", True, False), ("0", False, False)]
)
def test_a_cpu_compiles_batch_norm_only_without_onednn(monkeypatch, gpu, onednn, allowed, fuses):
    gpu(None)
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", onednn)
    config = TrainConfig(jit_compile=allowed)
    choice = acceleration.choose_acceleration(config, FixedShape(4, 4), 1, Findings())
    assert (choice.for_cpu, choice.fuses_norms, choice.compiles) == (True, fuses, False)


def test_the_loss_scale_drops_an_overflow_and_recovers():
    scale = LossScale()
    assert scale.unscaled([tf.constant([2.0**15]), tf.constant(np.inf)]) == [0, 0]
    assert scale.unscaled([tf.constant(2.0**14)]) == [1]
    scale._good_steps.assign(1999)
    assert scale.unscaled([tf.constant(2.0**14)]) == [1]
    assert scale.factor == 2**15


def test_batches_come_as_bytes_in_few_shapes():
    batch_format = BatchFormat(as_bytes=True, few_shapes=True)
    assert batch_format.packed(tf.constant([-3, 0.4, 0.6, 300])).numpy().tolist() == [0, 0, 1, 255]
    for objects, rows in ((0, 8), (7, 8), (8, 32), (200, 512)):
        ones = tf.ones([1, objects])
        fields = {
            "boxes": tf.ones([1, objects, 4]),
            "classes": tf.cast(ones, tf.int32),
            "weights": ones,
        }
        batch = Batching(FixedShape(4, 4), 1, 1, 1).collate(tf.ones([1, 4, 4, 3]), [[4, 4]], fields)
        assert batch_format.padded(batch).labels.present.numpy().tolist() == [
            [row < objects for row in range(rows)]
        ]


def test_mining_proposals_and_enlarging_agree_when_compiled():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 0.7, [2, 60, 2])
    boxes = tf.constant(np.concatenate([corners, corners + 0.3], 2), tf.float32)
    scores, match = tf.constant(rng.random([2, 60]), tf.float32), rng.integers(-2, 1, [2, 60])

    def results(boxes, scores, match):
        return (
            HardExampleMiner(30, 0.5, (1.0, 1.0), 1)(scores, scores, boxes, match),
            *NonMaxSuppression(0.3, 0.5, 40, 40)(boxes[:, :, None], scores[..., None])[:5],
            necks.resize_nearest(tf.reshape(scores, [2, 5, 4, 3]), (12, 8)),
        )

    inputs = boxes, scores, tf.constant(match, tf.int32)
    for ours, plain in zip(compiled(results)(*inputs), results(*inputs), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-6)
