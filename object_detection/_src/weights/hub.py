"""Downloads weights from the Hugging Face hub.

The hub's own client handles access tokens, the hub's cache and offline mode.
"""

import os
import re
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from object_detection._src.base.errors import UserError
from object_detection._src.weights import cache
from object_detection._src.weights.download import FetchError, Tracker, download, root_cause
from object_detection._src.zoo.configs import pinned_revision

SCHEME = "hf://"

_HUB = "https://huggingface.co"
_SOURCE = re.compile(r"([\w-][\w.-]*/[\w-][\w.-]*)(?:@(\w[\w./-]*))?")


@dataclass(frozen=True)
class HubFile:
    """Identifies one file in a Hugging Face repository, by default "model.safetensors"."""

    endpoint: str
    repository: str
    revision: str | None  # A branch, tag or commit.
    name: str = "model.safetensors"

    @classmethod
    def parse(cls, source: str) -> "HubFile":
        """Returns the weights file that hf://OWNER/NAME or hf://OWNER/NAME@REVISION refers to."""
        match = _SOURCE.fullmatch(source.removeprefix(SCHEME).strip("/"))
        if not match:
            raise UserError(
                f"{source} is not a valid Hugging Face address. Write it like "
                "hf://timm/resnet50.a1_in1k, optionally followed by @ and a branch, tag or commit."
            )
        endpoint = (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")
        return cls(endpoint, repository=match[1], revision=match[2])

    @property
    def url(self) -> str:
        return f"{self.endpoint}/{self.repository}/resolve/{self.revision or 'main'}/{self.name}"

    def fetch(self, scratch: Path, track: Tracker) -> Path:
        """Downloads the file, and returns its local path.

        Normally the `huggingface_hub` library downloads the file into its own cache. That does not
        work if `self.endpoint` is a mirror that only serves static files. The file is then
        downloaded to the path `scratch`, and the progress is reported to `track`.
        """
        import huggingface_hub  # On first use: it is slow to import, and most runs never need it.

        is_mirror = self.endpoint != _HUB
        revision = self.revision
        if not revision and not is_mirror:  # A mirror may hold only the main branch.
            revision = pinned_revision(self.repository)
        try:
            path = huggingface_hub.hf_hub_download(
                self.repository,
                self.name,
                revision=revision,
                endpoint=self.endpoint,
                cache_dir=_cache_folder(),
            )
        except Exception as error:  # The client's HTTP library, and so its errors, vary by version.
            if not (is_mirror and _is_from_a_file_server(error)):
                raise FetchError(f"{SCHEME}{self.repository}", self._problem(error)) from None
        else:
            return Path(path)
        download(self.url, scratch, track)
        return scratch

    def _problem(self, error: Exception) -> str:
        """Returns an explanation for the user of an error that the hub's client raised."""
        from huggingface_hub import errors

        log_in = "set HF_TOKEN or run `hf auth login`"
        problems = {
            errors.OfflineModeIsEnabled: "HF_HUB_OFFLINE is set, and the model is not in the cache",
            errors.GatedRepoError: (
                f"the model is gated. Accept its terms on its Hugging Face page, and {log_in}"
            ),
            errors.RepositoryNotFoundError: f"there is no such model. If it is private, {log_in}",
            errors.RevisionNotFoundError: (
                f"the repository has no branch, tag or commit {self.revision}"
            ),
            errors.RemoteEntryNotFoundError: (
                f"the repository has no {self.name}, and pickle files are not supported"
            ),
        }
        cause: BaseException | None = error
        if isinstance(error, errors.LocalEntryNotFoundError):
            cause = error.__cause__
        known = (problem for kind, problem in problems.items() if isinstance(cause, kind))
        return next(known, None) or root_cause(error)


def _cache_folder() -> Path | None:
    """Returns the folder for the hub client's cache, or None for the client's default.

    If $OBJECT_DETECTION_CACHE is set, but neither $HF_HUB_CACHE nor $HF_HOME is, the folder is
    `hub/` inside $OBJECT_DETECTION_CACHE.
    """
    project_cache = os.environ.get(cache.VARIABLE)
    hub_cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HF_HOME")
    if project_cache and not hub_cache:
        return Path(project_cache, "hub")
    return None


def _is_from_a_file_server(error: Exception) -> bool:
    """Returns whether a client error shows that the endpoint is a plain file server, not a hub.

    Such a server answers without the hub's headers, or refuses HEAD requests.
    """
    from huggingface_hub import errors

    cause = error.__cause__
    if isinstance(cause, errors.HfHubHTTPError):
        refusals = HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED
        return cause.response.status_code in refusals
    return isinstance(cause, errors.FileMetadataError)
