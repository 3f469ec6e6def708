"""Each export gives its checkpoint's detections in other people's runtimes.

They run the snippets of `examples/runtimes`. `make runtimes` runs all of this, and `make test` what
needs no environment of its own.
"""

import io
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import requests

import object_detection
from tools.environments import ROOT, python_of

SNIPPETS = Path(__file__).parents[2] / "examples" / "runtimes"
FROZEN, TF1_SAVED = "frozen_inference_graph.pb", "saved_model"
PRESETS, SSDS = ("small", "nano"), ("demo", "ssd_v1", "ssd_v2_fpnlite")
ONE_STAGE, TWO_STAGE = (*SSDS, *PRESETS), ("faster_rcnn", "mask_rcnn")
TFLITE = [
    *((model, "float32.tflite") for model in ONE_STAGE),
    *((m, f"{kind}.tflite") for m in ("demo", *PRESETS) for kind in ("float16", "int8", "uint8")),
]
COMPARED = 10


def run(environment, *arguments):
    """Some of these runtimes report their use over the network, so they are given none."""
    command = [sys.executable]
    if environment:
        command = ["unshare", "--net", "--map-root-user", python_of(environment)]
    # Elsewhere than in the checkout, whose package would hide upstream's.
    options = {"cwd": SNIPPETS, "env": {"PATH": f"{Path(command[-1]).parent}:{os.defpath}"}}
    result = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr[-3000:]
    return result.stdout


def detections(environment, snippet, model, path, *more):
    output = run(environment, SNIPPETS / f"with_{snippet}.py", path, model.picture, *more)
    return [line.split() for line in output.splitlines()]


def check(rows, model, export="", box_slack=0.0):
    """The best of each side are on the other. A row is a class id, a score and a box."""
    score, edge = (
        (0.1, 0.03) if "int8" in export else (0.01, 0.01) if "16" in export else [1e-3] * 2
    )
    expected = model.expected
    theirs = np.array(rows, float).reshape(-1, 6)
    theirs[:, 2:] = theirs[:, 2:].clip(0, 1)
    theirs = theirs[np.argsort(-theirs[:, 1], kind="stable")]
    ours = np.column_stack([expected.classes, expected.scores, expected.boxes])
    is_near = (np.abs(ours[:, None] - theirs) <= [0, score, *[edge + box_slack] * 4]).all(axis=2)
    for side, is_found in ((ours, is_near.any(axis=1)), (theirs, is_near.any(axis=0))):
        is_clear = side[:COMPARED, 1] > 0.3 + score  # Of the snippets' threshold.
        assert is_clear.any() and is_found[:COMPARED][is_clear].all(), (ours[:12], theirs[:12])


def check_named_pixels(rows, model, export):
    """A row is a name, a score, and x, y, width and height in whole pixels."""
    ids = {name: id_ for id_, name in model.detector.names.items()}
    (width, height), found = model.size, []
    for name, score, *box in rows:
        x, y, across, down = map(int, box)
        edges = y / height, x / width, (y + down) / height, (x + across) / width
        found.append([ids.get(name, name), score, *edges])
    check(found, model, export, box_slack=2 / min(model.size))


def cases(rows):
    """Only the demo is at hand in a quick run."""
    return [pytest.param(*row, marks=[pytest.mark.slow] * (row[0] != "demo")) for row in rows]


@pytest.mark.parametrize(
    ("name", "export"), cases((m, "float32.onnx") for m in ONE_STAGE + TWO_STAGE)
)
def test_onnx_runtime(name, export, model_named):
    model = model_named(name)
    check(detections(None, "onnx_runtime", model, model.export(export)), model)


@pytest.mark.parametrize(("name", "export"), cases(TFLITE))
def test_litert(name, export, model_named):
    model = model_named(name)
    check(detections(None, "litert", model, model.export(export)), model, export)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "export"), TFLITE)
def test_mediapipe(name, export, model_named):
    model = model_named(name)
    rows = detections("runtimes", "mediapipe", model, model.export(export))
    check_named_pixels(rows, model, export)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "export"), TFLITE)
def test_the_task_library(name, export, model_named):
    model = model_named(name)
    rows = detections("task-library", "task_library", model, model.export(export))
    check_named_pixels(rows, model, export)


@pytest.mark.parametrize(
    "environment", [None, pytest.param("runtimes", marks=pytest.mark.slow)], ids=["newest", "4.14"]
)
@pytest.mark.parametrize(
    ("name", "export"), cases((m, f"raw.{kind}") for m in ONE_STAGE for kind in ("onnx", "tflite"))
)
def test_opencv(name, export, environment, model_named):
    model = model_named(name)
    rows = detections(environment, "opencv", model, model.export(export), *model.size, model.iou)
    check(rows, model)


@pytest.fixture(scope="module")
def opencv_script():
    """It comes only with OpenCV's source."""
    if not (script := ROOT / "opencv" / "tf_text_graph_ssd.py").exists():
        index = requests.get("https://pypi.org/simple/opencv-python-headless/", timeout=60).text
        url = re.findall(r'href="([^"#]*-4\.14\.[\d.]+tar\.gz)', index)[-1]
        script.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(fileobj=io.BytesIO(requests.get(url, timeout=600).content)) as source:
            for member in source:
                if (name := Path(member.name).name) in (script.name, "tf_text_graph_common.py"):
                    script.with_name(name).write_bytes(source.extractfile(member).read())
    return script


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ssd_v1", "ssd_v2_fpnlite"])
def test_opencv_with_the_frozen_graph(name, model_named, opencv_script, tmp_path):
    model, text = model_named(name), tmp_path / "graph.pbtxt"
    folder = model.export("export_inference_graph")
    flags = f"--input={folder / FROZEN}", f"--config={folder / 'pipeline.config'}"
    run("runtimes", opencv_script, *flags, f"--output={text}")
    arguments = folder / FROZEN, *model.size, text
    check(detections("runtimes", "opencv_frozen_graph", model, *arguments), model)


@pytest.mark.slow
@pytest.mark.parametrize("export", ["float32.onnx", "saved_model", "export_inference_graph"])
@pytest.mark.parametrize("name", ONE_STAGE + TWO_STAGE)
def test_openvino(name, export, model_named):
    model = model_named(name)
    path = model.export(export) / (FROZEN if export == "export_inference_graph" else "")
    check(detections("runtimes", "openvino", model, path), model)


@pytest.mark.slow
@pytest.mark.parametrize("part", [FROZEN, TF1_SAVED])
@pytest.mark.parametrize("name", [*SSDS, "small", "mask_rcnn"])
def test_tensorflow_1(name, part, model_named):
    model = model_named(name)
    path = model.export("export_inference_graph") / part
    check(detections("tf1", "tensorflow_1", model, path), model)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ssd_v1", "ssd_v2_fpnlite"])
def test_tensorflow_1_converts_the_tflite_graph(name, model_named, tmp_path):
    model, converted = model_named(name), tmp_path / "detect.tflite"
    outputs = (f"TFLite_Detection_PostProcess{port}" for port in ("", ":1", ":2", ":3"))
    run(
        "tf1",
        *("-m", "tensorflow.lite.python.tflite_convert", "--allow_custom_ops"),
        f"--graph_def_file={model.export('export_tflite_ssd_graph') / 'tflite_graph.pb'}",
        f"--input_shapes=1,{model.size[1]},{model.size[0]},3",
        "--input_arrays=normalized_input_image_tensor",
        f"--output_arrays={','.join(outputs)}",
        f"--output_file={converted}",
    )
    # The script's default is the quick NMS, across classes, so only the best is sure to be alike.
    best, expected = (
        np.array(detections(None, "litert", model, converted)[0], float),
        model.expected[0],
    )
    best[2:] = best[2:].clip(0, 1)
    np.testing.assert_allclose(best, [expected.class_id, expected.score, *expected.box], atol=1e-3)


@pytest.mark.slow
def test_upstreams_exporter_takes_our_checkpoint(model_named, tmp_path):
    model = model_named("ssd_v2_fpnlite")
    folder = model.export("exporter_main_v2")
    run(
        "tf2",
        *("-m", "object_detection.exporter_main_v2", f"--output_directory={tmp_path}"),
        f"--pipeline_config_path={folder / 'pipeline.config'}",
        f"--trained_checkpoint_dir={folder / 'checkpoint'}",
    )
    found = object_detection.load(tmp_path / "saved_model").predict(model.picture)
    check(np.column_stack([found.classes, found.scores, found.boxes]), model)
