"""The two steps of a build that pyproject.toml, which defines the package, cannot state."""

import importlib.metadata
import sysconfig
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.config.pyprojecttoml import load_file  # Python 3.10 has no tomllib.

TENSORFLOWS = ("tensorflow", "tensorflow-cpu", "tensorflow-intel", "tensorflow-rocm", "tf-nightly")


def dependencies() -> list[str]:
    """Asks for the build of TensorFlow that is installed, or pip would put another over it."""
    # While it builds, pip hides the environment's packages from imports, but not from the disk.
    installed = importlib.metadata.distributions(path=[sysconfig.get_path("purelib")])
    names = {(each.metadata["Name"] or "").lower().replace("_", "-") for each in installed}
    build = next((name for name in TENSORFLOWS if name in names), "tensorflow")
    listed = load_file("pyproject.toml")["tool"]["object_detection"]["dependencies"]
    return [each.replace("tensorflow>=", f"{build}>=") for each in listed]


class KeepBuildFiles(build_py):
    """Installs the build's own files too: `object-detection package` makes a tarball of them."""

    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "object_detection", "_build_files")
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("LICENSE", "README.md", "pyproject.toml", "setup.py"):
            self.copy_file(name, str(folder / name))


setup(install_requires=dependencies(), cmdclass={"build_py": KeepBuildFiles})
