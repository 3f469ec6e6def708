"""Parses absl-style flags.

An unknown flag causes a warning and not an error, because notebooks and cloud jobs add flags.
"""

import sys
from collections.abc import Sequence

from absl import flags

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings

_LOGGING_FLAGS = ("logtostderr", "alsologtostderr")
_MAX_UINT32 = 2**32 - 1


class Flags:
    """One script's absl flags.

    They are kept out of absl's global `FLAGS`, so that several scripts can run in one process.
    """

    def __init__(self, description: str) -> None:
        self._description = description
        self._values = flags.FlagValues()
        self._values.set_gnu_getopt(True)
        self._ineffective: dict[str, str] = {}
        self.switch("help", "Show this help and exit.")
        for name in _LOGGING_FLAGS:
            self.switch(name, "Has no effect: the log always goes to the console.")

    def text(self, name: str, help_text: str) -> None:
        """Defines a string flag, whose default is None."""
        flags.DEFINE_string(name, None, help_text, self._values, module_name=__name__)

    def switch(self, name: str, help_text: str, *, default: bool = False) -> None:
        """Defines a boolean flag."""
        flags.DEFINE_boolean(name, default, help_text, self._values, module_name=__name__)

    def number(
        self, name: str, help_text: str, default: int | None = None, *, least: int = 1
    ) -> None:
        """Defines an integer flag, whose value must be from `least` to 2**32 - 1."""
        flags.DEFINE_integer(
            name, default, help_text, least, _MAX_UINT32, self._values, module_name=__name__
        )

    def ineffective(self, name: str, reason: str) -> None:
        """Marks a defined flag as having no effect, so that setting it warns with `reason`."""
        self._ineffective[name] = reason

    def parse(
        self, argv: Sequence[str], required: Sequence[str], findings: Findings
    ) -> flags.FlagValues:
        """Parses a command line, and returns the flag values. `--help` prints help and exits.

        Args:
            argv: The arguments, without the program's name.
            required: The names of the flags that must be given.
            findings: Collects warnings about unknown flags and stray arguments, which are logged
                before this method returns.

        Raises:
            UserError: If a value is invalid, or a required flag is missing.
        """
        try:
            rest = self._values(["", *argv], known_only=True)[1:]
        except flags.Error as error:
            raise UserError(f"{error}. See --help.") from None
        if self._values.help or "-h" in rest:
            listing = self._values.module_help(__name__).partition(":")[2]
            sys.stdout.write(f"{self._description}\n{listing}\n")
            raise SystemExit(0)
        for index, word in enumerate(rest):
            previous = rest[index - 1] if index else ""
            is_unknown_flags_value = previous.startswith("-") and "=" not in previous
            if word.startswith("-"):
                name = word.lstrip("-").partition("=")[0]
                advice = did_you_mean(name, self._values)
                findings.warn(f"--{name} is not a flag of this script, and is ignored.{advice}")
            elif not is_unknown_flags_value:
                findings.warn(
                    f"The argument {word!r} is ignored, because it does not follow a flag. Write "
                    "--flag=value, and quote paths that contain spaces."
                )
        for name, reason in self._ineffective.items():
            if self._values[name].value not in ("", self._values[name].default):
                findings.warn(f"--{name} has no effect: {reason}.")
        for name in required:
            if not self._values[name].value:
                findings.error(f"--{name} is required. See --help.")
        findings.report()
        return self._values
