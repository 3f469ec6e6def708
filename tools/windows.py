"""Runs tests with the Windows builds of Python and TensorFlow, under Wine on x86-64 Linux.

    python -m tools.windows [PYTEST_ARGUMENT ...]

The first run installs everything under build/windows, except for Debian's packages. It needs
micromamba, and Python 3.11 or later.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import tomllib

REPOSITORY = Path(__file__).parents[1]
ROOT = (REPOSITORY / "build" / "windows").resolve()
PYTHON = ROOT / "python"
PREFIX = ROOT / "prefix"  # Wine's drive C: and registry.

TESTS = (
    "tests/base",
    "tests/config",
    "tests/data",
    "tests/engine/test_durability.py",
    # The journey kills a trainer too, and each start takes long under Wine.
    "--deselect=tests/engine/test_durability.py::test_kills_lose_nothing",
    "tests/engine/test_run_folder.py",
    "tests/slow/test_journey.py",
)

_PYTHON_VERSION = "3.11"
_EXTRAS = ("tflite", "onnx", "heic")
# pip evaluates markers for Linux, and so misses colorama, which pytest and tqdm need on Windows.
_TEST_PACKAGES = ("colorama", "hypothesis", "opencv-python-headless", "pytest", "pytest-xdist")
_COMPILER = "x86_64-w64-mingw32-gcc"
_DEBIAN_PACKAGES = {
    "wine": ("wine", "wine64"),
    _COMPILER: ("gcc-mingw-w64-x86-64-win32",),
    "ip": ("iproute2",),
}
# NumPy needs Microsoft's C runtime, and not Wine's. Without .NET and a browser, Wine downloads
# nothing, and without the menu builder, it writes nothing to the desktop.
_DLL_OVERRIDES = (
    "ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b;mscoree,mshtml,winemenubuilder.exe="
)
# Wheels that are built with Rust import this function from a library that Wine 8 lacks.
_BCRYPTPRIMITIVES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
    return SystemFunction036(buffer, (ULONG)size);
}
"""


def main(arguments: Sequence[str]) -> int:
    """Sets up what is missing, runs pytest, and returns pytest's exit status."""
    install_debian_packages()
    install_python()
    create_prefix()
    pytest = ["-m", "pytest", "-m", "slow or not slow", "-p", "no:cacheprovider"]
    return wine(str(PYTHON / "python.exe"), *pytest, *(arguments or TESTS))


def install_debian_packages() -> None:
    """Installs any missing system programs with `apt-get`.

    If the user is not root or there is no `apt-get`, exits and prints the install command instead.
    """
    missing = []
    for program, packages in _DEBIAN_PACKAGES.items():
        if not shutil.which(program):
            missing += list(packages)
    if not missing:
        return
    install = ["apt-get", "install", "-qq", "--no-install-recommends", *missing]
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise SystemExit(f"Programs are missing. On Debian, run: sudo {shlex.join(install)}")
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    subprocess.run(install, check=True)


def install_python() -> None:
    """Installs Python for Windows and the package's dependencies, unless they are up to date."""
    requirements = _requirements()

    def install() -> None:
        if not shutil.which("micromamba"):
            raise SystemExit(
                "Running the Windows tests needs micromamba. Install it, and put it on the PATH."
            )
        create = ["micromamba", "create", "--yes", "--quiet", f"--root-prefix={ROOT / 'mamba'}"]
        create += ["--override-channels", "--channel=conda-forge", "--platform=win-64"]
        subprocess.run([*create, f"--prefix={PYTHON}", f"python={_PYTHON_VERSION}"], check=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--upgrade"]
        pip += ["--no-warn-conflicts"]  # They would be with the packages of this Python.
        pip += ["--platform=win_amd64", f"--python-version={_PYTHON_VERSION}"]
        pip += ["--only-binary=:all:", f"--target={PYTHON / 'Lib' / 'site-packages'}"]
        subprocess.run([*pip, *requirements], check=True)

    _make_once(PYTHON, repr([_PYTHON_VERSION, requirements]), install)


def create_prefix() -> None:
    """Creates a Wine prefix that emulates Windows 10, unless an up-to-date prefix exists."""

    def create() -> None:
        if wine("winecfg", "-v", "win10") != 0:
            raise SystemExit(f"Wine could not set up {PREFIX}.")
        library = PREFIX / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
        if not library.exists():
            build = [_COMPILER, "-shared", "-o", str(library), "-x", "c", "-", "-ladvapi32"]
            subprocess.run(build, input=_BCRYPTPRIMITIVES, text=True, check=True)

    _make_once(PREFIX, _BCRYPTPRIMITIVES, create)


def wine(*command: str) -> int:
    """Runs a Windows program in the repository, with no network but loopback.

    Returns:
        The program's exit status.
    """
    script = 'ip link set lo up && wine "$@"; status=$?; wineserver --kill; exit $status'
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh", *command]
    # Python fails to start under Wine if a standard stream is a file, so all three are pipes.
    with subprocess.Popen(
        isolated,
        cwd=REPOSITORY,
        env=_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout is not None
        while output := os.read(process.stdout.fileno(), 2**16):
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
    return process.returncode


def _environment() -> dict[str, str]:
    """Returns the environment variables for running Wine.

    They are built from scratch, so that settings for the Linux Python do not reach the Windows one.
    """
    environment = {
        "PATH": os.environ["PATH"],  # To find Wine. Windows programs get `WINEPATH` instead.
        "HOME": str(ROOT),
        "LANG": "C.UTF-8",  # For file names. Windows programs still get code page 1252.
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": _DLL_OVERRIDES,
        "WINEPATH": ";".join(map(_windows_path, [PYTHON, PYTHON / "Library" / "bin"])),
        "PYTHONPATH": _windows_path(REPOSITORY),
        "PYTHONPYCACHEPREFIX": r"C:\pycache",
    }
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    if shared:
        environment["OBJECT_DETECTION_SHARED"] = _windows_path(Path(shared))
    return environment


def _windows_path(path: Path) -> str:
    """Returns the path under which Wine shows a Linux path."""
    return "Z:" + str(path.resolve()).replace("/", "\\")


def _requirements() -> list[str]:
    """Returns the pip requirements of the package, of its tested extras and of the tests."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    listed = project["tool"]["object_detection"]
    requirements = [*listed["dependencies"], *listed["trainer"], *_TEST_PACKAGES]
    for extra in _EXTRAS:
        requirements += project["project"]["optional-dependencies"][extra]
    return requirements


def _make_once(folder: Path, recipe: str, make: Callable[[], None]) -> None:
    """Deletes `folder` and calls `make` to rebuild it, unless the folder is up to date.

    `recipe` is a text that describes the wanted contents. The folder is up to date if its last
    build finished and had the same `recipe`.
    """
    finished = folder / ".installed"
    if finished.exists() and finished.read_text() == recipe:
        return
    print(f"Setting up {folder}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    make()
    finished.write_text(recipe)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
