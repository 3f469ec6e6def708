import os
from pathlib import Path

import pytest
from hypothesis import settings

from object_detection.core.runtime import start_tensorflow

start_tensorflow()  # As the commands do, and before any test module imports it.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session")
def shared():
    """The folder with other people's files and upstream's numbers."""
    if not (folder := os.environ.get("OBJECT_DETECTION_SHARED")):
        pytest.skip("OBJECT_DETECTION_SHARED is not set")
    return Path(folder)


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    """A tiny config with its data, in a folder that is the working directory."""
    from tests.support.project import Project

    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capsys)


@pytest.fixture
def write_case_checkpoint(shared, monkeypatch):
    """Writes a reference case's weights with upstream's keys, and returns the prefix."""
    monkeypatch.syspath_prepend(shared / "reference")
    from write_checkpoint import write_checkpoint

    return write_checkpoint
