"""The package runs exports without TensorFlow, and the examples that build on that work."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import requests
from PIL import Image
from urllib3 import Retry

import object_detection
from object_detection._src.data import shapes
from object_detection._src.data.images.codec import decode_image
from tests.support import datasets
from tools.environments import python_of

ROOT = Path(__file__).parents[2]
SCENE = shapes.draw_shapes("", np.random.default_rng(7))
USES = """
import sys, object_detection
from object_detection._src.cli.verbs import main
model, data = sys.argv[1:]
detector = object_detection.load(model)
assert sum(map(len, detector.stream(data))) > 5
assert detector.evaluate(data)["DetectionBoxes_Precision/mAP"] > 0.8
assert main(["predict", model, data, "--out=out"]) == main(["evaluate", model, "--data", data]) == 0
assert main(["predict", model, data, "--out=labels", "--labels=yolo"]) == 0
assert main(["evaluate", "missing.onnx"]) == 2
assert main(["export", model, "--format=onnx", "--out=x"]) == 2
assert not {"tensorflow", "slim", "keras"} & sys.modules.keys()
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("name", ["float32.onnx", "uint8.tflite"])
def test_an_export_is_run_and_scored_without_importing_tensorflow(name, demo_file, tmp_path):
    data = datasets.shapes_as_csv(tmp_path / "data", 6)
    run(sys.executable, "-c", USES, demo_file(name), data, cwd=tmp_path)


@pytest.fixture(scope="module")
def python():
    """Has this package as the manual installs it for running exports."""
    python, variables = python_of("applications"), {"OBJECT_DETECTION_RUNTIME": "onnx,tflite"}
    run(python, "-m", "pip", "install", ROOT, env=os.environ | variables)
    return python


@pytest.mark.slow
@pytest.mark.parametrize("name", ["float32.onnx", "uint8.tflite"])
def test_the_runtime_installs_and_works_without_tensorflow(name, python, demo, demo_file, tmp_path):
    assert "tensorflow" not in run(python, "-m", "pip", "freeze").lower()
    data = datasets.shapes_as_csv(tmp_path / "data", 6)
    run(python, "-c", USES, demo_file(name), data, cwd=tmp_path)
    for verb in (["evaluate", demo], ["train", data, "--model_dir=run"]):
        command = [python, "-m", "object_detection", *verb]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == 2 and "needs TensorFlow" in result.stderr


def test_the_counting_example_counts_what_crosses(demo_file, tmp_path):
    clip = tmp_path / "clip.avi"
    writer = cv2.VideoWriter(str(clip), cv2.VideoWriter_fourcc(*"MJPG"), 30, (128, 128))
    for x in range(18, 110, 2):
        frame = np.full((128, 128, 3), 90, np.uint8)
        cv2.circle(frame, (x, 30), 14, (40, 220, 240), -1)
        cv2.rectangle(frame, (114 - x, 80), (142 - x, 108), (240, 200, 40), -1)
        writer.write(frame)
    writer.release()
    example = ROOT / "examples" / "count_crossings.py"
    counts = run(sys.executable, example, demo_file("float32.onnx"), clip, cwd=tmp_path)
    assert counts == "circle to the right: 1\nsquare to the left: 1\n2 objects in all\n"


@pytest.mark.slow
def test_the_serving_example_answers(python, demo_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    model, url = demo_file("float32.onnx"), f"http://127.0.0.1:{port}"
    Image.fromarray(decode_image(SCENE.encoded)).save(tmp_path / "private.png")
    client = requests.Session()
    client.trust_env = False
    waiting = Retry(60, backoff_factor=0.5, backoff_max=1, status_forcelist=[503])
    client.mount(url, requests.adapters.HTTPAdapter(max_retries=waiting))
    server = psutil.Popen([python, ROOT / "examples" / "serve.py", model, str(port)], cwd=tmp_path)
    try:
        client.get(f"{url}/health").raise_for_status()
        answer = client.post(f"{url}/predict", files={"image": SCENE.encoded}).json()
        assert answer == json.loads(object_detection.load(model).predict(SCENE.encoded).to_json())
        assert len(answer) == len(SCENE.instances)
        for wrong in ({"files": {"image": b"text"}}, {"json": {"image": "private.png"}}):
            assert client.post(f"{url}/predict", **wrong).status_code == 400
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
