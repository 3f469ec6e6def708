"""`load` reads another program's file by its metadata, and by the files beside it."""

import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from google.protobuf import text_format

import object_detection
from object_detection import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.export.formats.tflite_metadata import _packed
from object_detection._src.inference.normalization import normalization_for_scripts
from object_detection._src.inference.tflite_metadata import BoxFormat
from object_detection._src.models.builders.detector_builder import build_for
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from tests.support import models
from tests.support.color_detector import scoring, write_color_detector

BOX = [0.1, 0.2, 0.5, 0.8]
GRAY = np.full((8, 8, 3), 153, np.uint8)
OUTPUTS = "location", "category", "score", "number of detections"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def converted():
    """A detector of one box of the class 1, from 0. Its score is the mean of its input's red."""

    @tf.function(input_signature=[tf.TensorSpec([1, 8, 8, 3])], autograph=False)
    def detect(image):
        score = tf.reshape(tf.reduce_mean(image[..., 0]), [1, 1])
        one = tf.sign(tf.abs(score) + 1)
        return [BOX] * one[..., tf.newaxis], one, score, one[0]

    return tf.lite.TFLiteConverter.from_concrete_functions(
        [detect.get_concrete_function()]
    ).convert()


@pytest.fixture
def bare(converted):
    Path("detect.tflite").write_bytes(converted)
    return "detect.tflite"


def described(converted, order=(0, 1, 2, 3), std=255.0):
    """Writes the detector with metadata, and its outputs in some order."""
    model = schema.ModelT.InitFromPackedBuf(converted, 0)
    model.subgraphs[0].outputs = [model.subgraphs[0].outputs[place] for place in order]
    scaling = {0: 1, 1: {0: np.zeros(1, "f4"), 1: np.full(1, std, "f4")}}
    outputs = [{0: name} for name in OUTPUTS]
    outputs[1][6] = [{0: "classes.txt", 2: 3}]
    builder = flatbuffers.Builder()
    graph = {2: [{4: [scaling]}], 3: [outputs[place] for place in order]}
    builder.Finish(_packed(builder, {3: [graph]}), b"M001")
    model.metadata.append(schema.MetadataT(name="TFLITE_METADATA", buffer=len(model.buffers)))
    model.buffers.append(schema.BufferT(data=np.frombuffer(builder.Output(), np.uint8)))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path("described.tflite").write_bytes(builder.Output())
    with zipfile.ZipFile("described.tflite", "a") as file:
        file.writestr("classes.txt", "cat\r\ndog\r\n???\r\nbird\r\n")
    return "described.tflite"


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_metadata_gives_the_pixel_range_the_labels_and_the_order(order, converted):
    Path("labels.txt").write_text("other\nnames\n")
    detector = object_detection.load(described(converted, order))
    assert detector.names == {1: "cat", 2: "dog", 4: "bird"}
    (found,) = detector.predict(GRAY)
    assert found.name == "dog"
    assert (found.score, *found.box) == pytest.approx([153 / 255, *BOX])


def test_senseless_metadata_is_refused(converted):
    with pytest.raises(UserError, match=r"described\.tflite"):
        object_detection.load(described(converted, std=0))


@pytest.mark.parametrize(
    ("box_format", "values"),
    [
        (BoxFormat(1, [0, 1, 2, 3]), [0.2, 0.1, 0.8, 0.5]),
        (BoxFormat(2, [0, 1, 2, 3], is_in_pixels=True), [40, 10, 120, 40]),
        (BoxFormat(3, [1, 0, 3, 2]), [0.3, 0.5, 0.4, 0.6]),
    ],
)
def test_each_way_to_state_a_box(box_format, values):
    assert box_format.to_corners(np.array(values), 100, 200) == pytest.approx(BOX)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labelmap.txt", "cat\ndog\n"),
        ("labelmap.txt", "???\ncat\ndog\n"),
        ("coco_labels.txt", "0  cat\n1  dog\n"),
        ("Classes.TXT", "\ufeff1: cat\r\n2: dog\r\n\r\n"),
        ("detect.txt", "background\ncat\ndog"),
        ("label_map.txt", "item { id: 1 name: 'cat' } item { id: 2 name: 'dog' }"),
        ("pets.pbtxt", "item { id: 1 name: 'cat' } item { id: 2 name: 'dog' }"),
    ],
)
def test_a_label_file_beside_a_model_names_its_classes(name, text, bare):
    Path(name).write_bytes(text.encode())
    assert object_detection.load(bare).names == {1: "cat", 2: "dog"}


def test_of_label_files_that_differ_the_models_own_counts(bare):
    Path("labels.txt").write_text("cat\ndog\n")
    Path("old_labels.txt").write_text("dog\ncat\n")
    with pytest.raises(UserError, match=r"detect\.txt"):
        object_detection.load(bare)
    Path("detect.txt").write_text("hat\ncap\n")
    assert object_detection.load(bare).predict(GRAY, 0).names == ["cap"]


def test_the_config_beside_a_model_gives_its_pixel_range(bare, capsys):
    assert object_detection.load(bare).predict(GRAY, 0).scores == pytest.approx([153 / 127.5 - 1])
    assert "pipeline.config" in capsys.readouterr().err
    Path("pipeline.config").write_text(models.config_for("anchor_free_resnet18_timm"))
    scores = object_detection.load(bare).predict(GRAY, 0).scores
    assert scores == pytest.approx([(153 / 255 - 0.485) / 0.229], abs=1e-5)
    assert "pipeline.config" not in capsys.readouterr().err


def _types_of_scripts():
    quick = "ssd_mobilenet_v1_fpn", "anchor_free_mobilenetv3_large_timm"
    for name, kind in models.feature_types().items():
        if kind.family in ("ssd", "anchor_free"):
            yield pytest.param(name, marks=() if name in quick else pytest.mark.slow)


@pytest.mark.parametrize("name", list(_types_of_scripts()))
def test_pixels_are_scaled_as_the_backbone_scales_them(name):
    config = text_format.Parse(models.config_for(name), TrainEvalPipelineConfig())
    pixels = np.array([[[[0, 100, 255]]]], np.float32)
    expected = build_for(Pipeline(config, ""), Findings(), seed=0).detector.normalize(pixels)
    np.testing.assert_allclose(normalization_for_scripts(config, 3)(pixels), expected, atol=1e-4)


def test_an_onnx_file_with_upstreams_outputs_opens():
    Path("labels.txt").write_text("hat\ncap\nscarf\n")
    detector = object_detection.load(write_color_detector(has_card=False))
    assert detector.predict(scoring(dog=0.8)).names == ["cap"]
