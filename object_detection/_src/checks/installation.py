"""Finds another distribution that installs files under our import name."""

import importlib.metadata

from object_detection._src.base.findings import Findings

_PACKAGE = "object_detection"


def check_installation(findings: Findings) -> None:
    rivals = {
        distribution.name
        for distribution in importlib.metadata.distributions()
        if _PACKAGE in (distribution.read_text("top_level.txt") or "").split()
        and distribution.name.lower().replace("-", "_") != _PACKAGE
    }
    if rivals:
        findings.error(
            f"{' and '.join(sorted(rivals))} also installs a package named {_PACKAGE}, so their "
            f"files are mixed. Run: pip uninstall {' '.join(sorted(rivals))} {_PACKAGE}, "
            "then install this package again."
        )
