import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tools.released import commands, commit

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    """Returns the folder of a FORMAT/NAME, for reading only. `full_NAME` is written afresh."""
    root = tmp_path_factory.mktemp("released")

    def original(name):
        folder, unfinished = root / name, root / f"{name}.unfinished"
        if folder.exists():
            return folder
        shutil.rmtree(unfinished, ignore_errors=True)
        format_version, family = name.split("/")
        if family.startswith("full_"):
            released = commit.COMMITS[int(format_version)]
            if not commit.is_in_clone(released):
                pytest.skip(f"The released commit, {released}, is not in this clone")
            source = commit.unpack(released, root / released)
            arguments = [family.removeprefix("full_"), "--full"]
            if int(format_version) >= 2:
                arguments.append("--has_tasks")
            commit.run_module("tools.released.stored", *arguments, source=source, cwd=unfinished)
        else:
            with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
                archive.extractall(unfinished, filter="data")
        return unfinished.rename(folder)

    yield original
    shutil.rmtree(root)  # Unpacked, they take hundreds of megabytes.


@pytest.fixture
def look_at(originals, monkeypatch):
    """Works in a fixture's own folder, and returns what its release noted there."""

    def look_at(name):
        monkeypatch.chdir(originals(name))
        return json.loads(Path("expected.json").read_text())

    return look_at


@pytest.fixture
def work_on(originals, tmp_path, monkeypatch):
    """Works in a copy of a fixture's folder, less its exports. A second call adds to the copy."""
    folder = tmp_path / "copy"

    def work_on(name):
        ignored = shutil.ignore_patterns("exports")
        shutil.copytree(originals(name), folder, ignore=ignored, dirs_exist_ok=True)
        monkeypatch.chdir(folder)

    yield work_on
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def run(capsys):
    """Does `python -m MODULE ARGUMENTS` in this process, and returns all that it printed."""

    def run(module, *arguments, status=0):
        found = commands.run(module, *arguments)
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run
