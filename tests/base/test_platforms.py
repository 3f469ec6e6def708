"""What Windows and macOS do differently. Other systems test it by posing as them."""

import errno
import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import tensorflow as tf
from packaging.requirements import Requirement

import object_detection
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files, runtime, wording
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs import drafts, tensorflow_folders
from object_detection._src.engine import loop
from object_detection._src.engine.control import RunControl, StopRequests
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.weights.store import CheckpointStore

REPOSITORY = Path(object_detection.__file__).parents[1]
windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows itself")


def pose_as_windows(monkeypatch, module):
    """Changes the platform for one module only, so that no library is misled."""
    monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))


def denied(path):
    return PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


@pytest.mark.parametrize("temporary", ["Temp", "José"])
def test_a_checkpoint_is_saved_in_a_folder_outside_ascii(temporary, tmp_path, monkeypatch):
    write = tf.train.Checkpoint.write

    def write_as_on_windows(self, prefix):
        if not os.path.abspath(prefix).isascii():
            raise tf.errors.FailedPreconditionError(None, None, f"{prefix} is not a directory")
        return write(self, prefix)

    monkeypatch.setattr(tf.train.Checkpoint, "write", write_as_on_windows)
    pose_as_windows(monkeypatch, tensorflow_folders)
    for name in ("fotó 写真", "Temp", "José"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / temporary))
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.chdir(tmp_path / "fotó 写真")
    prefix = CheckpointStore("run", {"step": tf.Variable(7)}, 1e9).save()
    assert Checkpoint(prefix).step == 7
    assert os.listdir(tmp_path / "Temp") == []


def test_a_draft_on_windows_inherits_its_parents_rights(tmp_path, monkeypatch):
    modes = []
    mkdir = os.mkdir

    def recording_mkdir(path, mode=0o777):
        modes.append(mode)
        mkdir(path, mode)

    monkeypatch.setattr(os, "mkdir", recording_mkdir)
    pose_as_windows(monkeypatch, drafts)
    with drafts.new_draft(str(tmp_path)) as draft:
        assert drafts.is_draft(draft)
    # On Windows, Python makes a folder owner-only for the mode 0o700, and ignores other modes.
    assert set(modes) == {0o777}


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_a_draft_elsewhere_is_private(tmp_path):
    with drafts.new_draft(str(tmp_path)) as draft:
        assert os.stat(draft).st_mode & 0o077 == 0


@pytest.fixture
def scanner(monkeypatch):
    """Returns a function that has the first calls of an `os` function denied."""
    pose_as_windows(monkeypatch, files)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)

    def hold(name, times):
        original = getattr(os, name)
        denials = list(range(times))

        def operation(*paths):
            if denials:
                denials.pop()
                raise denied(paths[0])
            original(*paths)

        monkeypatch.setattr(os, name, operation)

    return hold


def test_a_file_that_a_scanner_holds_is_replaced_and_removed(scanner, tmp_path):
    path = tmp_path / "checkpoint"
    scanner("replace", times=3)
    scanner("remove", times=3)
    files.write(str(path), "new")
    assert path.read_text() == "new"
    files.remove(str(path))
    assert os.listdir(tmp_path) == []


def test_a_file_that_stays_held_is_reported_and_kept(scanner, tmp_path):
    path = tmp_path / "checkpoint"
    path.write_text("old")
    scanner("replace", times=1000)
    with pytest.raises(PermissionError):
        files.write(str(path), "new")
    assert path.read_text() == "old"


@windows_only
def test_a_file_that_is_really_open_is_replaced_once_it_is_closed(tmp_path, monkeypatch):
    path = tmp_path / "checkpoint"
    path.write_text("old")
    with open(path) as held:
        monkeypatch.setattr(time, "sleep", lambda seconds: held.close())
        files.write(str(path), "new")
        assert held.closed
    assert path.read_text() == "new"


def test_a_lock_that_cannot_be_read_belongs_to_another_trainer(tmp_path, monkeypatch):
    def read_as_on_windows(path, *limit):
        raise denied(path)

    run = RunFolder(str(tmp_path))
    with run.locked():
        monkeypatch.setattr(files, "read", read_as_on_windows)
        with pytest.raises(UserError, match="Another trainer"), run.locked():
            pass


def test_a_step_between_two_ticks_of_a_coarse_clock_has_a_duration(monkeypatch):
    clocks = SimpleNamespace(monotonic=lambda: 5.0, perf_counter=itertools.count().__next__)
    monkeypatch.setattr(loop, "time", clocks)
    results = []
    loop.run_loop(
        mock.Mock(return_value=({}, StopRequests())),
        itertools.repeat(None),
        on_step=results.append,
        control=RunControl(last_step=1),
        watchdog=mock.MagicMock(),
    )
    (result,) = results
    assert result.seconds > result.input_seconds > 0


ARGUMENTS = {
    r"C:\runs\first": r"C:\runs\first",
    "": '""',
    "fotó 写真": '"fotó 写真"',
    "C:\\R&D\\": '"C:\\R&D\\\\"',
    "it's (a|b) > c^2": '"it\'s (a|b) > c^2"',
    'model { type: "a&b" }': '"model { type: ""a&b"" }"',
    'a\\"b': '"a\\\\""b"',
    "50% of %PATH%": '"50% of "%"PATH%"',
}


@pytest.mark.parametrize(("text", "quoted"), ARGUMENTS.items())
def test_an_argument_is_quoted_for_cmd(text, quoted, monkeypatch):
    monkeypatch.setattr(wording, "os", SimpleNamespace(name="nt"))
    assert wording.shell_argument(text) == quoted


@pytest.mark.parametrize("text", ARGUMENTS)
def test_an_argument_passes_through_this_systems_shell(text):
    program = "import json, sys; print(json.dumps(sys.argv[1:]))"
    command = " ".join(map(wording.shell_argument, [sys.executable, "-Sc", program, text, "end"]))
    result = subprocess.run(command, shell=True, capture_output=True, check=True)
    assert json.loads(result.stdout) == [text, "end"]


def test_the_package_has_no_links():
    """Git for Windows checks a link out as a text file."""
    paths = [*REPOSITORY.glob("object_detection/**/*"), *REPOSITORY.glob("slim/**/*")]
    assert [path for path in paths if path.is_symlink()] == []


@pytest.mark.parametrize(
    ("system", "machine", "is_installed"),
    [
        ("darwin", "x86_64", False),
        ("darwin", "arm64", True),
        ("linux", "x86_64", True),
        ("win32", "AMD64", True),
    ],
)
def test_the_tflite_extra_asks_for_litert_where_it_exists(system, machine, is_installed):
    tomllib = pytest.importorskip("tomllib", reason="needs Python 3.11")
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    (litert,) = map(Requirement, project["optional-dependencies"]["tflite"])
    environment = {"sys_platform": system, "platform_machine": machine}
    assert litert.marker.evaluate(environment) == is_installed


def test_an_intel_mac_is_pointed_to_onnx(monkeypatch):
    monkeypatch.setattr(runtime, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(UserError, match="format='onnx'"):
        runtime.optional_module("ai_edge_litert", "tflite")
