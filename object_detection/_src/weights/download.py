"""Downloads a file over HTTP. `requests` and `urllib3` see to proxies, redirects and back-off."""

import hashlib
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

from object_detection._src.base.errors import UserError

logger = logging.getLogger(__name__)

# Takes a task's name and size in bytes, and returns what to tell of each piece done.
Tracker = Callable[[str, int], Callable[[int], object]]

_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 60
_RESUME_AFTER_SECONDS = (0, 1, 2, 4)  # The wait before each try at the rest of a file.
_PIECE_BYTES = 2**20


class FetchError(UserError):
    """Weights that could not be downloaded, with the ways to go on without."""

    def __init__(self, source: str, problem: str) -> None:
        super().__init__(
            f"{source} cannot be fetched: {problem}. Try again, or download it on another machine "
            "and name that file as the fine_tune_checkpoint (or with --weights). To train from "
            "scratch, which takes far longer, remove fine_tune_checkpoint (or give --weights none)."
        )
        self.problem = problem


class _Retry(urllib3.Retry):
    """Waits as long as a busy server asks, up to a limit."""

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        asked = super().get_retry_after(response)
        return asked and min(asked, _LONGEST_WAIT_SECONDS)

    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        if response is not None:
            logger.info("The server answered %d. Trying again.", response.status)
        super().sleep(response)


_RETRY = _Retry(
    total=5,
    connect=2,
    other=0,  # Such as a bad certificate, which no wait mends.
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=1,
    raise_on_status=False,
)


class _Adapter(HTTPAdapter):
    """Trusts the system's certificates, which hold a company's own, as well as certifi's."""

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": ssl.create_default_context()}


def download(url: str, target: Path, track: Tracker) -> None:
    """Goes on from where any earlier attempt stopped, if the server's file is still the same.

    A URL that ends in `#sha256=HEX`, as in pip, is refused unless the file has that hash.
    """
    address, _, fragment = url.partition("#")
    if fragment and not re.fullmatch(r"sha256=[0-9a-f]{64}", fragment.lower()):
        raise UserError(f"{url} must end in #sha256= and 64 hexadecimal digits, or have no #.")
    partial, version = target.with_suffix(".partial"), target.with_suffix(".version")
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
    if fragment and (found := _sha256(target)) != fragment.lower().removeprefix("sha256="):
        target.unlink()
        raise UserError(
            f"{url} has another SHA-256 hash: {found}. The file was changed or damaged. "
            "Try again, or check the hash with whoever published it."
        )


def root_cause(error: BaseException) -> str:
    """Returns the system's own words, such as "Connection refused", from under a client's."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}). "
            "Behind a company's proxy, set SSL_CERT_FILE to the company's certificates"
        )
    return (getattr(error, "strerror", None) or str(error)).partition("\n")[0].rstrip(".")


def _fetch_rest(
    session: requests.Session, url: str, partial: Path, version: Path, track: Tracker
) -> bool:
    """Adds to `partial`, and returns whether it is whole. `version` holds its ETag or date."""
    have = partial.stat().st_size if partial.exists() and version.exists() else 0
    headers = {"Accept-Encoding": "identity"}  # Ranges count the bytes as they are sent.
    if have and (known := version.read_text()):
        headers |= {"Range": f"bytes={have}-", "If-Range": known}
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink()
            return False
        if not response.ok:
            raise FetchError(url, f"the server answered {response.status_code} {response.reason}")
        have = have if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        size = have + (response.raw.length_remaining or 0)
        advance = track(f"Downloading {url.rpartition('/')[2]}", size)
        advance(have)
        with open(partial, "ab" if have else "wb") as file:
            version.write_text(
                response.headers.get("ETag") or response.headers.get("Last-Modified", "")
            )
            try:
                while piece := response.raw.read1(_PIECE_BYTES):
                    advance(file.write(piece))
            except urllib3.exceptions.HTTPError:
                return False
    return partial.stat().st_size >= size


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(_PIECE_BYTES):
            digest.update(piece)
    return digest.hexdigest()
