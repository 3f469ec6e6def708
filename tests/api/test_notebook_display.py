"""What a notebook shows of a training run and of a list of results."""

import base64
import io
import os
import pickle
import sys
from pathlib import Path

import lxml.html
import nbclient
import nbformat
import numpy as np
import pytest
from PIL import Image

import object_detection
from object_detection._src.api.training import notebook_progress
from object_detection._src.base import notebook
from object_detection._src.inference.detections_list import DetectionsList

NOISE = (
    "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR\n"
    "I0000 00:00:1798735952.526506   13046 port.cc:153] oneDNN custom operations are on.\n"
    "E0000 00:00:1798737211.250508   23336 cuda_platform.cc:57] failed call to cuInit: INTERNAL: "
    "CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)\n"
    "=== Source Location Trace: ===\nexternal/xla/xla/stream_executor/cuda/cuda_status.cc:50\n\n"
)
NATIVE_ERROR = "E0000 00:00:1798735952.526506   13046 cuda_dnn.cc:1] Could not create a handle\n"


@pytest.fixture
def shown(monkeypatch):
    """Makes `fit` believe that it runs in a notebook, and lists each state of its outputs."""
    states = []
    monkeypatch.setattr("object_detection._src.api.training.fit.is_notebook", lambda: True)
    monkeypatch.setattr(notebook.LiveOutput, "show", lambda self, each: states.append(each))
    return states


def test_a_bar_replaces_the_lines_and_a_resumed_run_keeps_its_curves(
    project, fake_network, shown, monkeypatch, capsys
):
    drawn = []
    monkeypatch.setattr(
        notebook_progress.charts, "png_charts", lambda panels, **_: drawn.append(panels) or b""
    )
    object_detection.fit(project.config, "run", num_steps=5, batch_size=2)
    object_detection.fit(project.config, "run", num_steps=10, batch_size=2)
    last_bar = [each for each in shown if "text/html" in each][-1]
    assert 'value="10" max="10"' in last_bar["text/html"]
    assert "Epoch 2.0 of 2.0" in last_bar["text/plain"] and "mAP 1.000" in last_bar["text/plain"]
    assert np.allclose(drawn[-1]["Evaluation"]["mAP"], [(1, 1), (2, 1)])
    assert drawn[-1]["Training"]["loss"][0] == pytest.approx((0.2, 1))
    assert "Step " not in capsys.readouterr().out


def test_a_quiet_run_shows_nothing(project, fake_network, shown):
    object_detection.fit(project.config, "run", num_steps=1, verbose=False)
    assert shown == []


def test_only_known_noise_is_kept_out_of_a_cell(monkeypatch):
    cell = io.StringIO()
    monkeypatch.setattr(sys, "stderr", cell)
    with notebook.without_native_noise():
        cell.write(NOISE + NATIVE_ERROR)
    cell.write(NOISE)
    assert cell.getvalue() == NATIVE_ERROR + NOISE


def results(count, name="cat"):
    found = object_detection.Detections(
        boxes=np.array([[0.1, 0.1, 0.9, 0.9]]),
        scores=np.array([0.9]),
        classes=np.array([1]),
        names=[name],
        cropped_masks=None,
        image=np.zeros((100, 640, 3), np.uint8),
    )
    return DetectionsList([found] * count)


def test_a_list_of_results_shows_its_first_pictures():
    page = lxml.html.fromstring(results(30)._repr_html_())
    sources = page.xpath("//img/@src")
    picture = Image.open(io.BytesIO(base64.b64decode(sources[0].partition(",")[2])))
    assert len(sources) == 12 and "of 30 images" in page.text_content()
    assert picture.size == (320, 50) and np.asarray(picture).max() > 100
    assert results(30)[24:]._repr_html_().count("<img") == 6


def test_a_class_name_with_markup_stays_text():
    page = lxml.html.fromstring(results(1, "<b>cat")._repr_html_())
    assert "1 <b>cat" in page.text_content()


def test_a_list_of_results_stays_a_list():
    found = results(2)
    assert isinstance(found, list) and found == list(found)
    assert len(pickle.loads(pickle.dumps(found))) == 2
    found[0] = "replaced"
    assert found._repr_html_() is None


@pytest.mark.end_to_end
def test_a_real_kernel_gets_one_bar_one_chart_and_no_noise(project):
    cells = [
        f"import object_detection\nd = object_detection.fit({str(project.config)!r}, 'run')",
        "import numpy\nd.predict([numpy.zeros((64, 64, 3), 'uint8')] * 2)",
    ]
    document = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    # Under pytest, the kernel would not copy native output into the cell.
    environment = {name: each for name, each in os.environ.items() if not name.startswith("PYTEST")}
    environment |= {"TF_ENABLE_ONEDNN_OPTS": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    nbclient.NotebookClient(document, timeout=300).execute(cwd=str(project.folder), env=environment)
    training, predicting = (cell.outputs for cell in document.cells)
    bar, chart = (output.data for output in training if "data" in output)
    assert "<progress" in bar["text/html"] and "done" in bar["text/plain"]
    assert base64.b64decode(chart["image/png"]).startswith(b"\x89PNG")
    assert "oneDNN" not in str([output.get("text") for output in training])
    assert predicting[0].data["text/html"].count("<img") == 2
