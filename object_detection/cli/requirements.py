"""What the package needs. `setup.py` runs this file alone, so it imports nothing of ours."""

import importlib.metadata
import sysconfig

_OTHERS = [
    "absl-py",
    "defusedxml",
    "filelock",
    "google-crc32c",
    # Only where there is a wheel, so that pip never needs a Rust compiler.
    "hotcoco>=1.3; platform_machine in 'x86_64 AMD64 aarch64' or sys_platform == 'darwin'",
    "matplotlib",
    "numpy",
    "pillow>=10.1",
    "protobuf>=3.20.3",
    "psutil",
    "pycocotools>=2.0.7",
    "pyyaml",
    "safetensors",
]
_BUILDS = ("tensorflow", "tensorflow-cpu", "tensorflow-intel", "tensorflow-rocm", "tf-nightly")


def requirements() -> list[str]:
    """Asks for the build of TensorFlow that is installed, or pip would put another over it."""
    # While it builds, pip hides the environment's packages from imports, but not from the disk.
    installed = importlib.metadata.distributions(path=[sysconfig.get_path("purelib")])
    names = {(each.metadata["Name"] or "").lower().replace("_", "-") for each in installed}
    build = next((name for name in _BUILDS if name in names), _BUILDS[0])
    return [*_OTHERS, f"{build}>=2.16"]
