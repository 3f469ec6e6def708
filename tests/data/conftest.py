"""The tests in this folder need no TensorFlow."""

import pytest

from tests.support.commands import Shell


@pytest.fixture
def shell(tmp_path, capsys, monkeypatch):
    """Runs commands in an empty folder that is the working directory."""
    monkeypatch.chdir(tmp_path)
    return Shell(tmp_path, capsys)
