"""Detects another installed distribution that also provides the `object_detection` package."""

import importlib.metadata

from object_detection._src.base.findings import Findings

_PACKAGE = "object_detection"


def check_installation(findings: Findings) -> None:
    """Records an error if another distribution also installs the `object_detection` package."""
    others = {
        distribution.name
        for distribution in importlib.metadata.distributions()
        if _PACKAGE in (distribution.read_text("top_level.txt") or "").split()
        and distribution.name.lower().replace("-", "_") != _PACKAGE
    }
    if others:
        names = sorted(others)
        findings.error(
            "This installation is mixed up with another package that also installs files into the "
            f"{_PACKAGE} folder: {', '.join(names)}. Run `pip uninstall {' '.join(names)} "
            f"{_PACKAGE}`, then install this package again."
        )
