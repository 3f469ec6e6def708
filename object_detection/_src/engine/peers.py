"""Tells whether a job's other tasks are alive, by whether their ports answer."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence

from object_detection._src.base.errors import UserError

POLL_SECONDS = 1.0
SILENT_SECONDS = 10.0
START_SECONDS = 1800.0  # Machines of one job can be many minutes apart.
RESTART = "Restart the job: it goes on from the last checkpoint."


def answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=3).close()
    except (OSError, OverflowError):
        return False
    return True


@contextlib.contextmanager
def answering(address: str | None) -> Iterator[None]:
    """Holds this task's port open, where no TensorFlow server does."""
    if address is None:
        yield
        return
    host, _, port = address.rpartition(":")
    is_local = host in ("localhost", "127.0.0.1")
    try:
        server = socket.create_server((host if is_local else "", int(port)))
    except (OSError, OverflowError) as error:
        raise UserError(
            f"TF_CONFIG gives this task {address}, which cannot be used: {error}"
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
    """The other tasks' addresses, and when each last answered."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._started = time.monotonic()
        self._heard: dict[str, float | None] = dict.fromkeys(addresses)

    def problem(self) -> str | None:
        for address, heard in self._heard.items():
            if answers(address):
                self._heard[address] = time.monotonic()
            elif heard is None and time.monotonic() - self._started > START_SECONDS:
                return f"The task at {address} has not started. Check its log, and TF_CONFIG."
            elif heard is not None and time.monotonic() - heard > SILENT_SECONDS:
                return f"The task at {address} has stopped, so this one stops too. {RESTART}"
        return None

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Ends the process if a peer is lost: nothing else interrupts a step that waits for it."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(POLL_SECONDS):
                if (problem := self.problem()) and not done.is_set():
                    os.write(2, f"Error: {problem}\n".encode())
                    os._exit(1)

        if self._heard:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()
