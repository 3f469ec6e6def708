"""A folder that `prepare` wrote: its manifest, its files, and where they are after a move."""

import hashlib
import json
import os
import re

from object_detection._src.base import files, ownership
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

MANIFEST, CONFIG, LABEL_MAP = "prepared.json", "pipeline.config", "label_map.pbtxt"
INVENTORY = "inventory.jsonl"
_SHARD = re.compile(r"(train|eval)-\d{5}-of-\d{5}\.record")

# "data", "details" and "config" are hashes. "model", "weights", "train_split", "eval_split", "task"
# and "tile" are the options, and "kept_ids" says that the class ids are an earlier run's.
# "source" is DATA, with a hash of its "listing", and "folder" is where it was written.
# Version 0.2.0 wrote only "data", "model", "weights" and "config", and {} until it had finished.
Manifest = dict[str, str]


def read_manifest(folder: str) -> Manifest | None:
    try:
        manifest = json.loads(files.read(files.join(folder, MANIFEST), 2**20))
    except (OSError, ValueError):
        return None
    is_ours = manifest == {} or (isinstance(manifest, dict) and {"data", "config"} <= set(manifest))
    return manifest if is_ours else None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def own_files(folder: str) -> set[str]:
    """Returns the paths of what `prepare` wrote into a folder, edited since or not."""
    manifest = read_manifest(folder)
    if manifest is None:
        return set()
    present = files.names_in(folder)
    own = {MANIFEST, CONFIG, LABEL_MAP, *(n for n in present if n.startswith(f"{CONFIG}.orig"))}
    shards = set(filter(_SHARD.fullmatch, present))
    if "folder" in manifest:
        own |= {INVENTORY, *shards.intersection(ownership.claims_in(folder) or shards)}
    else:  # Only an unedited config tells which shards 0.2.0 wrote.
        config = files.read(files.join(folder, CONFIG)) if CONFIG in present else b""
        is_edited = digest(config) != manifest.get("config")
        own |= {name for name in shards if is_edited or name.encode() in config}
    return {files.join(folder, name) for name in own.intersection(present)}


def follow_move(config: TrainEvalPipelineConfig, config_path: str) -> None:
    """Points a prepared config at the files beside it, after its folder was moved or copied."""
    folder = os.path.dirname(files.absolute(config_path))
    manifest = read_manifest(folder)
    if not manifest:
        return

    def moved(path: str) -> str:
        home, _, name = path.replace("\\", "/").rpartition("/")  # It may be from Windows.
        if not (name == LABEL_MAP or _SHARD.fullmatch(name)):
            return path
        if "folder" in manifest:
            is_stale = home == manifest["folder"].replace("\\", "/").rstrip("/")
        else:
            is_stale = not files.scheme(path) and not files.exists(path)
        beside = files.join(folder, name)
        return beside if is_stale and files.exists(beside) else path

    for reader in (config.train_input_reader, *config.eval_input_reader):
        if patterns := reader.tf_record_input_reader.input_path:
            patterns[:] = list(map(moved, patterns))
        if reader.label_map_path:
            reader.label_map_path = moved(reader.label_map_path)
