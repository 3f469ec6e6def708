"""What every command does around its work: the console and the exit status."""

import errno
import logging
import signal
import sys
from collections.abc import Callable, Sequence

from object_detection._src.base.console import console
from object_detection._src.base.errors import Interrupted, PartlyDone, RunError, UserError
from object_detection._src.base.findings import Findings

logger = logging.getLogger(__name__)

# These can strike wherever a file is touched. Each has its exit status and its advice.
_FILE_SYSTEM_FAULTS: dict[int | None, tuple[int, str]] = {
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
        (1, "Make room for the output, and in the temporary folder (TMPDIR)."),
    ),
    # TensorFlow's failures, which have no number, arrive as this one.
    errno.EIO: (1, "Check the disk or the bucket, and that the temporary folder has room."),
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS), (2, "Change its permissions, or use another.")
    ),
}


def run_command(command: Callable[[], None]) -> int:
    """Returns the exit status. An error that we do not understand keeps its traceback."""
    with console():
        try:
            command()
        except (UserError, RunError) as error:
            logger.error("%s", error)
            return 2 if isinstance(error, UserError) else 1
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
            logger.info("Stopped. The same command goes on from the newest checkpoint.")
            return 128 + stop.signal_number
    return 0


def script(command: Callable[[Sequence[str], Findings], None]) -> Callable[..., int]:
    def main(argv: Sequence[str] | None = None) -> int:
        return run_command(lambda: command(sys.argv[1:] if argv is None else argv, Findings()))

    return main
