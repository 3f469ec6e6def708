"""Runs a cloud job on loopback, with a process for each task."""

import contextlib
import json
import os
import socket
import subprocess
import sys


@contextlib.contextmanager
def job(roles, flags, python=sys.executable, **variables):
    """Yields the processes, in the order of their roles."""
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in roles]
        addresses = [f"localhost:{each.getsockname()[1]}" for each in sockets]
    cluster = {
        role: [a for a, r in zip(addresses, roles, strict=True) if r == role] for role in roles
    }
    tasks = [{"type": role, "index": roles[:n].count(role)} for n, role in enumerate(roles)]
    processes = [
        subprocess.Popen(
            [python, "-m", "object_detection.model_main", *flags],
            env=os.environ
            | variables
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for task in tasks
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def finish(process, status=0):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output
