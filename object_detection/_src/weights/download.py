"""Downloads a file over HTTP. `requests` and `urllib3` handle proxies, redirects and back-off."""

import logging
import re
import ssl
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag

logger = logging.getLogger(__name__)

# Starts a progress display. Takes a task's name and total size in bytes, and returns a function to
# call with the size of each finished chunk.
Tracker = Callable[[str, int], Callable[[int], object]]

_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 60
_RESUME_AFTER_SECONDS = (0, 1, 2, 4)  # The wait before each attempt to finish a download.
_CHUNK_BYTES = 2**20


class FetchError(UserError):
    """Raised when weights cannot be downloaded. The message tells how to continue without them."""

    def __init__(self, source: str, problem: str) -> None:
        super().__init__(
            f"The weights {source} cannot be downloaded: {problem}. Try again, or download them "
            "on another machine and pass that file as fine_tune_checkpoint (or "
            f"{flag('weights')}). To train from scratch, which takes far longer, remove "
            f"fine_tune_checkpoint (or pass {flag('weights', 'none')})."
        )
        self.problem = problem


class _Retry(urllib3.Retry):
    """A retry policy that obeys a server's Retry-After header up to a limit, and logs retries."""

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        asked = super().get_retry_after(response)
        return asked and min(asked, _LONGEST_WAIT_SECONDS)

    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        if response is not None:
            logger.info(
                "The download server answered with HTTP status %d. Trying again.", response.status
            )
        super().sleep(response)


_RETRY = _Retry(
    total=5,
    connect=2,
    other=0,  # Such as a bad certificate, which waiting does not fix.
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=1,
    raise_on_status=False,
)


class _Adapter(HTTPAdapter):
    """An HTTP adapter that trusts the system's certificates as well as certifi's.

    This is needed because a company's own certificates, such as its proxy's, are installed only in
    the system's store.
    """

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": ssl.create_default_context()}


def download(url: str, target: Path, track: Tracker) -> None:
    """Downloads a URL to `target`, resuming an earlier attempt if the remote file is the same.

    If the URL ends in `#sha256=HEX`, as in pip, the downloaded file must have that hash.

    Raises:
        FetchError: If the download fails.
        UserError: If the hash is malformed or does not match.
    """
    address, _, fragment = url.partition("#")
    if fragment and not re.fullmatch(r"sha256=[0-9a-f]{64}", fragment.lower()):
        raise UserError(
            f"The URL {url} has an invalid checksum after its #. Write #sha256= and 64 "
            "hexadecimal digits, or remove that part."
        )
    partial = target.with_suffix(".partial")
    version = target.with_suffix(".version")
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Adapter(max_retries=_RETRY))
        for seconds in _RESUME_AFTER_SECONDS:
            time.sleep(seconds)
            try:
                if _fetch_rest(session, address, partial, version, track):
                    break
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                raise FetchError(address, root_cause(error)) from None
        else:
            raise FetchError(address, "the connection was lost")
    partial.replace(target)
    version.unlink()
    if not fragment:
        return
    found = files.sha256(str(target))
    if found != fragment.lower().removeprefix("sha256="):
        target.unlink()
        raise UserError(
            f"{url} does not have the expected SHA-256 hash: its hash is {found}. The file was "
            "changed or damaged. Try again, or check the hash with the file's publisher."
        )


def root_cause(error: BaseException) -> str:
    """Returns the message of the innermost cause of an exception, such as "Connection refused"."""
    inner: BaseException | None = error
    while inner is not None:
        error = inner
        inner = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}). "
            "Behind a company's proxy, set SSL_CERT_FILE to the company's certificates"
        )
    message = getattr(error, "strerror", None) or str(error)
    return message.partition("\n")[0].rstrip(".")


def _fetch_rest(
    session: requests.Session, url: str, partial: Path, version: Path, track: Tracker
) -> bool:
    """Downloads the missing part of a file, and returns whether the file is now complete.

    Args:
        session: The HTTP session.
        url: The file's address.
        partial: The file that holds the bytes downloaded so far.
        version: A file that holds the ETag or Last-Modified date of those bytes. If the server's
            file has changed since, the download starts again.
        track: Reports the progress.
    """
    offset = 0
    if partial.exists() and version.exists():
        offset = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"}  # Ranges count the bytes as they are sent.
    if offset:
        validator = version.read_text()
        if validator:
            headers |= {"Range": f"bytes={offset}-", "If-Range": validator}
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink()
            return False
        if not response.ok:
            raise FetchError(url, f"the server answered {response.status_code} {response.reason}")
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            offset = 0  # The server is sending the whole file.
        size = offset + (response.raw.length_remaining or 0)
        advance = track(f"Downloading {url.rpartition('/')[2]}", size)
        advance(offset)
        with open(partial, "ab" if offset else "wb") as file:
            version.write_text(
                response.headers.get("ETag") or response.headers.get("Last-Modified", "")
            )
            try:
                for chunk in iter(lambda: response.raw.read1(_CHUNK_BYTES), b""):
                    advance(file.write(chunk))
            except urllib3.exceptions.HTTPError:
                return False
    return partial.stat().st_size >= size
