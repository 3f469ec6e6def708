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
        findings.error(
            f"{' and '.join(sorted(others))} also installs a package named {_PACKAGE}, so their "
            f"files are mixed. Run: pip uninstall {' '.join(sorted(others))} {_PACKAGE}, "
            "then install this package again."
        )
