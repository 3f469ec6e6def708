"""An export holds no path of the machine that made it, and nothing stale past its count."""

import io
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from google.protobuf import text_format
from PIL import Image

import object_detection
from object_detection import export_tflite_graph_lib_tf2
from object_detection._src.artifacts.local_paths import PLACEHOLDER, without_local_paths
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.data import shapes
from object_detection._src.export.onnx_graphs.editing import append
from object_detection._src.export.onnx_graphs.nms import nms_graph
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

PICTURE = Image.open(io.BytesIO(shapes.draw_shapes("", np.random.default_rng(7)).encoded))
SCENE = np.asarray(PICTURE.resize((128, 128)))  # The demo's input size.
THRESHOLD = 0.3


@pytest.fixture(scope="module")
def strict(demo, tmp_path_factory):
    """The demo, with a threshold that leaves most rows empty."""
    folder = tmp_path_factory.mktemp("strict") / "run"
    config = read_pipeline(str(demo / "pipeline.config"), Findings()).config
    config.model.ssd.post_processing.batch_non_max_suppression.score_threshold = THRESHOLD
    shutil.copytree(demo / "best", folder)
    (folder / "pipeline.config").write_text(str(config))
    return folder, config


def test_every_path_of_a_config_is_replaced():
    text = """
      model { center_net { keypoint_label_map_path: "/me/k.pbtxt" } }
      train_config { fine_tune_checkpoint: "../me/ckpt-0" fine_tune_checkpoint_type: "full" }
      train_input_reader { tf_record_input_reader { input_path: ["gs://me/a", "gs://me/b"] } }
      eval_input_reader { label_map_path: "C:/me/l.pbtxt" }
      eval_config { visualization_export_dir: "/me" export_path: "/me" category_ids { key: 1 } }"""
    config = without_local_paths(text_format.Parse(text, TrainEvalPipelineConfig()))
    assert "/me" not in str(config) and str(config).count(PLACEHOLDER) == 6
    assert config.train_config.fine_tune_checkpoint_type == "full"
    config.train_config.fine_tune_checkpoint = "hf://timm/resnet18.a1_in1k"
    assert without_local_paths(config) == config


def test_onnx_rows_past_the_count_are_zeros():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        g (float[1, 2, 4] boxes, float[1, 2, 2] scores) => (float[1, 2, 4] boxes) {}""")
    append(model, nms_graph(NonMaxSuppression(THRESHOLD, 0.5, 3, 3), 1))
    boxes = np.array([[[0.25, 0.25, 0.5, 0.5], [0.5, 0.5, 1, 1]]], np.float32)
    scores = np.array([[[0.125, 0.125], [0.125, 0.75]]], np.float32)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    outputs = [each.tolist() for each in session.run(None, {"boxes": boxes, "scores": scores})]
    assert outputs == [[[[0.5, 0.5, 1, 1], [0] * 4, [0] * 4]], [[0.75, 0, 0]], [[2, 0, 0]], [1]]


def test_the_tflite_op_writes_every_row(strict, tmp_path):
    folder, config = strict
    export_tflite_graph_lib_tf2.export_tflite_model(config, folder, tmp_path, 10, False)
    content = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved_model")).convert()
    detect = Interpreter(model_content=content).get_signature_runner()
    image = SCENE[np.newaxis].astype(np.float32) / 127.5 - 1
    expected = object_detection.load(folder).predict(SCENE, 0)
    outputs = detect(input=image)
    count, scores = outputs["output_0"], outputs["output_1"][0]
    assert count == 10 > len(expected)
    np.testing.assert_allclose(scores, np.pad(expected.scores, (0, 10 - len(expected))), atol=1e-4)

    Path(tmp_path, "detect.tflite").write_bytes(content)
    assert (
        object_detection.load(tmp_path / "detect.tflite").predict(SCENE, 0).names == expected.names
    )
