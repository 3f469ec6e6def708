"""Each way to deploy, as tutorials write it, gives upstream's detections."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from numpy.testing import assert_allclose

import object_detection
from object_detection._src.base.outputs.ownership import MARKER
from object_detection._src.cli import export_scripts
from object_detection.builders import model_builder
from object_detection.utils import config_util
from tests.models.test_reference import check_detections, under

TF1, TF2 = "tf1_ssd_mobilenet_v1", "tf2_ssd_mobilenet_v2_fpnlite"


@pytest.fixture
def case(shared, write_case_checkpoint, tmp_path):
    """Lays a reference case out as an unpacked download."""
    from weights import case_image

    def open_case(name):
        source, folder = shared / "reference" / "models" / name, tmp_path / "download"
        prefix = write_case_checkpoint(name, folder / "checkpoint" if "tf2" in name else folder)
        config, about = shutil.copy(source / "pipeline.config", folder), source / "export.json"
        return SimpleNamespace(
            folder=folder,
            prefix=prefix,
            config=config,
            image=case_image(source),
            expected=under("postprocess/", np.load(source / "expected.npz")),
            about=json.loads(about.read_text()) if about.exists() else None,
            out=tmp_path / "out",
            flags=[f"--pipeline_config_path={config}", f"--output_directory={tmp_path / 'out'}"],
        )

    return open_case


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def check_served(found, expected):
    found = {key: np.asarray(value) for key, value in found.items()}
    assert {value.dtype for value in found.values()} == {np.dtype("float32")}
    found["detection_classes"] = found["detection_classes"] - 1
    check_detections(found, {k: v for k, v in expected.items() if k.partition("/")[0] in found})


def check_cut_for_tfjs(graph_def, image, found):
    """Checks the nodes at which TensorFlow.js's conversion commands cut the graph, before NMS."""
    nodes = ["Postprocessor/ExpandDims_1", "Postprocessor/Slice"]
    cut = tf.compat.v1.graph_util.extract_sub_graph(graph_def, nodes)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(cut, name="")
        boxes, scores = session.run([f"{node}:0" for node in nodes], {"image_tensor:0": [image]})
    assert_allclose(boxes, found["raw_detection_boxes"][:, :, np.newaxis], atol=1e-5)
    assert_allclose(scores, found["raw_detection_scores"][..., 1:], atol=1e-5)


def check_tflite(content, own):
    model = model_builder.build(
        config_util.get_configs_from_pipeline_file(own.config)["model"], False
    )
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    (given,) = interpreter.get_input_details()
    assert f"{given['name']} {given['shape'].tolist()}" == own.about["tflite"]["input"]
    interpreter.set_tensor(given["index"], model.preprocess(own.image[np.newaxis])[0])
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    for ours, theirs in zip(outputs, own.about["tflite"]["outputs"], strict=True):
        assert ours["name"] == theirs["name"]
        assert_allclose(interpreter.get_tensor(ours["index"]), json.loads(theirs["value"]), 0, 1e-3)


@pytest.mark.end_to_end
def test_the_saved_model_takes_any_batch(case):
    own = case(TF2)
    flags = [*own.flags, f"--trained_checkpoint_dir={own.folder / 'checkpoint'}"]
    assert export_scripts.exporter_main_v2(flags) == 0
    assert set(own.about["files"]) <= set(files_in(own.out))
    detect = tf.saved_model.load(str(own.out / "saved_model"))
    signature = detect.signatures["serving_default"]
    assert signature.structured_outputs.keys() == own.about["outputs"].keys()
    for key, value in signature.structured_outputs.items():
        assert f"{value.shape.as_list()}".replace("None", "1") in own.about["outputs"][key]
    check_served(detect(own.image[np.newaxis]), own.expected)
    both = signature(input_tensor=tf.constant(np.stack([own.image[::-1], own.image])))
    check_served({key: value[1:] for key, value in both.items()}, own.expected)

    model = model_builder.build(
        config_util.get_configs_from_pipeline_file(own.config)["model"], False
    )
    tf.train.Checkpoint(model=model).restore(str(own.out / "checkpoint/ckpt-0")).expect_partial()
    images, shapes = model.preprocess(own.image[np.newaxis])
    check_detections(model.postprocess(model.predict(images, shapes), shapes), own.expected)


@pytest.mark.parametrize(
    "name", [TF1, pytest.param("tf1_mask_rcnn_inception_v2", marks=pytest.mark.slow)]
)
@pytest.mark.end_to_end
def test_the_frozen_graph(name, case):
    own = case(name)
    flags = [*own.flags, f"--trained_checkpoint_prefix={own.prefix}"]
    assert export_scripts.export_inference_graph(flags) == 0
    graph_def = tf.compat.v1.GraphDef.FromString(
        (own.out / "frozen_inference_graph.pb").read_bytes()
    )
    assert not {"FusedBatchNormV3", "Rsqrt", "VarHandleOp"} & {node.op for node in graph_def.node}
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        keys = {key.partition("/")[0] for key in own.expected} - {"detection_anchor_indices"}
        found = session.run({key: f"{key}:0" for key in keys}, {"image_tensor:0": [own.image]})
    check_served(found, own.expected)
    if name == TF1:
        check_cut_for_tfjs(graph_def, own.image, found)
    if own.about:
        assert set(own.about["files"]) <= set(files_in(own.out))
        signature = tf.saved_model.load(str(own.out / "saved_model")).signatures["serving_default"]
        assert signature.structured_outputs.keys() == own.about["outputs"].keys()
        check_served(signature(inputs=tf.constant(np.stack([own.image]))), own.expected)
        check_loaded(object_detection.load(own.out), own)


def test_the_tf2_tflite_script(case):
    own = case(TF2)
    flags = [*own.flags, f"--trained_checkpoint_dir={own.folder}"]
    assert export_scripts.export_tflite_graph_tf2(flags) == 0
    check_tflite(
        tf.lite.TFLiteConverter.from_saved_model(str(own.out / "saved_model")).convert(), own
    )


def test_the_tf1_tflite_script(case):
    own = case(TF1)
    flags = [*own.flags, f"--trained_checkpoint_prefix={own.prefix}"]
    assert export_scripts.export_tflite_ssd_graph(flags) == 0
    assert files_in(own.out) == [MARKER, "tflite_graph.pb", "tflite_graph.pbtxt"]
    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
        str(own.out / "tflite_graph.pb"),
        ["normalized_input_image_tensor"],
        [output["name"] for output in own.about["tflite"]["outputs"]],
        {"normalized_input_image_tensor": [1, 300, 300, 3]},
    )
    converter.allow_custom_ops = True
    check_tflite(converter.convert(), own)


def test_center_net_through_the_tflite_script(case):
    own = case("tf2_centernet_mobilenet_v2_fpn")
    side = (
        "model { center_net { image_resizer { fixed_shape_resizer { height: 128 width: 128 } } } }"
    )
    flags = [*own.flags, f"--trained_checkpoint_dir={own.folder}", f"--config_override={side}"]
    assert export_scripts.export_tflite_graph_tf2(flags) == 0
    converter = tf.lite.TFLiteConverter.from_saved_model(str(own.out / "saved_model"))
    interpreter, image = Interpreter(model_content=converter.convert()), own.image[None, :128, :128]
    ours = interpreter.get_signature_runner()(input=image.astype(np.float32))
    config = config_util.get_configs_from_pipeline_file(own.config, side)["model"]
    model = model_builder.build(config, False)
    tf.train.Checkpoint(model=model).restore(own.prefix).expect_partial()
    images, shapes = model.preprocess(image)
    found = model.postprocess(model.predict(images, shapes), shapes)
    for index, key in enumerate(("scores", "classes", "boxes"), start=1):
        assert_allclose(ours[f"output_{index}"], found[f"detection_{key}"][:, :10], 0, 1e-3)


def check_loaded(detector, own):
    """Every detection is upstream's, and none of upstream's is missing."""
    found, expected = detector.predict(own.image, min_score=0), own.expected
    ours = np.column_stack([found.boxes, found.scores, found.classes - 1])
    theirs = np.column_stack(
        [expected[f"detection_{key}"][0] for key in ("boxes", "scores", "classes")]
    )
    theirs = theirs[(theirs[:, 2:4] > theirs[:, :2]).all(axis=1)]
    distances = np.abs(ours[:, np.newaxis] - theirs).max(axis=2)
    assert len(ours) == len(theirs) > 0
    assert distances.min(axis=0).max() < 1e-3 and distances.min(axis=1).max() < 1e-3


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(TF2, marks=pytest.mark.end_to_end),
        pytest.param("tf2_efficientdet_d0", marks=pytest.mark.slow),
        pytest.param("tf2_centernet_mobilenet_v2_fpn", marks=pytest.mark.end_to_end),
    ],
)
def test_our_device_formats(name, case):
    own = case(name)
    detector = object_detection.load(own.folder)
    for kind in ("tflite", "onnx"):
        check_loaded(object_detection.load(detector.export(kind, own.out / f"model.{kind}")), own)
    assert b"Flex" not in (own.out / "model.tflite").read_bytes()


def test_a_users_own_tflite_file_opens(shared):
    (path,) = (shared / "corpus" / "trained_detectors").glob("*/*.tflite")
    found = object_detection.load(path).predict(np.full((50, 80, 3), 90, np.uint8), min_score=0)
    assert len(found) > 0 and set(found.classes) == {1} and found.names[0] != "1"
    assert np.all(np.diff(found.scores) <= 0) and 0 <= found.boxes.min() < found.boxes.max() <= 1
