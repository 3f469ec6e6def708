"""From a folder of labelled images to records, a label map and a config that fits them."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass

from google.protobuf import text_format

from object_detection._src.api import fitting
from object_detection._src.api.choosing import AUTO, choose_model
from object_detection._src.base import files, ownership, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.gpus import can_use_gpu
from object_detection._src.base.signatures import back_up
from object_detection._src.base.staging import staged
from object_detection._src.config import prepared
from object_detection._src.config.label_map import label_map_text
from object_detection._src.config.prepared import CONFIG, INVENTORY, LABEL_MAP, MANIFEST, Manifest
from object_detection._src.config.zoo import DEFAULT_PRESET
from object_detection._src.datasets import freshness
from object_detection._src.datasets.dataset import DataSet, read_data
from object_detection._src.datasets.shards import write_split
from object_detection._src.models.budget import Budget
from object_detection._src.models.families import family_of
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


def prepare(
    data: str,
    out: str,
    options: Preparation,
    *,
    resuming: bool = False,
    seconds: float | None = None,
) -> str:
    """Writes records, a label map and a config into `out`, and returns the config's path.

    When `resuming`, a run depends on what is there. Nothing is written, and changes are refused.
    `seconds` is the time budget that the config is fitted to.
    """
    is_auto = options.model == AUTO
    if is_auto and options.weights:
        raise UserError("--model auto chooses the weights too. Leave one of the two out.")
    findings, config = Findings(), fitting.load_preset(None if is_auto else options.model)
    paths.refuse_unusable(out)
    before, own = prepared.read_manifest(out), prepared.own_files(out)
    data_set = read_data(
        data, findings, train_split=options.train_split, eval_split=options.eval_split
    )
    if any(sample.entry.source in map(files.absolute, own) for sample in data_set.training[:1]):
        raise UserError(f"{out} is the data itself. Choose another folder for the output.")
    findings.report()
    family, block = family_of(config.model)
    with_masks = family.needs_masks(block)
    manifest = _describe(data, data_set, options, with_masks=with_masks)
    if resuming and before:
        _refuse_changes(before, manifest, data_set, out)
        return files.join(out, CONFIG)
    _check_masks(data_set, findings, with_masks=with_masks)
    if not data_set.evaluation:
        findings.warn("There are too few different images to keep some for evaluation.")
    budget = Budget(seconds, has_gpu=can_use_gpu())
    if is_auto:
        choice = choose_model(data_set.training, budget)
        config = fitting.load_preset(choice.name)
        findings.note(f"--model auto takes {choice.name}: {choice.reason}")
    elif not (options.model or options.weights):
        best = choose_model(data_set.training, budget).name
        if best != DEFAULT_PRESET:
            findings.note(f"--model auto would take {best}, which should be more accurate here")
    fitting.adapt_config(
        config, data_set.training, data_set.names, options.weights, budget, findings
    )
    with _replacing(out, own, before) as draft:
        _write(data_set, config, manifest | {"folder": files.absolute(out)}, draft)
    findings.note(f"What became of each file is in {files.join(out, INVENTORY)}")
    findings.report()
    return files.join(out, CONFIG)


def _describe(data: str, data_set: DataSet, options: Preparation, *, with_masks: bool) -> Manifest:
    return {
        "data": data_set.fingerprint(),
        "details": data_set.details_fingerprint(with_masks=with_masks),
        "masks": "yes" if with_masks else "",
        "model": options.model or DEFAULT_PRESET,
        "weights": options.weights or "",
        "train_split": options.train_split or "",
        "eval_split": options.eval_split or "",
        "source": files.absolute(data),
        "listing": freshness.listing(data_set.folder),
    }


def _refuse_changes(before: Manifest, now: Manifest, data_set: DataSet, out: str) -> None:
    advice = "Give the same data and options to go on with it, or use a new --model_dir."
    if before["model"] != now["model"]:
        raise UserError(f"The run in this folder began with {before['model']}. {advice}")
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


def _check_masks(data_set: DataSet, findings: Findings, *, with_masks: bool) -> None:
    samples = (*data_set.training, *data_set.evaluation)
    shapes = [(sample, shape) for sample in samples for shape in sample.shapes]
    bare = [sample for sample, shape in shapes if shape.outline is None]
    if with_masks and bare:
        raise UserError(
            f"This model needs a polygon or a mask for every object, and {len(bare):,} have none, "
            f"as in {bare[0].entry.place}. Choose another."
        )
    if not with_masks and len(bare) < len(shapes):
        findings.note(
            f"The polygons, masks or rotated boxes of {len(shapes) - len(bare):,} objects are "
            "dropped: this model learns the upright box around each"
        )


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
        shards = write_split(data_set, samples, os.path.join(draft, name), with_masks=with_masks)
        inputs = (files.join(out, os.path.basename(shard)) for shard in shards)
        reader.tf_record_input_reader.input_path.extend(inputs)
        reader.label_map_path = files.join(out, LABEL_MAP)
        if with_masks:
            reader.load_instance_masks, reader.mask_type = True, PNG_MASKS
    text = text_format.MessageToString(config, as_utf8=True).encode()
    contents: dict[str, bytes | str] = {
        CONFIG: text,
        LABEL_MAP: label_map_text(data_set.names),
        INVENTORY: data_set.folder.ledger.as_json_lines(),
        MANIFEST: json.dumps(manifest | {"config": prepared.digest(text)}, indent=1),
    }
    for name, content in contents.items():
        files.write(os.path.join(draft, name), content)
