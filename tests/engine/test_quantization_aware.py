"""Quantization-aware training, from the config to integer TFLite files."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.cli import export_scripts, verbs
from object_detection._src.models.builders.detector_builder import build_for
from slim.layers import block
from slim.mode import INFERENCE, Mode
from slim.quantization import Quantizer
from slim.style import HE, Activation, NormStyle, Style
from slim.weights import initialize
from tests.support import models
from tests.support.project import assert_same_bits, stored_values
from tools.conversion import convolution_types, usual_uint8_conversion

REWRITER = "graph_rewriter { quantization { delay: 2 } }"


def upper_ends(values, kind):
    return [value for key, value in values.items() if key.endswith(f"{kind}/max")]


def quantized_layer():
    layer = block("layer", (3, 8), 3, Style.plain(HE, Activation.RELU, NormStyle(0.0)))
    initialize(layer, seed=0)
    layer.norm.gamma.assign(np.geomspace(0.001, 1, 8))
    x = tf.random.stateless_normal([4, 32, 32, 3], [0, 0])
    quantizer = Quantizer(lambda mode: layer(x, mode))
    return layer, lambda mode: layer(x, quantizer.for_one_pass(mode)).numpy()


def test_training_rounds_the_kernel_as_the_export_will_fold_it():
    layer, run = quantized_layer()
    plain = run(Mode(training=True))
    np.testing.assert_allclose(run(INFERENCE), plain, atol=2e-3)  # Nothing is rounded yet.
    assert len(np.unique(run(Mode(training=True, rounds=True)))) <= 256
    # With one range for the folded kernel, the channel with the least gamma has no weight left.
    assert layer.norm.moving_variance[0] < 1e-9 < 0.1 < layer.norm.moving_variance[7]
    assert (
        len(np.unique(run(Mode(training=False, rounds=True))))
        <= 256
        < len(np.unique(run(INFERENCE)))
    )


def test_gradients_pass_the_rounding():
    layer = block("layer", (3, 8), 3, Style.plain(HE, Activation.NONE, NormStyle(0.0)))
    initialize(layer, seed=0)
    x, target = (tf.random.stateless_normal([4, 16, 16, n], [0, n]) for n in (3, 8))
    quantizer, gradients = Quantizer(lambda mode: layer(x, mode)), []
    for rounds in (False, True):
        with tf.GradientTape() as tape:
            loss = tf.nn.l2_loss(
                layer(x, quantizer.for_one_pass(Mode(True, rounds=rounds))) - target
            )
        gradients.append(tape.gradient(loss, layer.conv.kernel))
    assert 0 < tf.norm(gradients[1] - gradients[0]) < 0.05 * tf.norm(gradients[0])


def test_rounding_starts_after_the_delay_and_resumes_exactly(project, fake_evaluation):
    flags = f"--config_override={REWRITER}", "--seed=0"
    project.train(*flags, "--num_train_steps=2").succeeds("training never starts")
    before = project.stored()
    assert min(upper_ends(before, "act_quant")) > 0 == max(upper_ends(before, "weights_quant"))
    project.train(*flags, "--num_train_steps=4").succeeds("starts after step 2")
    assert min(upper_ends(project.stored(), "weights_quant")) > 0
    project.train(*flags, "--num_train_steps=4", model_dir="whole").succeeds()
    assert_same_bits(project.stored(), project.stored("whole"))


def test_a_run_without_ranges_opens_and_goes_on_to_integer_exports(project, fake_evaluation):
    """0.2.0 ignored the setting, so its checkpoints are those of a config without it."""
    project.train().succeeds()
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    expected = object_detection.load("run").predict(image, 0)
    for config in (project.config, project.model_dir / "pipeline.config"):
        config.write_text(config.read_text() + REWRITER)
    assert np.array_equal(object_detection.load("run").predict(image, 0).scores, expected.scores)
    script = export_scripts.export_tflite_ssd_graph, project.flags()[0], "--output_directory=out"
    project.run(*script, "--trained_checkpoint_prefix=run").succeeds("will stay in float32")

    project.train("--num_train_steps=40").succeeds("step 3 of this run")
    assert (
        project.run(*script, "--trained_checkpoint_prefix=run/model.ckpt-40").succeeds().err == ""
    )
    project.run(*script, "--trained_checkpoint_prefix=run/model.ckpt-4").refuses("0, 3, 40")
    usual = project.folder / "usual.tflite"
    usual.write_bytes(usual_uint8_conversion("out/tflite_graph.pb", (64, 64)))
    assert convolution_types(usual) == {"uint8"}
    assert Interpreter(str(usual)).get_input_details()[0]["dtype"] == np.uint8
    best = object_detection.load("run/ckpt-3").predict(image, 0).scores[0]
    assert object_detection.load(usual).predict(image, 0).scores[0] == pytest.approx(best, abs=0.05)
    (project.folder / "train.record").unlink()
    export = "export", "run/ckpt-3", "--format=tflite", "--quantize=uint8", "--out=own.tflite"
    project.run(verbs.main, *export).succeeds("quantization-aware", "no calibration data")
    assert convolution_types("own.tflite") == {"int8"}
    project.run(verbs.main, "export", "run/ckpt-3", "--format=onnx", "--out=x.onnx").succeeds()


def test_ranges_come_with_a_tf1_checkpoint_and_evaluation_keeps_them(project, fake_step):
    project.set(REWRITER)
    layout = build_for(read_pipeline(str(project.config), Findings()), Findings(), seed=0).layout
    values = {s.tf1_key(name): x.numpy() for s in layout for name, x in s.variables.items()}
    values["FeatureExtractor/MobilenetV1/MobilenetV1/Conv2d_0/act_quant/max"] += np.float32(5.5)
    tensors = [tf.constant(x, tf.float32) for x in values.values()]
    tf.raw_ops.SaveV2(
        prefix="model.ckpt",
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=tensors,
    )
    project.set('train_config { fine_tune_checkpoint: "model.ckpt" num_steps: 1 }')
    project.train().succeeds("backbone loaded, neck loaded, heads fresh")
    assert max(upper_ends(stored_values("run/ckpt-1"), "act_quant")) == 5.5
    evaluated = stored_values("run/best/ckpt-1")  # Saved after the evaluation.
    assert upper_ends(evaluated, "act_quant") == upper_ends(project.stored(), "act_quant")


def test_other_models_say_that_it_has_no_effect(project):
    project.config.write_text(models.config_for("mobilenet_v2_fpn") + REWRITER)
    project.check().succeeds("graph_rewriter: this has no effect")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *(
            "ssd_mobilenet_v1",
            "ssd_mobilenet_v2",
            "ssd_mobilenet_v2_fpn_keras",
            "ssd_mobilenet_v1_ppn",
        ),
        *(
            "ssd_mobilenet_v3_small",
            "ssd_mobilenet_edgetpu",
            "ssd_mobiledet_cpu",
            "ssd_mobiledet_edgetpu",
        ),
        *("ssd_inception_v2", "ssd_inception_v3", "ssd_resnet50_v1_fpn"),
    ],
)
def test_each_network_converts_to_integers(name, project):
    project.config.write_text(
        models.config_for(name) + "graph_rewriter { quantization { delay: 0 } }"
    )
    project.set("model { ssd { feature_extractor { use_depthwise: true } } }")
    project.train().succeeds()
    flags = project.flags()[0], "--output_directory=out", "--trained_checkpoint_prefix=run"
    project.run(export_scripts.export_tflite_ssd_graph, *flags).succeeds()
    size = project.used().model.ssd.image_resizer.fixed_shape_resizer
    usual = project.folder / "usual.tflite"
    usual.write_bytes(usual_uint8_conversion("out/tflite_graph.pb", (size.height, size.width)))
    assert convolution_types(usual) == {"uint8"}
    object_detection.load(usual).predict(np.zeros((64, 64, 3), np.uint8))
