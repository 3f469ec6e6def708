"""What every command does around its work: the console, TensorFlow's set-up, the exit status."""

import contextlib
import importlib
import logging
import os
import platform
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator

from object_detection.core.errors import Interrupted, RunError, UserError
from object_detection.reporting.console import console

logger = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def run_command(command: Callable[[], None]) -> int:
    """Returns the exit status. An error that we do not understand keeps its traceback."""
    with console():
        try:
            command()
        except (UserError, RunError) as error:
            logger.error("%s", error)
            return 2 if isinstance(error, UserError) else 1
        except KeyboardInterrupt as stop:
            logger.info(
                "Stopped. The same command goes on from the newest checkpoint, if there is one."
            )
            return 128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT)
    return 0


def start_tensorflow() -> None:
    """Imports TensorFlow, set up for speed and silence. The user's own settings win."""
    if "tensorflow" in sys.modules:
        return
    logger.info("Loading TensorFlow")
    wants_log = "TF_CPP_MIN_LOG_LEVEL" in os.environ
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with contextlib.nullcontext() if wants_log else _stderr_held_back():
        tf = importlib.import_module("tensorflow")
        tf.zeros([])  # Devices are probed, noisily, on first use.
    if not wants_log:
        tf.get_logger().setLevel(logging.ERROR)


@contextlib.contextmanager
def _stderr_held_back() -> Iterator[None]:
    """Hides what native code writes before it reads its log level, unless something fails."""
    with tempfile.TemporaryFile() as held:
        original = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)
