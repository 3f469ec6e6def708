"""Parses flags as upstream's scripts did, and tolerates those that notebooks and platforms add."""

import sys
from collections.abc import Sequence

from absl import flags

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings

_LOGGING_FLAGS = ("logtostderr", "alsologtostderr")
_MAX_UINT32 = 2**32 - 1


class Flags:
    """One script's flags. Each script has its own, so that several can share a process."""

    def __init__(self, description: str) -> None:
        self._description = description
        self._values = flags.FlagValues()
        self._values.set_gnu_getopt(True)
        self._ineffective: dict[str, str] = {}
        self.switch("help", "Show this text.")
        for name in _LOGGING_FLAGS:
            self.switch(name, "Accepted for old scripts. The log is always on the console.")

    def text(self, name: str, help_text: str) -> None:
        flags.DEFINE_string(name, None, help_text, self._values, module_name=__name__)

    def switch(self, name: str, help_text: str, *, default: bool = False) -> None:
        flags.DEFINE_boolean(name, default, help_text, self._values, module_name=__name__)

    def number(
        self, name: str, help_text: str, default: int | None = None, *, least: int = 1
    ) -> None:
        flags.DEFINE_integer(
            name, default, help_text, least, _MAX_UINT32, self._values, module_name=__name__
        )

    def ineffective(self, name: str, reason: str) -> None:
        """Makes a flag that is defined say, when it is changed, that it does nothing."""
        self._ineffective[name] = reason

    def parse(
        self, argv: Sequence[str], required: Sequence[str], findings: Findings
    ) -> flags.FlagValues:
        try:
            rest = self._values(["", *argv], known_only=True)[1:]
        except flags.Error as error:
            raise UserError(f"{error}. See --help.") from None
        if self._values.help or "-h" in rest:
            listing = self._values.module_help(__name__).partition(":")[2]
            sys.stdout.write(f"{self._description}\n{listing}\n")
            raise SystemExit(0)
        for index, word in enumerate(rest):
            if word.startswith("-"):
                name = word.lstrip("-").partition("=")[0]
                advice = did_you_mean(name, self._values)
                findings.warn(f"--{name} is not a flag here, and is ignored.{advice}")
            elif not (index and rest[index - 1].startswith("-") and "=" not in rest[index - 1]):
                findings.warn(
                    f"{word!r} belongs to no flag, and is ignored. "
                    "Write --flag=value, and quote paths with spaces."
                )
        for name, reason in self._ineffective.items():
            if self._values[name].value not in ("", self._values[name].default):
                findings.warn(f"--{name} has no effect: {reason}.")
        for name in required:
            if not self._values[name].value:
                findings.error(f"--{name} is required. See --help.")
        findings.report()
        return self._values
