"""Upgrades metadata from earlier releases to the current format, in memory only.

| `format_version` | Release | What it added |
|---|---|---|
| 1 | 0.2.0, commit 21383fe | |
| 2 | 0.2.0, commit ec357f5 | Tasks, tiles, `inventory.jsonl`, and markers in output folders |
| 3 | 0.3.0 | `format_version` itself, `run_info.json`, lists of training images, markers in runs |

A task is what a model predicts: boxes, masks or keypoints. A marker is a hidden file that lists the
files that this package wrote into a folder.

Every rule for an older format belongs in this file, with a fixture in `tests/released`.
"""

import json
import os
import re
from typing import Any

from google.protobuf import text_format

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs import signatures
from object_detection._src.config import text_file
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

FORMAT_VERSION = 3

Values = dict[str, Any]

_SHARD = re.compile(r"train-\d{5}-of-\d{5}\.record")
# The first bytes of a run's derived files in formats 1 and 2.
_OLD_REPORT = re.escape(
    b'<!doctype html><html lang="en"><meta charset="utf-8">\n'
    b'<meta http-equiv="Content-Security-Policy" '
    b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)
_OLD_DETECTIONS = rb'\[(\]\Z|\{"image_id": [^{]*, "category_id": \d+, "score": )'
_OLD_OUTPUT = re.compile(
    b"|".join([_OLD_REPORT, _OLD_DETECTIONS, signatures.PNG.pattern]), re.DOTALL
)


def current_card(values: Values, path: str) -> Values:
    """Upgrades an exported model's metadata (`object_detection.json`) to the current format."""
    if "format_version" in values:
        return _without_version(values, path)
    # Format 1 has only display names, and `record_names` stays unknown. Neither older format lists
    # its training images, and both name their evaluation records, which stay usable.
    return {"record_names": None, "training_images": ""} | values


def current_manifest(values: Values, folder: str) -> Values | None:
    """Returns the values of a folder's `prepared.json` in the current format.

    That file records the source and options of a folder of TFRecords that the `prepare` command
    wrote. The result is None if the file is incomplete, or was not written by `prepare`.
    """
    if "format_version" in values and "fingerprint" in values:
        return _without_version(values, folder)
    if not {"data", "config"} <= values.keys():
        return None
    config = _config_in(folder)
    # Format 1 had no --task, and stored masks for the models that learn them.
    usual_task = "masks" if config.train_input_reader.load_instance_masks else "boxes"
    written_in = values.get("folder") or _prepared_folder_of(config, values["config"], folder)
    return {
        "folder": written_in,
        "source": values.get("source", ""),
        "listing": values.get("listing", ""),
        "fingerprint": values["data"],
        "has_comparable_fingerprint": False,  # That release read and split data in its own way.
        "model": values["model"],
        "weights": values.get("weights") or None,
        "task": values.get("task", usual_task),
        "tile": int(values.get("tile", 0)),
        "train_split": values.get("train_split") or None,
        "eval_split": values.get("eval_split") or None,
    }


def current_run_info(values: Values | None, folder: str) -> Values:
    """Returns the values of a run folder's `run_info.json` in the current format.

    `values` is None for a run from release 0.2.0 (format versions 1 and 2), which has no such file.
    The values are then derived from the run's config.
    """
    if values is not None:
        return _without_version(values, folder)
    config = _config_in(folder)
    has_prepared_data = files.exists(files.join(folder, "data", "prepared.json"))
    former_folders = []
    for path in config.train_input_reader.tf_record_input_reader.input_path[:1]:
        data_folder, name = _split_path(path)
        run_folder, data_name = _split_path(data_folder)
        has_own_copy = data_name == "data" and files.exists(files.join(folder, "data", name))
        if has_own_copy and (has_prepared_data or _is_missing_locally(path)):
            former_folders.append(run_folder)
    trained_config = text_format.MessageToString(config, as_utf8=True)
    has_begun = bool(trained_config) and files.exists(files.join(folder, "checkpoint"))
    return {
        "folders": former_folders,
        "trained_config": trained_config,
        "keeps_float32": has_begun,  # These formats predate bfloat16 on a CPU.
    }


def source_digests(prepared_folder: str) -> dict[str, str]:
    """Returns the SHA-256 of each original image behind a folder of TFRecords from release 0.2.0.

    The keys are the file names in the TFRecords. This is for folders in format version 2, whose
    records do not store the original's hash. For other format versions, the result is empty.

    The images inside the records cannot be hashed instead, because tiling and rotation have changed
    them. So the original files are looked up in the folder's `inventory.jsonl`, and those that
    still exist locally are hashed.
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
            digest = files.sha256(image)
            # A record has the image's name, or its path within the data where names repeat.
            parts = image.replace("\\", "/").split("/")
            digests |= {"/".join(parts[start:]): digest for start in range(len(parts))}
    return digests


def is_unlisted_output(path: str) -> bool:
    """Returns whether a file is a report, picture or detections file from release 0.2.0.

    That release (format versions 1 and 2) kept no list of a run's outputs, so they are recognized
    by their first bytes.
    """
    return not signatures.is_foreign(path, _OLD_OUTPUT)


def _without_version(values: Values, path: str) -> Values:
    """Returns `values` without its `format_version` key.

    Raises `UserError` if that version is newer than this release can read.
    """
    if values["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{path} was written by a later release of object-detection, in format "
            f"{values['format_version']}. This release reads formats up to {FORMAT_VERSION}. "
            "Upgrade object-detection."
        )
    return {key: value for key, value in values.items() if key != "format_version"}


def _prepared_folder_of(config: TrainEvalPipelineConfig, config_digest: str, folder: str) -> str:
    """Returns the original path of a folder that `prepare` wrote, which may have moved since.

    This is for format version 1, which does not store that path. The path is inferred from the
    first training TFRecord path in the config.

    Args:
        config: The folder's config.
        config_digest: The SHA-256 that the config file had when it was written.
        folder: The folder's present path, which is the answer if nothing can be inferred.
    """
    for path in config.train_input_reader.tf_record_input_reader.input_path[:1]:
        former_folder, name = _split_path(path)
        is_unedited = files.sha256(files.join(folder, "pipeline.config")) == config_digest
        if _SHARD.fullmatch(name) and (is_unedited or _is_missing_locally(path)):
            return former_folder
    return files.absolute(folder)


def _config_in(folder: str) -> TrainEvalPipelineConfig:
    """Returns the config that a folder holds, or an empty config if none can be parsed."""
    for name in ("pipeline.used.config", "pipeline.config"):
        try:
            text = text_file.decode(files.read(files.join(folder, name), 2**23), name)
            return text_format.Parse(text, TrainEvalPipelineConfig())
        except (OSError, ValueError, RecursionError, text_format.ParseError):
            continue  # `read_pipeline` reports the config's mistakes.
    return TrainEvalPipelineConfig()


def _split_path(path: str) -> tuple[str, str]:
    """Splits a POSIX or Windows path into its folder and its file name."""
    folder, _, name = path.replace("\\", "/").rpartition("/")
    return folder, name


def _is_missing_locally(path: str) -> bool:
    return not files.scheme(path) and not files.exists(path)
