import errno
import os
import re
import shutil
from pathlib import Path

import pytest

from object_detection._src.base import files
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.outputs import ownership, staging
from tests.support.disk import link, snapshot


def write(folder, text, names=("a.txt", "sub/b.txt"), **options):
    with staging.staged(str(folder), **options) as draft:
        for name in names:
            Path(draft, name).parent.mkdir(exist_ok=True)
            Path(draft, name).write_text(text)


def test_earlier_output_is_replaced_and_stays_ours(tmp_path):
    out = tmp_path / "out [1]"
    write(out, "first")
    (out / "mine.txt").write_text("mine")
    write(out, "second", ["a.txt"])
    texts = [(out / name).read_text() for name in ("a.txt", "sub/b.txt", "mine.txt")]
    assert texts == ["second", "first", "mine"]
    assert ownership.written_by_us(str(out)) == {str(out / "a.txt"), str(out / "sub/b.txt")}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("sub/b.txt", lambda path: path.write_text("mine")),
        ("sub", lambda path: path.write_text("a file where a folder goes")),
        ("a.txt", Path.mkdir),
        ("a.txt", lambda path: link(path, "nowhere")),
        (ownership.MARKER, lambda path: path.write_text("mine")),
    ],
)
def test_whatever_is_in_the_way_is_named_and_kept(name, make, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    make(tmp_path / name)
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=re.escape(str(tmp_path / name))):
        write(tmp_path, "ours")
    assert snapshot(tmp_path) == before


def test_output_that_the_user_edited_is_theirs(tmp_path):
    write(tmp_path, "first")
    (tmp_path / "a.txt").write_text("FIRST")
    with pytest.raises(UserError, match=r"a\.txt would be replaced"):
        write(tmp_path, "second")
    assert (tmp_path / "a.txt").read_text() == "FIRST"


def test_overwrite_replaces_files_but_no_input_and_no_link(tmp_path):
    (tmp_path / "a.txt").write_text("mine")
    link(tmp_path / "link", "a.txt")
    with pytest.raises(UserError, match=r"a\.txt"):
        write(tmp_path, "ours", overwrite=True, inputs=[str(tmp_path / "link")])
    with pytest.raises(UserError, match="link"):
        write(tmp_path, "ours", ["link"], overwrite=True)
    assert (tmp_path / "a.txt").read_text() == "mine"
    write(tmp_path, "ours", overwrite=True)
    assert (tmp_path / "a.txt").read_text() == "ours"


def test_only_a_killed_commands_draft_is_removed(tmp_path):
    users = tmp_path / ".partial-my_notes"
    users.mkdir()
    (users / "notes.txt").write_text("mine")
    os.utime(users, (0, 0))
    with staging.staged(str(tmp_path)) as live:
        Path(live, "c.txt").write_text("ours")
        killed = shutil.copytree(Path(live).parent, tmp_path / ".partial-12345678")  # Unlocked.
        write(tmp_path, "ours")
        assert not killed.exists()
    assert (tmp_path / "c.txt").exists()
    assert list(tmp_path.glob(".partial*")) == [users]


def fail_at(name, monkeypatch):
    commit = files.commit

    def failing(source, target):
        if source.endswith(str(Path("new", name))):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        commit(source, target)

    monkeypatch.setattr(files, "commit", failing)


def test_a_failure_among_the_moves_puts_earlier_output_back(tmp_path, monkeypatch):
    write(tmp_path, "first")
    before = snapshot(tmp_path)
    fail_at("sub/b.txt", monkeypatch)
    with pytest.raises(RunError, match="No space left"):
        write(tmp_path, "second", ["a.txt", "new.txt", "sub/b.txt"])
    assert snapshot(tmp_path) == before


def test_output_that_a_kill_left_half_replaced_is_still_ours(tmp_path):
    write(tmp_path, "first")
    write(tmp_path, "second")
    (tmp_path / "sub/b.txt").write_text("first")
    write(tmp_path, "third")
    assert (tmp_path / "sub/b.txt").read_text() == "third"
