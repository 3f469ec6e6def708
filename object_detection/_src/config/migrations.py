"""Brings what earlier releases stored up to the current format, in memory. No file is changed.

| `format_version` | Release | What it added |
|---|---|---|
| 1 | 0.2.0, commit 21383fe | |
| 2 | 0.2.0, commit ec357f5 | Tasks, tiles, the inventory and the marker of output folders |
| 3 | 0.3.0 | `format_version` itself, `run_info.json`, and the lists of training images |

Every rule for an older format belongs in this file, with a fixture in `tests/released`.
"""

import hashlib
import json
import os
import re
from typing import Any

from google.protobuf import text_format

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

FORMAT_VERSION = 3

Values = dict[str, Any]

_SHARD = re.compile(r"train-\d{5}-of-\d{5}\.record")


def current_card(values: Values, path: str) -> Values:
    """Migrates an export's `object_detection.json`."""
    if "format_version" in values:
        return _checked(values, path)
    # Format 1 has only display names, and `record_names` stays unknown. Neither older format lists
    # its training images, and both name their evaluation records, which stay usable.
    return {"record_names": None, "training_images": ""} | values


def current_manifest(values: Values, folder: str) -> Values | None:
    """Migrates a `prepared.json`. Returns None for a file that is not a finished one of ours."""
    if "format_version" in values and "fingerprint" in values:
        return _checked(values, folder)
    if not {"data", "config"} <= values.keys():
        return None
    config = _config_in(folder)
    # Format 1 had no --task, and stored masks for the models that learn them.
    usual_task = "masks" if config.train_input_reader.load_instance_masks else "boxes"
    return {
        "folder": values.get("folder") or _prepared_folder_of(config, values["config"], folder),
        "source": values.get("source", ""),
        "listing": values.get("listing", ""),
        "fingerprint": values["data"],
        "has_comparable_fingerprint": False,  # It depends on how that release read and split.
        "model": values["model"],
        "weights": values.get("weights") or None,
        "task": values.get("task", usual_task),
        "tile": int(values.get("tile", 0)),
        "train_split": values.get("train_split") or None,
        "eval_split": values.get("eval_split") or None,
    }


def current_run_info(values: Values | None, folder: str) -> Values:
    """Migrates a `run_info.json`. `values` is None for formats 1 and 2, which have no such file."""
    if values is not None:
        return _checked(values, folder)
    config = _config_in(folder)
    has_prepared_data = files.exists(files.join(folder, "data", "prepared.json"))
    former_folders = []
    for path in config.train_input_reader.tf_record_input_reader.input_path[:1]:
        data_folder, name = _split(path)
        run_folder, data_name = _split(data_folder)
        has_own_copy = data_name == "data" and files.exists(files.join(folder, "data", name))
        if has_own_copy and (has_prepared_data or _is_lost(path)):
            former_folders.append(run_folder)
    trained_config = text_format.MessageToString(config, as_utf8=True)
    return {"folders": former_folders, "trained_config": trained_config}


def source_digests(prepared_folder: str) -> dict[str, str]:
    """Returns the SHA-256 of each source image by its record's file name, where it can be known.

    Tiles and turned images differ from their source files, and only format 3 stores the source's
    hash in each record. Format 2's inventory names the files, which may still be there.
    """
    path = files.join(prepared_folder, "inventory.jsonl")
    if not files.exists(path):
        return {}
    manifest = json.loads(files.read(files.join(prepared_folder, "prepared.json")))
    if "format_version" in manifest:
        return {}
    digests: dict[str, str] = {}
    for item in map(json.loads, files.read(path).splitlines()):
        image = item["path"]
        is_at_hand = not files.scheme(image) and os.path.isfile(image)
        if item["kind"] == "image" and item["used"] and not item["image"] and is_at_hand:
            digest = hashlib.sha256(files.read(image)).hexdigest()
            # A record has the image's name, or its path within the data where names repeat.
            parts = image.replace("\\", "/").split("/")
            digests |= {"/".join(parts[start:]): digest for start in range(len(parts))}
    return digests


def _checked(values: Values, path: str) -> Values:
    if values["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{path} was written by a later release, in format {values['format_version']}. "
            f"This release reads formats up to {FORMAT_VERSION}: upgrade it."
        )
    return {key: value for key, value in values.items() if key != "format_version"}


def _prepared_folder_of(config: TrainEvalPipelineConfig, config_digest: str, folder: str) -> str:
    """Returns where a folder of format 1 was written, going by its config's records."""
    for path in config.train_input_reader.tf_record_input_reader.input_path[:1]:
        former_folder, name = _split(path)
        content = files.read(files.join(folder, "pipeline.config"))
        is_unedited = hashlib.sha256(content).hexdigest() == config_digest
        if _SHARD.fullmatch(name) and (is_unedited or _is_lost(path)):
            return former_folder
    return files.absolute(folder)


def _config_in(folder: str) -> TrainEvalPipelineConfig:
    for name in ("pipeline.used.config", "pipeline.config"):
        try:
            content = files.read(files.join(folder, name), 2**23)
            return text_format.Parse(content.decode("utf-8-sig"), TrainEvalPipelineConfig())
        except (OSError, ValueError, RecursionError, text_format.ParseError):
            continue  # Whoever reads the config itself reports its mistakes.
    return TrainEvalPipelineConfig()


def _split(path: str) -> tuple[str, str]:
    """Returns the folder and the name of a path that may be from Windows."""
    folder, _, name = path.replace("\\", "/").rpartition("/")
    return folder, name


def _is_lost(path: str) -> bool:
    return not files.scheme(path) and not files.exists(path)
