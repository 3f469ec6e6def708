"""Supports notebooks: detects them, updates outputs in place, and hides TensorFlow's start-up log.

IPython is not a dependency. It is used only if the program has already imported it.
"""

import contextlib
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

# The lines that TensorFlow's native code writes whatever its log level, in a healthy process.
_NATIVE_NOISE = re.compile(
    r"""^(
        WARNING:\ All\ log\ messages\ before\ absl::InitializeLog
        | I\d{4}\ [\d:.]+\ +\d+\ \S+:\d+\]  # Level INFO, in absl's format.
        | [\d-]{10}\ [\d:.]+:\ I\ \S+:\d+\]  # Level INFO, in the older format.
        | .*\]\ Unable\ to\ register\ cu(BLAS|DNN|FFT)\ factory  # Linked twice, and harmless.
        | .*\]\ computation\ placer\ already\ registered
        | .*cuInit:\ UNKNOWN\ ERROR\ \(303\)  # The machine has no NVIDIA driver.
          (\n===\ Source\ Location\ Trace.*\n.*\n)?
        | INFO:\ Created\ TensorFlow\ Lite
        | fully_quantize:
    ).*\n?""",
    re.MULTILINE | re.VERBOSE,
)


def is_notebook() -> bool:
    """Returns whether the program runs in an IPython kernel, as in Jupyter, Colab and VS Code."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class LiveOutput:
    """A notebook cell output that is updated in place: each `show` replaces its content."""

    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, contents: Mapping[str, str]) -> None:
        """Displays `contents`, which holds the same output in several forms, by MIME type."""
        if self._handle is None:
            display = sys.modules["IPython.display"].display
            self._handle = display(dict(contents), raw=True, display_id=True)
        else:
            self._handle.update(dict(contents), raw=True)


@contextlib.contextmanager
def without_native_noise() -> Iterator[None]:
    """Hides TensorFlow's known start-up messages from a notebook cell, during the `with` block.

    The Jupyter kernel forwards the output of native code to the cell through `sys.stderr.write`, so
    that method is replaced with a filter. Other lines appear at once, and the kernel's own log
    still gets every line. Redirecting the file descriptor instead would lose the message of a
    crash.
    """
    stream: Any = sys.stderr
    write = stream.write
    was_replaced = "write" in vars(stream)  # IPython replaces it too, while a cell runs.

    def write_without_noise(text: str) -> int:
        kept = _NATIVE_NOISE.sub("", text)
        if kept:
            write(kept)
        return len(text)

    stream.write = write_without_noise
    try:
        yield
    finally:
        if was_replaced:
            stream.write = write
        else:
            del stream.write
