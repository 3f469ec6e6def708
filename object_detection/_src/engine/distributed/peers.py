"""Detects whether a distributed job's other processes are alive, by connecting to their ports."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence

from object_detection._src.base.errors import UserError

POLL_SECONDS = 1.0
SILENT_SECONDS = 10.0  # A task that is unreachable for this long counts as lost.
START_SECONDS = 1800.0  # The machines of one job can start many minutes apart.
RESTART = "Restart the job to resume from the last checkpoint."


def is_reachable(address: str) -> bool:
    """Returns whether a TCP connection to `address`, a HOST:PORT, succeeds."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=3).close()
    except (OSError, OverflowError):
        return False
    return True


@contextlib.contextmanager
def listening(address: str | None) -> Iterator[None]:
    """Listens at `address` within the `with` block, so other processes see this one as alive.

    This is for a process of a distributed job that runs no TensorFlow server. If `address` is None,
    no port is opened.
    """
    if address is None:
        yield
        return
    host, _, port = address.rpartition(":")
    if host not in ("localhost", "127.0.0.1"):
        host = ""  # Listens on all interfaces.
    try:
        server = socket.create_server((host, int(port)))
    except (OSError, OverflowError) as error:
        raise UserError(
            f"TF_CONFIG gives this task the address {address}, which cannot be used: {error}. "
            "Choose a free port for this task in TF_CONFIG."
        ) from None

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                server.accept()[0].close()

    threading.Thread(target=accept, daemon=True).start()
    with server:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)  # Wakes the thread.


class Peers:
    """Monitors a distributed job's other processes, by recording when each port last answered."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._started = time.monotonic()
        self._last_answers: dict[str, float | None] = dict.fromkeys(addresses)

    def problem(self) -> str | None:
        """Polls the other processes, and returns an error message if one is lost or never started.

        Returns None otherwise.
        """
        for address, last_answer in self._last_answers.items():
            if is_reachable(address):
                self._last_answers[address] = time.monotonic()
            elif last_answer is None and time.monotonic() - self._started > START_SECONDS:
                return f"The task at {address} has not started. Check its log, and TF_CONFIG."
            elif last_answer is not None and time.monotonic() - last_answer > SILENT_SECONDS:
                return f"The task at {address} has stopped, so this task stops too. {RESTART}"
        return None

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Polls the peers in a background thread, and exits the process if a peer is lost.

        Exiting is the only way to interrupt a training step that is waiting for the lost peer.
        """
        done = threading.Event()

        def watch() -> None:
            while not done.wait(POLL_SECONDS):
                problem = self.problem()
                if problem and not done.is_set():
                    os.write(2, f"Error: {problem}\n".encode())
                    os._exit(1)

        if self._last_answers:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()
