"""Notices that the data has changed since it was prepared."""

import json
import logging
import os

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config import prepared
from object_detection._src.datasets.dataset import read_data
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.ledger import Ledger

logger = logging.getLogger(__name__)


def listing(folder: Folder) -> str:
    """Returns a hash of the files' names and times, which is quick to take again."""
    return prepared.digest(json.dumps(sorted(_times(folder).items())).encode())


def is_untouched(folder: Folder, manifest_path: str) -> bool:
    """Whether no file is newer than a manifest."""
    times = _times(folder).values()
    is_local = not files.scheme(manifest_path)
    return bool(times) and is_local and max(times) <= os.path.getmtime(manifest_path)


def check_prepared(out: str) -> None:
    """Warns if a prepared folder's source has changed, and refuses if that is the folder itself."""
    manifest = prepared.read_manifest(out)
    if not manifest:
        return
    is_in_place = manifest.get("source") == manifest.get("folder")
    source = out if is_in_place else manifest["source"]
    if files.scheme(source) or not files.exists(source) or not _has_changed(source, out, manifest):
        return
    problem = f"The images or labels in {source} have changed since {out} was prepared."
    if is_in_place:
        raise UserError(f"{problem} Run `prepare` again.")
    logger.warning("%s The older records are used. To renew them, run `prepare` again.", problem)


def _has_changed(source: str, out: str, manifest: prepared.Manifest) -> bool:
    folder = Folder(source, Ledger(Findings()))
    if not folder.files or listing(folder) == manifest.get("listing"):
        return False
    if "listing" not in manifest:
        return bool(folder.images) and not is_untouched(folder, files.join(out, prepared.MANIFEST))
    try:  # Copying changes the times, and so does any file that has nothing to do with the labels.
        data_set = read_data(
            source,
            Findings(is_quiet=True),
            train_split=manifest["train_split"] or None,
            eval_split=manifest["eval_split"] or None,
        )
    except UserError:
        return bool(folder.images)
    details = data_set.details_fingerprint(with_masks=bool(manifest["masks"]))
    return (data_set.fingerprint(), details) != (manifest["data"], manifest["details"])


def _times(folder: Folder) -> dict[str, float]:
    paths = (folder.root, *folder.images, *folder.files)
    return {folder.relative(path): os.path.getmtime(path) for path in paths if os.path.isfile(path)}
