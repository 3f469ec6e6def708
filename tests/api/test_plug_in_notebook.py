"""The example that plugs in arrays, a backbone, augmentations and a callback, killed halfway."""

import contextlib
import sqlite3
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from nbclient.exceptions import DeadKernelError

import object_detection
from object_detection._src.weights.locate import prefixes_in
from tests.support.project import assert_same_bits, stored_values

NOTEBOOK = Path(__file__).parents[2] / "examples" / "plug_in.ipynb"
KILL_AT_STEP_13 = """
import signal
from object_detection._src.api.training import runs

class Kill(object_detection.Callback):
    def on_step(self, run, result):
        if result.step == 13:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

runs._SAVE_SECONDS = 1e-6
callbacks.append(Kill())
MODEL_DIR = "killed"
"""


def execute(sources, folder):
    """Runs code cells in a new kernel."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.execute(notebook, cwd=str(folder), timeout=300)


@pytest.mark.end_to_end
def test_a_killed_notebook_resumes_to_the_same_weights_and_exports(tmp_path):
    cells = nbformat.read(NOTEBOOK, 4).cells
    *setup, fit, export = (cell.source for cell in cells if cell.cell_type == "code")
    setup.append("STEPS = 20")
    with pytest.raises(DeadKernelError):
        execute([*setup, "MODEL_DIR = 'whole'", fit, KILL_AT_STEP_13, fit], tmp_path)
    execute([*setup, "MODEL_DIR = 'killed'", fit, export], tmp_path)

    whole, resumed = (prefixes_in(str(tmp_path / run))[-1] for run in ("whole", "killed"))
    assert stored_values(resumed)["step"] == 20
    assert_same_bits(stored_values(whole), stored_values(resumed))
    with contextlib.closing(sqlite3.connect(tmp_path / "mlflow.db")) as store:
        runs = store.execute("SELECT name, status FROM runs ORDER BY start_time").fetchall()
    assert runs[1:] == [("from step 0", "RUNNING"), ("from step 12", "FINISHED")]
    exported = object_detection.load(tmp_path / "rectangles.onnx")  # Not registered here.
    found = exported.predict(np.zeros((96, 96, 3), np.uint8), min_score=0)
    assert len(found) and set(found.names) <= {"cool", "warm"}
