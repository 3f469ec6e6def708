"""Real weights from the Hugging Face hub, for tests that skip without a network."""

import errno
import socket

import pytest

from object_detection._src.models.downloads import fetch_checkpoint
from object_detection._src.weights.download import FetchError

_NO_ROUTE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EHOSTUNREACH)


def fetched(source):
    """Returns the checkpoint's prefix. Any refusal by the hub, as of a wrong name, is raised."""
    try:
        return fetch_checkpoint(source)
    except FetchError as error:
        if not _is_offline(error):
            raise
        pytest.skip(str(error))


def _is_offline(error):
    """Returns whether an error comes from reaching no server, or from HF_HUB_OFFLINE."""
    while error:
        if isinstance(error, ConnectionError | TimeoutError | socket.gaierror):
            return True
        if getattr(error, "errno", None) in _NO_ROUTE:
            return True
        error = error.__cause__ or error.__context__
    return False
