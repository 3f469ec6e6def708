"""The cache of pretrained weights: fetches into it, and unpacks within it."""

import hashlib
import http.client
import os
import re
import shutil
import tarfile
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO

import filelock

from object_detection.core import limits
from object_detection.core.errors import UserError

# Takes a task's name and size in bytes, and returns what to tell of each piece done.
Tracker = Callable[[str, int], Callable[[int], object]]

_ATTEMPTS, _TIMEOUT_SECONDS, _PIECE_BYTES = 4, 30, 2**20
_CHECKPOINT_FILE = re.compile(r"[\w.-]+\.(index|data-\d+-of-\d+|ckpt)")


def cached(source: str, make: Callable[[Path, Path], None]) -> Path:
    """Returns the folder for a source. If it is new, `make` fills a draft of it.

    `make` also gets a path to download to, which outlives a failure.
    """
    root = os.environ.get("OBJECT_DETECTION_CACHE") or os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "object_detection"
    )
    stem = re.sub(r"[^\w-]+", "_", source.rpartition("/")[2])[:60]
    folder = Path(root, f"{stem}-{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    draft, scratch = folder.with_suffix(".draft"), folder.with_suffix(".download")
    try:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder.with_suffix(".lock")):
                if not folder.exists():  # Unless another process made it meanwhile.
                    shutil.rmtree(draft, ignore_errors=True)
                    draft.mkdir()
                    try:
                        make(draft, scratch)
                    finally:
                        scratch.unlink(missing_ok=True)
                    draft.rename(folder)
    except OSError as error:
        raise UserError(
            f"{source} cannot be stored in {root}: {error.strerror}. "
            "Set OBJECT_DETECTION_CACHE to a folder with room."
        ) from None
    return folder


def download(url: str, target: Path, track: Tracker) -> None:
    """Goes on from where any earlier attempt stopped, if the server's file is still the same."""
    partial, version = target.with_suffix(".partial"), target.with_suffix(".version")
    for _ in range(_ATTEMPTS):
        try:
            _fetch_rest(url, partial, version, track)
        except urllib.error.HTTPError as error:
            problem = f"the server answered {error.code} {error.reason}"
            partial.unlink(missing_ok=True)
            if error.code != http.client.REQUESTED_RANGE_NOT_SATISFIABLE and error.code < 500:
                break
        except (
            urllib.error.URLError,
            http.client.HTTPException,
            ConnectionError,
            TimeoutError,
        ) as error:
            problem = str(getattr(error, "reason", error))
        else:
            partial.replace(target)
            version.unlink()
            return
    raise UserError(
        f"{url} cannot be fetched: {problem}. Try again, or download it on another machine and "
        "name that file as the fine_tune_checkpoint (or with --weights). To train from scratch, "
        "which takes far longer, remove fine_tune_checkpoint (or give --weights none)."
    )


def _fetch_rest(url: str, partial: Path, version: Path, track: Tracker) -> None:
    have = partial.stat().st_size if partial.exists() and version.exists() else 0
    known = version.read_text() if have else ""
    headers = {"Range": f"bytes={have}-", "If-Range": known} if known else {}
    with urllib.request.urlopen(
        urllib.request.Request(url, headers=headers), timeout=_TIMEOUT_SECONDS
    ) as response:
        have = have if response.status == http.client.PARTIAL_CONTENT else 0
        total = have + int(response.headers.get("Content-Length", 0))
        advance = track(f"Downloading {url.rpartition('/')[2]}", total)
        advance(have)
        with open(partial, "ab" if have else "wb") as file:
            version.write_text(response.headers["ETag"] or response.headers["Last-Modified"] or "")
            while piece := response.read1(_PIECE_BYTES):
                advance(file.write(piece))
    if partial.stat().st_size < total:
        raise ConnectionError("the connection was lost")


def unpack_checkpoints(archive: IO[bytes], name: str, folder: Path) -> None:
    """Writes the archive's checkpoint files, and nothing else: no links, and none outside."""
    room = limits.UNPACKED_BYTES
    try:
        with tarfile.open(fileobj=archive) as tar:
            for member in tar:
                parts = PurePosixPath(member.name).parts
                if not (member.isfile() and parts and _CHECKPOINT_FILE.fullmatch(parts[-1])):
                    continue
                if "saved_model" in parts or parts[-1].startswith("._"):
                    continue
                target = folder.joinpath(*parts)
                if not target.resolve().is_relative_to(folder.resolve()):
                    raise UserError(f"{name} holds {member.name}, which leads outside of it.")
                if (room := room - member.size) < 0:
                    raise UserError(f"{name} unpacks to over {limits.UNPACKED_BYTES:,} bytes.")
                target.parent.mkdir(parents=True, exist_ok=True)
                if content := tar.extractfile(member):
                    with open(target, "wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError, zlib.error):
        raise UserError(f"{name} is not a whole tar archive. Download it again.") from None
