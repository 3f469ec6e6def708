"""Extracts an earlier release of this package from git, and runs Python modules with it."""

import os
import subprocess
import sys
from pathlib import Path

COMMITS = {1: "21383fe", 2: "ec357f5"}  # By the `format_version` of what each writes.
ROOT = Path(__file__).parents[2]


def is_in_clone(commit: str) -> bool:
    """Returns whether git has `commit`. A shallow clone or a source archive does not."""
    command = ["git", "cat-file", "-e", f"{commit}^{{commit}}"]
    try:
        return subprocess.run(command, cwd=ROOT, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def unpack(commit: str, folder: Path) -> Path:
    """Extracts the source code of a released commit into `folder`, and returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    command = ["git", "archive", commit, "object_detection", "slim"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


def run_module(module: str, *arguments: str, source: Path, cwd: Path) -> None:
    """Runs `python -m module` in `cwd`, with `object_detection` imported from `source`."""
    cwd.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT)])}
    where = [sys.executable, "-c", "import object_detection; print(object_detection.__file__)"]
    found = subprocess.check_output(where, cwd=cwd, env=environment, text=True)
    if not Path(found.strip()).is_relative_to(source):
        raise RuntimeError(f"object_detection was imported from {found.strip()}, not {source}.")
    subprocess.run([sys.executable, "-m", module, *arguments], cwd=cwd, env=environment, check=True)
