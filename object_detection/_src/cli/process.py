"""Runs a command with console logging, and converts its errors to an exit status."""

import errno
import logging
import signal
import sys
from collections.abc import Callable, Sequence

from object_detection._src.base.console import console
from object_detection._src.base.errors import Interrupted, PartlyDone, RunError, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import naming_flags

logger = logging.getLogger(__name__)

# The exit status and the advice by errno, for the errors that any file operation can raise.
_FILE_SYSTEM_FAULTS: dict[int | None, tuple[int, str]] = {
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
        (1, "Free some disk space for the output and for the temporary folder (TMPDIR)."),
    ),
    # TensorFlow's failures, which have no errno, are converted to EIO.
    errno.EIO: (
        1,
        "Check that the disk or the bucket works, and that the temporary folder has free space.",
    ),
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS),
        (2, "Change the permissions, or use another path."),
    ),
}


def run_command(command: Callable[[], None]) -> int:
    """Runs a command with console logging, and returns its exit status.

    The status is 0 on success, 1 for a failed run, 2 for a user's mistake, and 128 plus the
    signal's number after an interrupt. An unexpected exception propagates with its traceback.
    """
    with console(), naming_flags():
        try:
            command()
        except UserError as error:
            logger.error("%s", error)
            return 2
        except RunError as error:
            logger.error("%s", error)
            return 1
        except OSError as error:
            if error.errno not in _FILE_SYSTEM_FAULTS:
                raise
            status, advice = _FILE_SYSTEM_FAULTS[error.errno]
            place = f"{error.filename}: " if error.filename else ""
            logger.error("%s%s. %s", place, error.strerror, advice)
            return status
        except PartlyDone as stop:
            logger.info("%s", stop)
            return 128 + signal.SIGINT
        except KeyboardInterrupt as stop:
            if not isinstance(stop, Interrupted):
                logger.info("Stopped.")
                return 128 + signal.SIGINT
            logger.info("Stopped. Run the same command again to resume from the latest checkpoint.")
            return 128 + stop.signal_number
    return 0


def script(command: Callable[[Sequence[str], Findings], None]) -> Callable[..., int]:
    """Decorator that turns `command(argv, findings)` into a script's `main(argv=None)`.

    `main` returns the exit status. It calls `command` with the command-line arguments and a new
    `Findings`, which collects notes, warnings and errors for the user.
    """

    def main(argv: Sequence[str] | None = None) -> int:
        arguments = sys.argv[1:] if argv is None else argv
        return run_command(lambda: command(arguments, Findings()))

    return main
