"""The GPU's way of training, run on the CPU, which poses as one."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly import acceleration
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base import runtime
from object_detection._src.base.findings import Findings
from object_detection._src.loader.batches import BatchFormat, Batching
from object_detection._src.loader.resizers import FixedShape, KeepAspectRatio
from object_detection._src.models.faster_rcnn.proposals import ProposalNetwork, ProposalOutputs
from object_detection._src.models.parts import necks
from object_detection._src.ops.graphs import compiled
from object_detection._src.ops.mining import HardExampleMiner
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.optim.loss_scale import LossScale
from object_detection.protos.train_pb2 import TrainConfig
from slim.mode import Mode
from tests.support import models, records
from tests.support.project import stored_values

LOSS = "Loss/total_loss"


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


def test_the_step_compiles_and_agrees_with_the_plain_one(project, gpu, fake_evaluation):
    without_chance(project)
    project.set(models.MINER + "train_config { num_steps: 1 }")
    _, loss, update = train(project, "plain")
    gpu((6, 1))
    text, compiled_loss, compiled_update = train(project, "compiled")
    assert "step: in float32, compiled with XLA" in text and "XLA cannot" not in text, text
    assert compiled_loss == pytest.approx(loss, rel=1e-4)
    assert error(compiled_update, update) < 1e-2


def test_queued_steps_keep_their_appointments_after_a_failed_compile(
    project, gpu, monkeypatch, fake_evaluation
):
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
        case("ssd_mobilenet_v2_keras", models.MINER),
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
        (None, "mixed_precision: true", ["mixed_precision has no effect"]),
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
    choice = acceleration.choose_acceleration(config, FixedShape(4, 4), Findings())
    assert (choice.for_cpu, choice.fuses_norms, choice.compiles) == (True, fuses, False)


@pytest.mark.parametrize(
    ("name", "has_instructions", "override", "is_used"),
    [
        ("anchor_free_resnet18_timm", True, "", True),
        ("anchor_free_resnet18_timm", False, "", False),
        ("anchor_free_resnet18_timm", True, "mixed_precision: false", False),
        ("anchor_free_mobilenetv3_large_timm", True, "", False),
        ("owl_vit_clip", True, "", True),
        ("faster_rcnn_inception_v2", True, "", True),
        ("ssd_mobilenet_v2_keras", True, "", False),
        ("ssd_resnet18_v1_fpn_timm", True, "", True),
    ],
)
def test_a_cpu_takes_bfloat16_where_it_is_faster(
    project, monkeypatch, name, has_instructions, override, is_used
):
    monkeypatch.setattr(acceleration, "has_fast_bfloat16", lambda: has_instructions)
    project.config.write_text(models.config_for(name))
    result = project.check(f"train_config {{ {override} }}").succeeds()
    assert ("step: in bfloat16" in result.out) == is_used


@pytest.mark.parametrize(
    ("limit", "is_fast"), [("", True), ("AVX512_CORE", False), ("AVX2", False)]
)
def test_bfloat16_is_off_where_onednn_may_not_use_it(monkeypatch, limit, is_fast):
    monkeypatch.setattr(runtime.machine, "has_bfloat16", lambda: True)
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert runtime.has_fast_bfloat16() == is_fast


def test_the_loss_scale_drops_an_overflow_and_recovers():
    scale = LossScale()
    assert scale.unscaled([tf.constant([2.0**15]), tf.constant(np.inf)]) == [0, 0]
    assert scale.unscaled([tf.constant(2.0**14)]) == [1]
    scale._good_steps.assign(1999)
    assert scale.unscaled([tf.constant(2.0**14)]) == [1]
    assert scale.values() == {"loss_scale": 2**15, "dropped_steps": 1}


def test_dropped_steps_are_reported_and_the_floor_is_warned_of(
    project, gpu, monkeypatch, fake_evaluation
):
    real = LossScale.unscaled
    monkeypatch.setattr(LossScale, "unscaled", lambda own, xs: real(own, [x * np.inf for x in xs]))
    project.set("train_config { num_steps: 16 batch_size: 1 jit_compile: false }")
    gpu((8, 0))
    result = project.train().succeeds("without loss scaling", "skipped 16 steps")
    assert (result.out + result.err).count("without loss scaling") == 1
    assert project.metrics("train")[-1]["dropped_steps"] == 16


def test_accumulating_in_float16_drops_no_more_steps_than_the_whole_batch(
    project, gpu, fake_evaluation
):
    project.write("train", [records.example(n, records.BOXES * 8) for n in range(4)])
    project.set("train_config { num_steps: 12 jit_compile: false }")
    gpu((8, 0))
    for name, parts in (("whole", 1), ("halves", 2)):
        train(project, name, f"--gradient_accumulation_steps={parts}")
    whole, halves = (project.metrics("train", x)[-1]["dropped_steps"] for x in ("whole", "halves"))
    assert whole > 0 and halves <= whole + 1  # Without any overflow, both would pass.


@pytest.mark.parametrize(
    ("most", "override", "rows"),
    [
        (0, "", 8),
        (8, "", 16),
        (20, "data_augmentation_options { random_mosaic {} }", 88),
        (900, "", 128),
    ],
)
def test_one_count_of_rows_holds_every_image_up_to_a_limit(gpu, most, override, rows):
    gpu((8, 0))
    config = text_format.Parse(override, TrainConfig())
    choice = acceleration.choose_acceleration(
        config, FixedShape(4, 4), Findings(), most_objects=most
    )
    assert choice.batch_format.object_rows == rows


def test_a_card_that_tensorflow_reports_takes_the_gpus_branch(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["card"] * (kind == "GPU"))
    details = {"card": {"compute_capability": (8, 9)}}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", details.get)
    choice = acceleration.choose_acceleration(TrainConfig(), FixedShape(4, 4), Findings())
    assert (choice.compiles, choice.dtype, choice.for_cpu) == (True, tf.float16, False)
    assert choice.batch_format.device == "GPU:0"


@pytest.mark.slow
def test_mask_r_cnn_trains_on_padded_images_of_varying_size(project, gpu):
    project.config.write_text(models.config_for("faster_rcnn_inception_v2"))
    project.set(models.MASKS + "train_config { num_steps: 4 batch_size: 1 }")
    project.set(models.VARYING_SIZES)
    for split in ("train", "eval"):
        sizes = (60, 90), (90, 60)
        project.write(split, [records.with_masks(records.example(size=size)) for size in sizes])
    gpu((6, 1))
    text, loss, _ = train(project, "run")
    assert "input size varies" in text and "XLA cannot" not in text, text
    assert 0 < loss < np.inf


def test_images_of_varying_size_come_in_few_sizes():
    image, mask = tf.ones([30, 50, 3]), tf.ones([1, 30, 50, 1])
    resized = KeepAspectRatio(90, 200, pad_to_square=False)(image, multiple=64)
    assert resized.true_size.numpy().tolist() == [90, 150]
    for pixels in (resized.image, resized.transform.pixels(mask)[0]):
        assert pixels.shape[:2] == (128, 192) and np.sum(pixels[..., 0]) == 90 * 150


@pytest.mark.parametrize("has_avx512", [False, True])
def test_windows_has_onednn_unless_it_is_turned_off(monkeypatch, has_avx512):
    monkeypatch.setattr(runtime, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(runtime.machine, "has_avx512", lambda: has_avx512)
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    assert runtime.uses_onednn()  # As when the user has imported TensorFlow first.
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", runtime._import_settings()["TF_ENABLE_ONEDNN_OPTS"])
    assert runtime.uses_onednn() == has_avx512


@pytest.mark.parametrize(
    ("limit", "setting"), [("", "1"), ("AVX512_CORE", "1"), ("avx2", "0"), ("AVX2_VNNI", "0")]
)
def test_onednn_is_off_where_it_may_not_use_avx512(monkeypatch, limit, setting):
    monkeypatch.setattr(runtime.machine, "has_avx512", lambda: True)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert runtime._import_settings()["TF_ENABLE_ONEDNN_OPTS"] == setting


def test_batches_come_as_bytes_in_few_shapes():
    batch_format = BatchFormat(as_bytes=True, object_rows=8)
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


def scattered_boxes(count):
    rng = np.random.default_rng(0)
    corners = rng.uniform(-0.2, 1.1, [2, count, 2])
    corners[:, ::3] = corners[:, 1::3] + rng.uniform(0, 0.003, [2, count // 3, 2])  # Duplicates.
    boxes = tf.constant(np.concatenate([corners, corners + 0.3], 2), tf.float32)
    return boxes, tf.constant(rng.random([2, count]), tf.float32)


def assert_loops_are_counted(function, *inputs):
    """The host of a GPU waits for each condition of any other loop."""
    text = function.experimental_get_compiler_ir(*inputs)(stage="optimized_hlo")
    assert all("known_trip_count" in line for line in text.splitlines() if " while(" in line)


@pytest.mark.parametrize(
    ("most", "overlap", "ratio"), [(30, 0.5, 1), (None, 0.97, 3), (40, 0.97, 0)]
)
def test_mining_agrees_when_compiled(most, overlap, ratio):
    boxes, losses = scattered_boxes(90)
    match = tf.constant(np.random.default_rng(1).integers(-2, 1, [2, 90]), tf.int32)
    miner, inputs = (
        HardExampleMiner(most, overlap, (1.0, 1.0), ratio),
        (losses, losses, boxes, match),
    )
    assert 0 < np.sum(miner(*inputs)) < 150
    np.testing.assert_array_equal(compiled(miner)(*inputs), miner(*inputs))
    assert_loops_are_counted(compiled(miner), *inputs)


@pytest.mark.parametrize("limit", [20, 120])
def test_proposals_agree_when_compiled(limit):
    anchors, scores = scattered_boxes(90)
    nms = NonMaxSuppression(0.55, 0.4, limit, limit, relative_to_window=False)
    network = ProposalNetwork(None, None, None, nms, None, clip_anchors=False)
    logits = tf.stack([0 * scores, scores], -1)
    outputs = ProposalOutputs([], 100 * anchors[0], anchors - 0.5, logits)
    inputs = outputs, tf.constant([[100, 80], [60, 100]])
    plain = network.propose(*inputs, Mode(training=True))
    function = compiled(lambda *x: network.propose(*x, Mode(training=True, compiles_nms=True)))
    assert 0 < min(plain[1]) < limit
    for ours, expected in zip(function(*inputs), plain, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)
    assert_loops_are_counted(function, *inputs)


def test_enlarging_agrees_when_compiled():
    maps = tf.reshape(tf.range(120.0), [2, 5, 4, 3])
    enlarged = compiled(lambda x: necks.resize_nearest(x, (12, 8)))(maps)
    np.testing.assert_array_equal(enlarged, necks.resize_nearest(maps, (12, 8)))


def test_a_cpu_whose_xla_fails_does_without_it(project, gpu, monkeypatch, request):
    function = tf.function

    def without_xla(*arguments, jit_compile=False, **options):
        if jit_compile:
            raise tf.errors.UnimplementedError(None, None, "no compiler for Host")
        return function(*arguments, **options)

    gpu(None)
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    monkeypatch.setattr(tf, "function", without_xla)
    acceleration.compiles_on_cpu.cache_clear()
    request.addfinalizer(acceleration.compiles_on_cpu.cache_clear)
    project.edit("random_horizontal_flip", "random_adjust_brightness")
    spec = assemble(Job(read_pipeline(str(project.config), Findings())), Findings())
    assert not spec.acceleration.fuses_norms
    with contextlib.closing(spec.training.input.open_batches(first_batch=0)) as batches:
        assert next(batches).images.shape[0] == 4
