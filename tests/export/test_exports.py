import shutil
import sys
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import object_detection
from object_detection import export_tflite_graph_lib_tf2, exporter_lib_v2
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.errors import RunError
from object_detection._src.base.findings import Findings
from object_detection._src.cli import export_scripts, verbs
from object_detection._src.data import shapes
from object_detection._src.data.images.codec import decode_image
from object_detection._src.evaluation.coco_evaluation import MAP
from object_detection._src.export.formats import FORMATS, ExportOptions
from object_detection._src.export.samples import trial_images
from object_detection._src.export.single_file import SingleFile
from object_detection._src.export.verification import verify
from object_detection._src.loading.file_formats import is_own_export
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.reporting.history import read_metrics
from object_detection._src.weights.layout import object_tree
from object_detection._src.weights.store import CheckpointStore
from tests.support import datasets, models, records
from tests.support.disk import snapshot

SCENE = shapes.draw_shapes("scene.jpg", np.random.default_rng(7))


@pytest.mark.parametrize(
    ("export", "limit"),
    [
        ("float32.saved_model", 0.002),
        ("float32.onnx", 0.002),
        ("int8.onnx", 0.02),
        ("float32.tflite", 0.002),
        ("float16.tflite", 0.002),
        ("int8.tflite", 0.02),
        ("uint8.tflite", 0.02),
    ],
)
def test_an_export_scores_as_its_checkpoint(export, limit, demo, demo_file):
    path = demo_file(export)
    best = max(line.get(MAP, 0) for line in read_metrics(RunFolder(str(demo))))
    detector = object_detection.load(path)
    assert detector.evaluate(demo)[MAP] == pytest.approx(best, abs=limit)
    found = detector.predict(decode_image(SCENE.encoded), min_score=0.5)
    assert sorted(found.names) == sorted(SCENE.instances.names)
    for box, name in zip(found.boxes, found.names, strict=True):
        true = SCENE.instances.boxes[np.array(SCENE.instances.names) == name]
        assert np.abs(box - true).max(axis=1).min() < 0.06
    if path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
        assert is_own_export(str(path))
    if path.suffix == ".tflite":
        assert zipfile.ZipFile(path).read("labelmap.txt") == b"circle\nsquare\ntriangle\n"


@pytest.mark.slow
def test_the_default_model_detects_alike_in_every_format(tmp_path):
    small = (
        "model { anchor_free { image_resizer { fixed_shape_resizer { height: 64 width: 96 } } } }"
    )
    data = datasets.shapes_as_csv(tmp_path / "data", 6)
    detector = object_detection.fit(
        data, tmp_path / "run", num_steps=2, weights="none", config_override=small, seed=0
    )
    image = decode_image(SCENE.encoded)
    expected = detector.predict(image, min_score=0)
    assert np.diff(expected.scores[:11]).max() < -1e-6  # No ties, so the order is fixed.
    for kind in ("saved_model", "tflite", "onnx"):
        found = object_detection.load(detector.export(kind, tmp_path / kind)).predict(image, 0)
        assert found.names[:10] == expected.names[:10]
        np.testing.assert_allclose(found.scores[:10], expected.scores[:10], atol=1e-5)
        np.testing.assert_allclose(found.boxes[:10], expected.boxes[:10], atol=1e-4)


@pytest.mark.parametrize(
    "input_type", ["float_image_tensor", "encoded_image_string_tensor", "tf_example"]
)
def test_other_input_types(input_type, demo, tmp_path):
    config = read_pipeline(str(demo / "pipeline.config"), Findings()).config
    exporter_lib_v2.export_inference_graph(input_type, config, demo, tmp_path)
    detect = tf.saved_model.load(str(tmp_path / "saved_model"))
    examples = [records.example(size=size) for size in ((48, 64), (90, 30))]
    inputs = {
        "float_image_tensor": np.zeros((2, 40, 50, 3), np.float32),
        "encoded_image_string_tensor": [records.encoded(), records.encoded(9, 7, "PNG", "L")],
        "tf_example": [example.SerializeToString() for example in examples],
    }
    assert detect(tf.constant(inputs[input_type]))["detection_boxes"].shape == (2, 100, 4)
    if input_type == "tf_example":  # The exported config names no label map.
        assert object_detection.load(tmp_path).names == object_detection.load(demo).names


def test_the_tflite_library_takes_a_notebooks_checkpoint(demo, tmp_path, capsys):
    config = read_pipeline(str(demo / "pipeline.config"), Findings()).config
    export_tflite_graph_lib_tf2.export_tflite_model(config, demo / "best", tmp_path, 7, True)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved_model"))
    (tmp_path / "detect.tflite").write_bytes(converter.convert())
    image = next(demo.glob("pictures/*.png"))
    ours, theirs = (
        object_detection.load(path).predict(image, 0) for path in (tmp_path / "detect.tflite", demo)
    )
    assert len(ours) == 7
    np.testing.assert_allclose(ours.boxes, theirs.boxes[:7], atol=1e-3)
    # The config's limit of 100 detections does not hold for this file.
    (tmp_path / "detect.config").write_bytes((demo / "pipeline.config").read_bytes())
    object_detection.load(tmp_path / "detect.tflite").predict(image, max_detections=20)
    assert "max_detections=" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "faster_rcnn_resnet50_fpn_keras",
        "faster_rcnn_inception_v2",
        "mobilenet_v2_fpn",
        "ssd_efficientnet-b0_bifpn_keras",
    ],
)
def test_every_family_exports_to_onnx(name, project):
    project.config.write_text(models.config_for(name))
    project.train("--num_train_steps=1").succeeds()
    project.run(verbs.main, "export", "run", "--format=onnx", "--out=m.onnx").succeeds("Wrote")


def test_wrong_paths_and_configs(project):
    pipeline = read_pipeline(str(project.config), Findings())
    model = build_model(pipeline.config.model, seed=0)
    step = tf.Variable(0, dtype="int64")
    store = CheckpointStore("run", {"model": object_tree(model.layout), "step": step}, 1e9)
    store.save()
    step.assign(1)
    store.save()
    RunFolder("run").record(pipeline, None)

    def export(source, *flags, out="out"):
        given = [
            project.flags()[0],
            f"--trained_checkpoint_dir={source}",
            f"--output_directory={out}",
        ]
        return project.run(export_scripts.exporter_main_v2, *given, *flags)

    export("rum").refuses("rum does not exist", "run")
    export("run/ckpt-9").refuses("run/ckpt-2")
    export("run", out="run").refuses("holds checkpoints")
    export("run", "--input_type=image").refuses("image_tensor")
    export("run", "--config_override=model { ssd { num_classes: 5 } }").refuses(
        "num_classes was 2 and is 5"
    )
    assert not (project.folder / "out").exists()
    export("run/ckpt-1").succeeds("is from step 0")
    project.run(verbs.main, "export", "out/saved_model", "--format=onnx", "--out=x").refuses(
        "already"
    )


@pytest.mark.slow
def test_mask_rcnn_exports_with_its_masks_to_the_formats_that_hold_it(project):
    project.config.write_text(models.config_for("faster_rcnn_resnet18_timm"))
    project.set(models.MASKS)
    for split in ("train", "eval"):
        project.write(split, map(records.with_masks, records.examples(4)))
    project.train("--num_train_steps=1").succeeds()
    for flags in (["--format=tflite"], ["--format=onnx", "--no_nms"]):
        result = project.run(verbs.main, "export", "run", *flags, "--out", "deep/model")
        result.refuses("two stages", "SSD, EfficientDet, CenterNet", "SavedModel")
    assert not (project.folder / "deep").exists()
    trained = object_detection.load("run")
    for kind in ("onnx", "saved_model"):
        detector = object_detection.load(trained.export(kind, f"served-{kind}"))
        found = detector.predict(np.zeros((30, 40, 3), np.uint8), min_score=0)
        assert len(found) > 0 and found.masks.shape == (len(found), 30, 40)
        assert "DetectionMasks_Precision/mAP" in detector.evaluate("run")

    def with_transposed_masks(image):
        found = detector._runner(image)
        return replace(found, box_masks=found.box_masks.transpose(0, 2, 1))

    model = trained._runner.trained
    with pytest.raises(RunError, match="a mask differs"):
        verify(model, with_transposed_masks, trial_images(model), None)


def test_a_wrong_export_is_not_delivered(demo, demo_file, project, monkeypatch):
    shutil.copy(demo_file("float32.onnx"), "model.onnx")
    before = snapshot(project.folder)
    monkeypatch.setattr("object_detection._src.export.one_stage.HALF_RANGE", 120)
    result = project.run(verbs.main, "export", demo, "--format=onnx", "--out=model.onnx")
    result.ends(1, "differ from the checkpoint's", "Nothing was written")
    assert snapshot(project.folder) == before


def test_a_quantized_file_is_known_by_its_content_and_reports_its_difference(demo, project):
    flags = "--format=onnx", "--quantize=float16", "--dynamic_batch", "--no_nms", "--out=model.bin"
    result = project.run(verbs.main, "export", demo, *flags)
    result.succeeds("are within", "3 of your images", "median", "boxes [batch, candidates, 4]")
    image = decode_image(SCENE.encoded)
    _, found = object_detection.load("model.bin", batch_size=2).predict([image[::-1], image], 0.5)
    assert sorted(found.names) == sorted(SCENE.instances.names)


def test_an_export_that_detects_nothing_is_not_called_proven(demo, project):
    config = read_pipeline(str(demo / "pipeline.config"), Findings()).config
    config.model.ssd.post_processing.batch_non_max_suppression.score_threshold = 1
    shutil.copytree(demo / "best", "strict")
    (project.folder / "strict/pipeline.config").write_text(str(config))
    result = project.run(verbs.main, "export", "strict", "--format=onnx", "--out=model.onnx")
    assert "are within" not in result.succeeds("could not be verified").out


def test_mistaken_requests(demo, project, monkeypatch):
    def export(*flags):
        return project.run(verbs.main, "export", demo, "--out=model", *flags)

    export("--format=onnx", "--quantize=uint8").refuses("Only tflite", "uint8")
    export("--format=tflite", "--dynamic_batch").refuses("--dynamic_batch", "--format onnx")
    export("--format=saved_model", "--no_nms").refuses("SavedModel", "NMS", "--format onnx")
    export("--format=tflite", "--quantize=uint8", f"--data={demo / 'best'}").refuses("no images")
    export("--format=tflite", "--quantize=int8", "--data=none.record").refuses(
        "calibration", "--data"
    )
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    export("--format=onnx").refuses('pip install ".[onnx]"')


@pytest.mark.parametrize("name", ["m.tflite", "m.onnx", "m.pb", "m/saved_model.pb", "m.txt"])
def test_a_damaged_model_is_named(name, project):
    (project.folder / "m").mkdir()
    (project.folder / name).write_text("not a model")
    project.run(verbs.main, "evaluate", name).refuses(name.split("/")[0])


def test_uint8_takes_bytes_as_they_are_and_convolves_integers(demo, tmp_path):
    """It is calibrated on a dull picture, whose own range must not become the input's."""
    Image.fromarray(decode_image(SCENE.encoded) // 8 + 100).save(tmp_path / "dull.png")
    trained = object_detection.load(demo)._runner.trained
    options = ExportOptions("uint8", str(tmp_path))
    content = SingleFile(trained, FORMATS["tflite"], options).content()
    interpreter = Interpreter(model_content=content)
    (image,) = interpreter.get_input_details()
    scale, zero = image["quantization"]
    assert image["dtype"] == np.uint8 and scale == pytest.approx(2 / 255) and zero in (127, 128)
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    convolutions = [op for op in interpreter._get_ops_details() if "CONV" in op["op_name"]]
    assert len(convolutions) > 20 and {types[op["inputs"][0]] for op in convolutions} == {np.int8}


def test_a_model_of_no_one_size_goes_to_onnx_whole(demo, tmp_path):
    config = read_pipeline(str(demo / "pipeline.config"), Findings()).config
    resizer = config.model.ssd.image_resizer.keep_aspect_ratio_resizer
    resizer.min_dimension, resizer.max_dimension = 128, 200
    shutil.copytree(demo / "best", tmp_path / "run")
    (tmp_path / "run/pipeline.config").write_text(str(config))
    detector, image = object_detection.load(tmp_path / "run"), decode_image(SCENE.encoded)[20:]
    for option in ({"quantize": "int8"}, {"dynamic_batch": True}):
        with pytest.raises(object_detection.UserError, match=f"{next(iter(option))}.*fixed_shape"):
            detector.export("onnx", tmp_path / "any.bin", **option)
    expected = detector.predict(image)
    found = object_detection.load(detector.export("onnx", tmp_path / "any.bin")).predict(image)
    assert found.names == expected.names != []
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=1e-4)


def test_a_very_large_saved_model_keeps_its_kernels_in_variables(demo, project, monkeypatch):
    monkeypatch.setattr("object_detection._src.export.graph_edits._MOST_CONSTANT_BYTES", 0)
    monkeypatch.setattr("object_detection._src.export.graph_edits._LEAST_KERNEL_BYTES", 4096)
    project.run(verbs.main, "export", demo, "--format=saved_model", "--out=out").succeeds("within")
    assert len(tf.saved_model.load("out").weights) > 5
