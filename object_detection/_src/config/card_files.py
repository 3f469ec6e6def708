"""Makes a model's card from the config and the label map that lie beside it."""

from collections.abc import Iterable

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.card import ModelCard
from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.published import COCO_LABEL_MAP, coco_label_map
from object_detection._src.config.run_folder import RunFolder


def card_beside(folders: list[str]) -> ModelCard:
    """For another program's export, which runs without a config."""
    try:
        pipeline = config_near(folders, Findings())
    except UserError:
        pipeline = None
    return card_near(folders, pipeline)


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
    if not (path := _own_or_only(folders, usual, (".pbtxt",))):
        return ModelCard(pipeline, {}, {})
    label_map = read_label_map(path)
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
