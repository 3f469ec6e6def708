"""Build steps that pyproject.toml cannot express: choosing dependencies and keeping build files."""

import importlib.metadata
import os
import sysconfig
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.config.pyprojecttoml import load_file  # Python 3.10 has no tomllib.

RUNTIME = "OBJECT_DETECTION_RUNTIME"
TENSORFLOWS = ("tensorflow", "tensorflow-cpu", "tensorflow-intel", "tensorflow-rocm", "tf-nightly")


def dependencies() -> list[str]:
    """Returns the requirements to install: the trainer's, or only those of an inference runtime.

    An environment variable makes the choice, because a pip extra can add requirements but cannot
    remove any.
    """
    listed = load_file("pyproject.toml")["tool"]["object_detection"]
    if not (wanted := os.environ.get(RUNTIME, "").lower().replace(",", " ").split()):
        build = tensorflow_build()
        trainer = [each.replace("tensorflow>=", f"{build}>=") for each in listed["trainer"]]
        return listed["dependencies"] + trainer
    if not set(wanted) <= listed["runtimes"].keys():
        raise SystemExit(
            f"The environment variable {RUNTIME} is {os.environ[RUNTIME]!r}. Set it to onnx, "
            "tflite or onnx,tflite."
        )
    return listed["dependencies"] + [listed["runtimes"][name] for name in wanted]


def tensorflow_build() -> str:
    """Returns the name of the TensorFlow distribution to require, such as tensorflow-cpu.

    An installed distribution is preferred, because pip would otherwise install another over it.
    """
    # While it builds, pip hides the environment's packages from imports, but not from the disk.
    installed = importlib.metadata.distributions(path=[sysconfig.get_path("purelib")])
    names = {(each.metadata["Name"] or "").lower().replace("_", "-") for each in installed}
    return next((name for name in TENSORFLOWS if name in names), "tensorflow")


class KeepBuildFiles(build_py):
    """Installs the build files with the package, for `object-detection package` to archive."""

    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "object_detection", "_build_files")
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("LICENSE", "README.md", "pyproject.toml", "setup.py"):
            self.copy_file(name, str(folder / name))


setup(install_requires=dependencies(), cmdclass={"build_py": KeepBuildFiles})
