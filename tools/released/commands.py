"""Runs the package's commands in this process, through their public module names only."""

import runpy
import sys
import warnings
from unittest import mock


def run(module: str, *arguments: str) -> int:
    """Runs `python -m module arguments` in this process, and returns the exit status."""
    with mock.patch.object(sys, "argv", [module, *arguments]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* found in sys.modules", RuntimeWarning)
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0
