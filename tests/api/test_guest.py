"""The package in a user's program: quiet on request, and without lasting side effects."""

import logging
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import object_detection
from object_detection._src.base import guest
from object_detection._src.base.console import console
from tests.support.host_state import host_state

ROOT = Path(__file__).parents[2]
LOGGER = logging.getLogger("object_detection.test")


def in_fresh_process(program, *arguments, cwd=ROOT):
    """Runs `program` without this process's TensorFlow settings, and returns its result."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    environment["PYTHONPATH"] = str(ROOT)
    preamble = "from tests.support.host_state import host_state\n"
    command = [sys.executable, "-c", preamble + program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result


def test_importing_every_public_name_changes_nothing_and_needs_no_tensorflow():
    in_fresh_process("""
import sys
import numpy  # It adds warning filters for its own warnings.
before = host_state()
from object_detection import *
assert host_state() == before, host_state()
assert "tensorflow" not in sys.modules
""")


@pytest.mark.end_to_end
def test_a_fresh_process_is_as_it_was_after_each_call(project):
    program = """
import logging, os, sys
import object_detection

def own_settings():
    names = ("TF_CPP_MIN_LOG_LEVEL", "TF_CPU_ALLOCATOR_USE_BFC", "TF_FORCE_GPU_ALLOW_GROWTH")
    return [name for name in names if name in os.environ]

class Inside(object_detection.Callback):
    def on_start(self, run):
        assert len(own_settings()) == 3

def train(folder):
    return object_detection.fit(
        sys.argv[1], folder, num_steps=2, callbacks=[Inside()], verbose=False
    )

# The first call imports TensorFlow, whose own settings stay, as after the user's own import.
signal_handlers = host_state()["signal handlers"]
train("first")
assert own_settings() == [] and host_state()["signal handlers"] == signal_handlers
assert logging.root.handlers == [] and logging.getLogger("tensorflow").level == logging.NOTSET

import ai_edge_litert.interpreter, onnxruntime, tf2onnx
before = host_state()
detector = train("second")
assert host_state() == before, "fit"
detector.evaluate(verbose=False)
assert host_state() == before, "evaluate"
for format, out in (("saved_model", "saved"), ("onnx", "m.onnx"), ("tflite", "m.tflite")):
    detector.export(format, out, verbose=False)
    assert host_state() == before, format
    object_detection.load(out, verbose=False)
    assert host_state() == before, "load"
"""
    result = in_fresh_process(program, project.config, cwd=project.folder)
    native = ("oneDNN", "absl::", "XNNPACK")
    lines = (result.stdout + result.stderr).splitlines()
    assert [line for line in lines if not any(word in line for word in native)] == []


def test_a_quiet_run_prints_nothing_and_leaves_the_process_as_it_was(project, fake_network, capsys):
    def train(folder, **keywords):
        object_detection.fit(project.config, folder, num_steps=2, **keywords)
        object_detection.compare(folder, **keywords)
        return capsys.readouterr()

    assert "Step 1" in train("first").out
    before = host_state()
    assert train("second", verbose=False) == ("", "")
    assert host_state() == before


def test_a_quiet_call_prints_warnings_and_quietens_the_calls_inside_it(capsys):
    with console(verbose=False), console():
        LOGGER.info("progress")
        LOGGER.warning("mind")
    assert capsys.readouterr() == ("", "Warning: mind\n")


def test_calls_that_overlap_leave_the_process_as_it_was(capsys):
    before = host_state()
    first, second = console(), console()  # As in two threads.
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    LOGGER.info("still printed")
    second.__exit__(None, None, None)
    assert capsys.readouterr().out == "still printed\n"
    assert host_state() == before


def test_a_library_cannot_configure_the_root_logger_during_a_call(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    with console():
        logging.basicConfig()
    assert logging.root.handlers == []


def test_a_warning_filter_that_a_callback_adds_stays():
    before = list(warnings.filters)
    with console():
        warnings.filterwarnings("ignore", "mine")
    assert warnings.filters[0][1].pattern == "mine" and warnings.filters[1:] == before


def test_a_variable_is_set_only_during_calls_until_the_user_sets_it(monkeypatch):
    monkeypatch.setattr(guest, "_call_variables", {})
    with console():
        guest.set_during_calls({"TF_EXAMPLE": "ours"})
    assert "TF_EXAMPLE" not in os.environ
    with console():
        assert os.environ["TF_EXAMPLE"] == "ours"
    monkeypatch.setenv("TF_EXAMPLE", "ours")
    with console():
        pass
    assert os.environ["TF_EXAMPLE"] == "ours"
