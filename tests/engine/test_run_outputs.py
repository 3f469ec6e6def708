"""A run's report, pictures and detections replace only their own, unchanged versions."""

import errno
from pathlib import Path

import pytest

from object_detection._src.artifacts.run_outputs import remove_output, write_output, write_outputs
from object_detection._src.base import files
from object_detection._src.base.outputs import ownership
from tests.support.disk import snapshot

# The first bytes of what release 0.2.0 wrote, which no marker lists.
RELEASED = {
    "report.html": b'<!doctype html><html lang="en"><meta charset="utf-8">\n<meta http-equiv='
    b'"Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    b"style-src 'unsafe-inline'\">",
    "found.json": b'[{"image_id": 7, "category_id": 1, "score": 0.5, "bbox": [1, 2, 3, 4]}]',
    "curves.png": b"\x89PNG\r\n\x1a\n....tEXtSoftware\0object_detection....",
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outputs(folder="."):
    return {name: content for name, content in snapshot(folder).items() if name != ownership.MARKER}


def test_unchanged_output_is_replaced():
    write_outputs("out", {"a.png": b"first", "b.png": b"first"})
    write_outputs("out", {"a.png": b"second"})
    write_output("out/b.png", b"third")
    assert outputs("out") == {"a.png": b"second", "b.png": b"third"}


def test_edited_output_is_kept_and_the_other_name_is_reused():
    write_output("report.html", RELEASED["report.html"])
    Path("report.html").write_bytes(edited := RELEASED["report.html"] + b"My notes")
    for content in (b"second", b"third"):
        write_output("report.html", content)
    remove_output("report.html")
    assert outputs() == {"report.html": edited, "report-1.html": b"third"}


@pytest.mark.parametrize("name", RELEASED)
def test_output_of_the_earlier_release_is_replaced(name):
    Path(name).write_bytes(RELEASED[name])
    write_output(name, b"new")
    assert outputs() == {name: b"new"}
    remove_output(name)
    assert outputs() == {}


def test_output_stays_ours_after_a_failed_write(monkeypatch):
    def write(path, content, real=files.write):
        if content == b"second":
            raise OSError(errno.ENOSPC, "No space left")
        real(path, content)

    monkeypatch.setattr(files, "write", write)
    write_output("a.png", b"first")
    with pytest.raises(OSError):
        write_output("a.png", b"second")
    write_output("a.png", b"third")
    assert outputs() == {"a.png": b"third"}


def test_a_users_file_under_the_markers_name_is_kept():
    Path(ownership.MARKER).write_text("mine")
    write_output("a.png", b"first")
    assert snapshot(".") == {ownership.MARKER: b"mine", "a.png": b"first"}
