"""Makes a model's card from the config and the label map that lie beside it."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Sequence

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.card import KEY, ModelCard
from object_detection._src.config.label_map import LabelMap, is_label_map, read_label_map
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.published import COCO_LABEL_MAP, coco_label_map
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.text_file import read_text

CARD = os.path.join("assets.extra", KEY)  # Within a SavedModel.
_LABEL_FILE = re.compile(r".*(label|class).*\.txt|.*\.(names|labels)", re.IGNORECASE)
_NUMBERED_LINE = re.compile(r"\s*(\d+)[\s:,]+(\S.*)")
_NO_CLASS = "???"  # TensorFlow's label files mark an unused id so.
_BACKGROUNDS = (_NO_CLASS, "background", "__background__", "_background_")


def card_beside(model_path: str, folders: list[str]) -> ModelCard:
    """Describes an export that has no card in it, by the files in `folders`."""
    if card := stored_card(folders):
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
    for own in (f"{stem}.pbtxt", f"{stem}.txt"):
        if files.exists(own) and not own.endswith("graph.pbtxt"):
            return _with_label_file(pipeline, own)
    card = card_near(folders, pipeline)
    if card.names:
        return card
    candidates = [
        files.join(folder, name)
        for folder in folders
        for name in files.names_in(folder)
        if _LABEL_FILE.fullmatch(name) and not files.is_junk(name)
    ]
    cards = [_with_label_file(pipeline, path) for path in candidates]
    if any(other.names != cards[0].names for other in cards):
        raise UserError(
            f"The label files {', '.join(candidates)} differ. Copy the one that belongs to "
            f"{model_path} to {stem}.txt."
        )
    return cards[0] if cards else card


def stored_card(folders: list[str]) -> ModelCard | None:
    """Returns the card of our SavedModel, if one of `folders` is such, or has a `saved_model`."""
    for folder in folders:
        for saved_model in (folder, files.join(folder, "saved_model")):
            if files.exists(path := files.join(saved_model, CARD)):
                return ModelCard.from_json(files.read(path), saved_model)
    return None


def names_of_lines(lines: Sequence[str]) -> dict[int, str]:
    """Takes a label file's lines, of which the first is an output's class 0. Ids count from 1."""
    names = {class_id: line.strip() for class_id, line in enumerate(lines, start=1)}
    return {class_id: name for class_id, name in names.items() if name and name != _NO_CLASS}


def _with_label_file(pipeline: Pipeline | None, path: str) -> ModelCard:
    """Reads a label map, a name on each line, or lines such as Coral's "0 person"."""
    text = read_text(path, "label file")
    if is_label_map(text):
        return _with_label_map(pipeline, read_label_map(path))
    lines = [line.strip() for line in text.strip().splitlines()]
    matches = [_NUMBERED_LINE.fullmatch(line) for line in lines if line]
    numbered = {int(match[1]): match[2] for match in matches if match}
    if len(numbered) == len(matches) and min(numbered, default=2) <= 1:
        # A list that counts from 1, or that starts with the background, holds label-map ids.
        shift = 1 if numbered.get(0, _NO_CLASS).casefold() not in _BACKGROUNDS else 0
        names = {number + shift: name for number, name in numbered.items() if number + shift}
        return ModelCard(pipeline, names, {})
    if lines and lines[0].casefold() in _BACKGROUNDS:
        lines = lines[1:]
    return ModelCard(pipeline, names_of_lines(lines), {})


def config_near(folders: list[str], findings: Findings) -> Pipeline | None:
    path = _own_or_only(folders, (RunFolder(folder).config for folder in folders), (".config",))
    return read_pipeline(path, findings) if path else None


def card_near(folders: list[str], pipeline: Pipeline | None) -> ModelCard:
    """Takes the class names from a label map in `folders`, or else from the config's."""
    usual = [RunFolder(folder).label_map for folder in folders]
    if pipeline:
        readers = [*pipeline.config.eval_input_reader, pipeline.config.train_input_reader]
        named = [reader.label_map_path for reader in readers]
        usual += [path for path in named if is_at_hand(path, folders[0])]
        if any(path.endswith(COCO_LABEL_MAP) for path in named):
            usual.append(coco_label_map())
    if path := _own_or_only(folders, usual, (".pbtxt",)):
        return _with_label_map(pipeline, read_label_map(path))
    if card := stored_card(folders):  # The config of an export script's folder names no file.
        return dataclasses.replace(card, pipeline=pipeline)
    return ModelCard(pipeline, {}, {})


def _with_label_map(pipeline: Pipeline | None, label_map: LabelMap) -> ModelCard:
    shown, stored = label_map.names(display=True), label_map.names()
    return ModelCard(
        pipeline, shown, {id_: name for id_, name in stored.items() if name != shown[id_]}
    )


def keep_keypoints_at_hand(pipeline: Pipeline, folders: list[str]) -> None:
    """Names the label map beside a CenterNet in place of one in a bucket."""
    block = pipeline.config.model.center_net
    if block.keypoint_label_map_path and not is_at_hand(block.keypoint_label_map_path, folders[0]):
        usual = [RunFolder(folder).label_map for folder in folders]
        beside = (
            None if block.keypoint_label_map.item else _own_or_only(folders, usual, (".pbtxt",))
        )
        block.keypoint_label_map_path = beside or ""


def is_at_hand(path: str, model_path: str) -> bool:
    """Opening a model never reaches out to a bucket that only its config names."""
    return bool(path) and files.scheme(path) in (None, files.scheme(model_path))


def _own_or_only(folders: list[str], usual: Iterable[str], endings: tuple[str, ...]) -> str | None:
    if found := next((p for p in usual if files.exists(p) and not files.is_folder(p)), None):
        return found
    others = [
        files.join(folder, name)
        for folder in folders
        for name in files.names_in(folder)
        if name.endswith(endings) and "graph" not in name
    ]
    return others[0] if len(others) == 1 else None
