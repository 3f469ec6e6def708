"""Describes a data folder that the `prepare` command wrote: its file names and `prepared.json`."""

import dataclasses
import json
import re
from dataclasses import dataclass, field

from object_detection._src.artifacts.migrations import FORMAT_VERSION, current_manifest
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs import ownership

MANIFEST = "prepared.json"
CONFIG = "pipeline.config"
LABEL_MAP = "label_map.pbtxt"
INVENTORY = "inventory.jsonl"
TRAINING_IMAGES = "training_images.npz"
# Shards with "earlier" in their name are copied from the run that was given as --weights.
_SHARD = re.compile(r"(train|eval)(-earlier)?-\d{5}-of-\d{5}\.record")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The contents of `prepared.json`: the source data and options that `prepare` was run with."""

    folder: str  # The folder's path when it was written.
    # The absolute path of the labelled images (the DATA argument), or "" if unknown. For a
    # `Dataset` without a path, this is a hash in angle brackets.
    source: str
    further_sources: list[str] = field(default_factory=list)  # If there were several DATA.
    listing: str  # A hash of the names and times of DATA's files.
    fingerprint: str  # A hash of DATA's images, labels and splits.
    has_comparable_fingerprint: bool = True  # Whether this release computes it the same way.
    model: str
    weights: str | None
    task: str
    tile: int
    train_split: str | None
    eval_split: str | None
    labelled_classes: str | list[str] | None = None
    drop_old_classes: bool = False
    reading: dict[str, object] = field(default_factory=dict)  # See `ReadingOptions`.

    @property
    def sources(self) -> list[str]:
        return [self.source, *self.further_sources]

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION} | dataclasses.asdict(self), indent=1)


def read_manifest(folder: str) -> Manifest | None:
    """Reads a folder's `prepared.json`, or returns None if `prepare` did not write the folder."""
    try:
        stored = json.loads(files.read(files.join(folder, MANIFEST), 2**20))
        values = current_manifest(dict(stored), folder)
        return None if values is None else Manifest(**values)
    except UserError:
        raise  # The format is newer than this release.
    except (OSError, ValueError, TypeError, KeyError):
        return None


def own_files(folder: str) -> set[str]:
    """Returns the paths of the files that `prepare` wrote into a folder, even if edited since."""
    if read_manifest(folder) is None:
        return set()
    present = files.names_in(folder)
    shards = set(filter(_SHARD.fullmatch, present))
    claims = ownership.claims_in(folder)
    if claims is not None:
        shards &= claims.keys()
    backups = (name for name in present if name.startswith(f"{CONFIG}.orig"))
    own = {MANIFEST, CONFIG, LABEL_MAP, INVENTORY, TRAINING_IMAGES, *shards, *backups}
    return {files.join(folder, name) for name in own.intersection(present)}
