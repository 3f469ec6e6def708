"""Builds a model's metadata (`ModelCard`) from the config and label files next to the model."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Sequence

from object_detection._src.artifacts.card import KEY, ModelCard
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap, is_label_map, read_label_map
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.text_file import read_text
from object_detection._src.zoo.records import COCO_LABEL_MAP, coco_label_map

CARD = os.path.join("assets.extra", KEY)  # Within a SavedModel.
_LABEL_FILE = re.compile(r".*(label|class).*\.txt|.*\.(names|labels)", re.IGNORECASE)
_NUMBERED_LINE = re.compile(r"\s*(\d+)[\s:,]+(\S.*)")
_NO_CLASS = "???"  # TensorFlow's label files use this for an unused id.
_BACKGROUNDS = (_NO_CLASS, "background", "__background__", "_background_")


def card_beside(model_path: str, folders: list[str]) -> ModelCard:
    """Returns the config and class names for an exported model file that does not embed them.

    They are read from files near the model, in this order of preference:

    1. The metadata in a SavedModel that this package exported to one of `folders`.
    2. A config or label file with the model's base name, such as `model.txt` for `model.tflite`.
    3. Any other config or label file in `folders`.

    Args:
        model_path: The exported model file.
        folders: The folders to search.

    Raises:
        UserError: If several label files could be the model's, and they disagree.
    """
    card = stored_card(folders)
    if card:
        return card
    stem = os.path.splitext(model_path)[0]
    pipeline = None
    with contextlib.suppress(UserError):  # Such an export runs without its config.
        if files.exists(f"{stem}.config"):
            pipeline = read_pipeline(f"{stem}.config", Findings())
        else:
            pipeline = config_near(folders, Findings())
    if pipeline and not pipeline.config.model.WhichOneof("model"):
        pipeline = None
    for label_path in (f"{stem}.pbtxt", f"{stem}.txt"):
        if files.exists(label_path) and not label_path.endswith("graph.pbtxt"):
            return _card_from_label_file(pipeline, label_path)
    card = card_near(folders, pipeline)
    if card.names:
        return card
    candidates = [
        files.join(folder, name)
        for folder in folders
        for name in files.names_in(folder)
        if _LABEL_FILE.fullmatch(name) and not files.is_junk(name)
    ]
    cards = [_card_from_label_file(pipeline, path) for path in candidates]
    if any(other.names != cards[0].names for other in cards):
        raise UserError(
            "Several label files could hold the model's class names, and they differ: "
            f"{', '.join(candidates)}. Copy the file that belongs to {model_path} to {stem}.txt."
        )
    if cards:
        return cards[0]
    return card


def stored_card(folders: list[str]) -> ModelCard | None:
    """Returns the metadata embedded in a SavedModel that we exported, or None if none is found.

    Each of `folders` is tried as a SavedModel, and so is its `saved_model` subfolder.
    """
    for folder in folders:
        for saved_model in (folder, files.join(folder, "saved_model")):
            path = files.join(saved_model, CARD)
            if files.exists(path):
                return ModelCard.from_json(files.read(path), saved_model)
    return None


def names_of_lines(lines: Sequence[str]) -> dict[int, str]:
    """Returns class names by id, from the lines of a label file with one name per line.

    The first line names the model's output class 0, and gets id 1. Blank lines and "???" lines are
    left out of the result, but still count in the numbering.
    """
    names = {class_id: line.strip() for class_id, line in enumerate(lines, start=1)}
    return {class_id: name for class_id, name in names.items() if name and name != _NO_CLASS}


def _card_from_label_file(pipeline: Pipeline | None, path: str) -> ModelCard:
    """Returns a `ModelCard` that holds `pipeline` and the class names from the file at `path`.

    The file may be a label map, a list with one name per line, or a numbered list in Coral's style,
    with lines such as "0 person".
    """
    text = read_text(path, "label file")
    if is_label_map(text):
        return _card_from_label_map(pipeline, read_label_map(path))
    lines = [line.strip() for line in text.strip().splitlines()]
    matches = [_NUMBERED_LINE.fullmatch(line) for line in lines if line]
    numbered = {int(match[1]): match[2] for match in matches if match}
    if len(numbered) == len(matches) and min(numbered, default=2) <= 1:
        # A list that counts from 1, or that starts with the background, holds label-map ids.
        has_label_map_ids = numbered.get(0, _NO_CLASS).casefold() in _BACKGROUNDS
        shift = 0 if has_label_map_ids else 1
        names = {number + shift: name for number, name in numbered.items() if number + shift}
        return ModelCard(pipeline, names, {})
    if lines and lines[0].casefold() in _BACKGROUNDS:
        lines = lines[1:]
    return ModelCard(pipeline, names_of_lines(lines), {})


def config_near(folders: list[str], findings: Findings) -> Pipeline | None:
    """Finds and reads a model's pipeline config in `folders`, or returns None if none is found.

    The config that a training run saved is preferred. Otherwise `folders` must hold exactly one
    .config file.
    """
    usual = (RunFolder(folder).config for folder in folders)
    path = _usual_or_only_file(folders, usual, (".config",))
    if not path:
        return None
    return read_pipeline(path, findings)


def card_near(folders: list[str], pipeline: Pipeline | None) -> ModelCard:
    """Returns a `ModelCard` that holds `pipeline` and the class names found near the model.

    The names come from the first of these sources that exists: a training run's label map in
    `folders`, a label map that the config names, the only .pbtxt file in `folders`, and the
    metadata embedded in a SavedModel. If none exists, the result has no class names.
    """
    usual = [RunFolder(folder).label_map for folder in folders]
    if pipeline:
        readers = [*pipeline.config.eval_input_reader, pipeline.config.train_input_reader]
        named = [reader.label_map_path for reader in readers]
        usual += [path for path in named if is_at_hand(path, folders[0])]
        if any(path.endswith(COCO_LABEL_MAP) for path in named):
            usual.append(coco_label_map())
    label_map_path = _usual_or_only_file(folders, usual, (".pbtxt",))
    if label_map_path:
        return _card_from_label_map(pipeline, read_label_map(label_map_path))
    card = stored_card(folders)  # The config that an export script writes names no label map.
    if card:
        return dataclasses.replace(card, pipeline=pipeline)
    return ModelCard(pipeline, {}, {})


def _card_from_label_map(pipeline: Pipeline | None, label_map: LabelMap) -> ModelCard:
    display_names = label_map.names(display=True)
    record_names = {
        id_: name for id_, name in label_map.names().items() if name != display_names[id_]
    }
    return ModelCard(pipeline, display_names, record_names)


def keep_keypoints_at_hand(pipeline: Pipeline, folders: list[str]) -> None:
    """Keeps a CenterNet's `keypoint_label_map_path` from pointing to another file system.

    Loading a model must not contact a bucket just because its config mentions one. A path that is
    local, or has the same URL scheme as the model, is kept. Any other path is replaced, in place,
    with the label map in `folders`, which are the model's own folders. If there is no such label
    map, or the config already embeds its keypoint classes, the path is cleared instead.
    """
    block = pipeline.config.model.center_net
    if block.keypoint_label_map_path and not is_at_hand(block.keypoint_label_map_path, folders[0]):
        usual = [RunFolder(folder).label_map for folder in folders]
        beside = None
        if not block.keypoint_label_map.item:
            beside = _usual_or_only_file(folders, usual, (".pbtxt",))
        block.keypoint_label_map_path = beside or ""


def is_at_hand(path: str, model_path: str) -> bool:
    """Returns whether a path from a config is local, or has the same URL scheme as the model.

    Only such paths may be opened while a model is loaded. For example, loading a local model must
    not contact a gs:// bucket just because the model's config mentions one.
    """
    return bool(path) and files.scheme(path) in (None, files.scheme(model_path))


def _usual_or_only_file(
    folders: list[str], usual: Iterable[str], endings: tuple[str, ...]
) -> str | None:
    """Returns the first path in `usual` that is an existing file, or else searches `folders`.

    The search looks for file names that end in one of `endings` and do not contain "graph". If it
    finds exactly one file, that file's path is returned. Otherwise the result is None.
    """
    for path in usual:
        if files.exists(path) and not files.is_folder(path):
            return path
    others = [
        files.join(folder, name)
        for folder in folders
        for name in files.names_in(folder)
        if name.endswith(endings) and "graph" not in name
    ]
    if len(others) == 1:
        return others[0]
    return None
