"""From a folder of labelled images to records, a label map and a config that fits them."""

import contextlib
import copy
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from google.protobuf import text_format

from object_detection._src.api import fitting, tasks
from object_detection._src.api.choosing import AUTO, choose_model
from object_detection._src.api.earlier_run import EarlierRun, earlier_run
from object_detection._src.base import files, ownership, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.gpus import can_use_gpu
from object_detection._src.base.signatures import back_up
from object_detection._src.base.staging import staged
from object_detection._src.base.tiles import checked_tile
from object_detection._src.config import prepared
from object_detection._src.config.label_map import LabelMap, label_map_text, read_label_map
from object_detection._src.config.model_block import block_of, fixed_input_size, task_of
from object_detection._src.config.prepared import CONFIG, INVENTORY, LABEL_MAP, MANIFEST, Manifest
from object_detection._src.config.zoo import DEFAULT_PRESET
from object_detection._src.datasets import freshness
from object_detection._src.datasets.dataset import DataSet, read_data
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.datasets.shards import write_split
from object_detection._src.datasets.tiling import as_tiles
from object_detection._src.models.budget import Budget
from object_detection.protos.input_reader_pb2 import PNG_MASKS
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preparation:
    """The user's choices for `prepare`."""

    model: str | None = None  # A preset, "auto", a published detector or a zoo name.
    weights: str | None = None  # In place of the preset's, or "none".
    train_split: str | None = None
    eval_split: str | None = None
    task: str | None = None  # By default the model's own.
    tile: int | None = None  # 0 is for whole images.


def prepare(
    data: str,
    out: str,
    options: Preparation,
    *,
    resuming: bool = False,
    seconds: float | None = None,
    as_run: Callable[[TrainEvalPipelineConfig], None] | None = None,
) -> str:
    """Writes records, a label map and a config into `out`, and returns the config's path.

    Args:
        resuming: A run depends on what is there. Nothing is written, and changes are refused.
        seconds: The time budget that the config is fitted to.
        as_run: Makes the changes to a config that the trainer will make, for the warnings' sake.
    """
    if options.model == AUTO and options.weights:
        raise UserError("--model auto chooses the weights too. Leave one of the two out.")
    paths.refuse_unusable(out)
    findings, before = Findings(), prepared.read_manifest(out)
    if resuming and before:
        _check_unchanged(data, out, options, before)
        return files.join(out, CONFIG)
    earlier = _earlier_run(options)
    config = earlier.config if earlier else _preset(options.model)
    tile = config.eval_config.tile_size if options.tile is None else checked_tile(options.tile)
    options = replace(options, task=options.task or task_of(config), tile=tile)
    tasks.check_task(task := str(options.task), config)
    data_set = _read(data, out, options, earlier.label_map if earlier else None, findings)
    tasks.check_data(task, data_set, findings)
    if not data_set.evaluation:
        findings.warn("There are too few different images to keep some for evaluation.")
    images = as_tiles(data_set.training, tile) if tile else data_set.training
    if tile:
        _describe_tiles(data_set.training, images, tile, findings)
    budget = Budget(seconds, has_gpu=can_use_gpu())
    if earlier:
        fitting.adapt_earlier_config(config, images, data_set.names, budget)
        findings.note(f"The model and its settings are those of {options.weights}")
    else:
        config = _fitted_preset(options, images, data_set.names, budget, findings)
    tasks.set_task(config, task, data_set.skeleton, findings)
    if tile or config.eval_config.tile_size:
        config.eval_config.tile_size = tile
    running = copy.deepcopy(config)
    if as_run:
        as_run(running)
    elif size := fixed_input_size(config):
        findings.note(f"Input size: {size[1]}x{size[0]}")
    fitting.warn_of_small_objects(running, images, findings)
    manifest = _describe(data, data_set, options) | {"folder": files.absolute(out)}
    manifest["kept_ids"] = "yes" if earlier and earlier.label_map else ""
    with _replacing(out, prepared.own_files(out), before) as draft:
        _write(data_set, config, manifest, draft)
    findings.note(f"What became of each file is in {files.join(out, INVENTORY)}")
    findings.report()
    return files.join(out, CONFIG)


def _preset(name: str | None) -> TrainEvalPipelineConfig:
    return fitting.load_preset(None if name == AUTO else name)


def _earlier_run(options: Preparation) -> EarlierRun | None:
    """With another --model than its own, a run gives no more than any checkpoint would."""
    earlier = earlier_run(options.weights)
    if earlier and options.model:
        configs = earlier.config, _preset(options.model)
        if len({block_of(config).feature_extractor.type for config in configs}) > 1:
            return None
    return earlier


def _read(
    data: str, out: str, options: Preparation, classes: LabelMap | None, findings: Findings
) -> DataSet:
    data_set = read_data(
        data,
        findings,
        train_split=options.train_split,
        eval_split=options.eval_split,
        with_keypoints=options.task == "keypoints",
        earlier_classes=classes,
    )
    own = set(map(files.absolute, prepared.own_files(out)))
    if any(sample.entry.source in own for sample in data_set.training[:1]):
        raise UserError(f"{out} is the data itself. Choose another folder for the output.")
    findings.report()
    return data_set


def _fitted_preset(
    options: Preparation,
    images: Sequence[CheckedSample],
    names: Mapping[int, str],
    budget: Budget,
    findings: Findings,
) -> TrainEvalPipelineConfig:
    name = options.model
    if name == AUTO:
        name, reason = choose_model(images, budget, str(options.task))
        findings.note(f"--model auto takes {name}: {reason}")
    elif not (name or options.weights):
        best = choose_model(images, budget, str(options.task)).name
        if best != DEFAULT_PRESET:
            findings.note(f"--model auto would take {best}, which should be more accurate here")
    config = fitting.load_preset(name)
    fitting.adapt_config(config, images, names, options.weights, budget, findings)
    if options.tile:
        fitting.fit_to_tiles(config, images)
    return config


def _describe_tiles(
    images: Sequence[CheckedSample], tiles: Sequence[CheckedSample], tile: int, findings: Findings
) -> None:
    occupied = sum(bool(each.shapes) for each in tiles)
    findings.note(
        f"Tiles of {tile:,} pixels: training on the {occupied:,} with objects, and on "
        f"{len(tiles) - occupied:,} of those without"
    )
    for image in images:
        if ((image.boxes[:, 2:] - image.boxes[:, :2]) * image.picture.size > tile).any():
            problem = (
                "Objects are larger than a tile, and are learnt in pieces. Try a larger --tile."
            )
            findings.warn(problem, image.path)


def _describe(data: str, data_set: DataSet, options: Preparation) -> Manifest:
    with_masks = options.task == "masks"
    return {
        "data": data_set.fingerprint(),
        "details": data_set.details_fingerprint(with_masks=with_masks),
        "masks": "yes" if with_masks else "",
        "model": options.model or DEFAULT_PRESET,
        "weights": options.weights or "",
        "train_split": options.train_split or "",
        "eval_split": options.eval_split or "",
        "task": str(options.task),
        "tile": str(options.tile),
        "source": files.absolute(data),
        "listing": freshness.listing(data_set.folder),
    }


def _check_unchanged(data: str, out: str, options: Preparation, before: Manifest) -> None:
    """A run remembers its model, task and tiles, so they may be left out, but not changed."""
    task = before.get("task") or task_of(_preset(before["model"]))
    began = {"model": before["model"], "task": task, "tile": int(before.get("tile", 0))}
    for name, value in began.items():
        if getattr(options, name) not in (None, value):
            raise UserError(
                f"The run in this folder began with {value} as its --{name}. Keep that to go on "
                "with it, or use a new --model_dir."
            )
    options = replace(options, task=task)
    classes = read_label_map(files.join(out, LABEL_MAP)) if before.get("kept_ids") else None
    data_set = _read(data, out, options, classes, Findings())
    _refuse_changes(before, _describe(data, data_set, options), data_set, out)


def _refuse_changes(before: Manifest, now: Manifest, data_set: DataSet, out: str) -> None:
    advice = (
        "Give the same data and options to go on with it. Or use a new --model_dir, which "
        "--weights can start from this run."
    )
    if any(before.get(key, now[key]) != now[key] for key in ("data", "details")):
        has_same_options = not (now["train_split"] or now["eval_split"])
        is_untouched = freshness.is_untouched(data_set.folder, files.join(out, MANIFEST))
        if "details" in before or not (has_same_options and is_untouched):
            raise UserError(
                f"The run in this folder began with other images, labels or splits. {advice} To "
                f"go on with the run's own records, give {files.join(out, CONFIG)} as DATA."
            )
        logger.warning(
            "Version 0.2.0 read other labels from this data, or from another folder. The run goes "
            "on with its own records. To train on the labels above, use a new --model_dir."
        )
    if now["weights"] and now["weights"] != before.get("weights"):
        logger.warning("The weights %s have no effect: the run has its own.", now["weights"])


@contextlib.contextmanager
def _replacing(out: str, own: set[str], before: Manifest | None) -> Iterator[str]:
    """Yields a folder to write in. Only on success does it take the place of earlier output."""
    unchanged = ownership.written_by_us(out)
    texts = own.intersection(files.join(out, name) for name in (CONFIG, LABEL_MAP)) - unchanged
    if before and "folder" not in before:  # Version 0.2.0 kept a hash of the config alone.
        texts = {
            path
            for path in texts
            if path.endswith(CONFIG) and prepared.digest(files.read(path)) != before["config"]
        }
    backups = {}
    try:
        expected = [name for name in (CONFIG, LABEL_MAP) if files.join(out, name) not in texts]
        with staged(out, expected=expected, is_ours=own.__contains__) as draft:
            yield draft
            written = {files.join(out, name) for name in os.listdir(draft)}
            for path in sorted(texts):
                backups[path] = back_up(path)
                files.remove(path)
    except BaseException:
        for path, backup in backups.items():
            files.commit(backup, path)
        raise
    for path, backup in backups.items():
        logger.info("Your edited %s is kept as %s", os.path.basename(path), backup)
    for path in own - written:
        if path.endswith(".record") and (path in unchanged or "folder" not in (before or {})):
            files.remove(path)


def _write(
    data_set: DataSet, config: TrainEvalPipelineConfig, manifest: Manifest, draft: str
) -> None:
    """Writes into `draft` what will stand in the manifest's folder."""
    out, with_masks = manifest["folder"], bool(manifest["masks"])
    sides = [(config.train_input_reader, "train", data_set.training)]
    if data_set.evaluation:
        sides.append((config.eval_input_reader.add(), "eval", data_set.evaluation))
    for reader, name, samples in sides:
        tile = config.eval_config.tile_size if name == "train" else 0
        shards = write_split(
            data_set, samples, os.path.join(draft, name), with_masks=with_masks, tile=tile
        )
        inputs = (files.join(out, os.path.basename(shard)) for shard in shards)
        reader.tf_record_input_reader.input_path.extend(inputs)
        reader.label_map_path = files.join(out, LABEL_MAP)
        if with_masks:
            reader.load_instance_masks, reader.mask_type = True, PNG_MASKS
        if data_set.skeleton:
            reader.num_keypoints = len(data_set.skeleton.names)
    text = text_format.MessageToString(config, as_utf8=True).encode()
    contents: dict[str, bytes | str] = {
        CONFIG: text,
        LABEL_MAP: label_map_text(data_set.names),
        INVENTORY: data_set.folder.ledger.as_json_lines(),
        MANIFEST: json.dumps(manifest | {"config": prepared.digest(text)}, indent=1),
    }
    for name, content in contents.items():
        files.write(os.path.join(draft, name), content)
