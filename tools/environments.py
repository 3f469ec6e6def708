"""Creates the separate Python virtual environments that tests and benchmarks need.

They hold upstream (on TF1 and on TF2), PyTorch, and the runtimes that exported models are tested
in.
"""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from object_detection import UserError

ROOT = Path(__file__).parents[1] / "build" / "environments"


@dataclass(frozen=True)
class Recipe:
    python: str
    packages: str
    without_dependencies: str = ""  # Their own requirements no longer resolve, or are not wanted.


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
    "pytorch": Recipe("3.11", "torch torchvision timm transformers scipy"),
    # Without OpenVINO's telemetry, and without the OpenCV with windows that MediaPipe asks for.
    "runtimes": Recipe(
        "3.11",
        "opencv-python-headless==4.14.* pillow absl-py flatbuffers matplotlib certifi",
        "mediapipe==1.5.* openvino",
    ),
    # For the serving example. A test adds this package to it, without TensorFlow.
    "applications": Recipe("3.11", "litserve python-multipart"),
    # It needs the system's libusb-1.0.
    "task-library": Recipe("3.11", "tflite-support==0.4.4 numpy<2 pillow"),
}


def python_of(name: str, root: Path = ROOT) -> Path:
    """Returns the Python executable of an environment under `root`, installing it if necessary."""
    recipe = RECIPES[name]
    folder = root / name
    python = folder / "bin" / "python"
    finished = folder / ".installed"
    if not finished.exists() or finished.read_text() != repr(recipe):
        print(f"Installing the environment {folder}", flush=True)
        subprocess.run([_interpreter(recipe.python), "-m", "venv", str(folder)], check=True)
        steps = ["--upgrade pip wheel", recipe.packages]
        if recipe.without_dependencies:
            steps.append(f"--no-deps {recipe.without_dependencies}")
        for arguments in steps:
            install = [str(python), "-m", "pip", "install", "-q"]
            subprocess.run([*install, *arguments.split()], check=True)
        finished.write_text(repr(recipe))
    return python


def _interpreter(version: str) -> str:
    from_pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    found = str(from_pyenv[-1]) if from_pyenv else shutil.which(f"python{version}")
    if found is None:
        raise UserError(
            f"This environment needs Python {version}. Put python{version} on the PATH."
        )
    return found
