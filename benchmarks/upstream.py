"""Installs upstream from PyPI, into an environment for each generation."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from object_detection import UserError


@dataclass(frozen=True)
class Recipe:
    python: str
    packages: str
    without_dependencies: str  # Their own requirements no longer resolve.


RECIPES = {
    "tf1": Recipe(
        "3.7",
        "tensorflow==1.15.5 protobuf<3.21 numpy<1.19 tf-slim pycocotools pillow matplotlib scipy "
        "lxml contextlib2 lvis",
        "tf1-tensorflow-object-detection-api",
    ),
    "tf2": Recipe(
        "3.10",
        "tensorflow-cpu==2.13.1 protobuf==3.20.3 numpy==1.24.3 pillow==9.5.0 matplotlib<3.9 "
        "opencv-python-headless<4.9 tensorflow-io==0.33.0 tensorflow-hub==0.14.0 "
        "tensorflow-addons tensorflow-model-optimization tf-slim pycocotools scipy lxml "
        "contextlib2 lvis pyyaml gin-config pandas",
        "tf-models-official==2.13.2 tf-object-detection-api==0.1",
    ),
}


def upstream_python(generation: str, root: Path) -> Path:
    """Returns the interpreter of an environment under `root`, which is made if need be."""
    recipe, folder = RECIPES[generation], root / generation
    python, finished = folder / "bin" / "python", folder / ".installed"
    if not finished.exists():
        print(f"Installing upstream's {generation.upper()} version into {folder}", flush=True)
        subprocess.run([_interpreter(recipe.python), "-m", "venv", str(folder)], check=True)
        for arguments in (
            "--upgrade pip wheel",
            recipe.packages,
            f"--no-deps {recipe.without_dependencies}",
        ):
            subprocess.run([python, "-m", "pip", "install", "-q", *arguments.split()], check=True)
        finished.touch()
    return python


def _interpreter(version: str) -> str:
    from_pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    found = str(from_pyenv[-1]) if from_pyenv else shutil.which(f"python{version}")
    if found is None:
        raise UserError(f"Upstream needs Python {version}. Put python{version} on the PATH.")
    return found
