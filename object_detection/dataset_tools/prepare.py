"""From a folder of labelled images to records, a label map and a config that fits them."""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf import text_format

from object_detection.config.label_map import label_map_text
from object_detection.config.run_files import back_up
from object_detection.core import files, paths
from object_detection.core.errors import UserError
from object_detection.core.findings import Findings
from object_detection.dataset_tools import fitting
from object_detection.dataset_tools.classes import label_map_in, number_classes
from object_detection.dataset_tools.discovery import discover
from object_detection.dataset_tools.folder import MANIFEST, Folder
from object_detection.dataset_tools.pictures import Checked, check_images
from object_detection.dataset_tools.splits import choose_splits
from object_detection.dataset_tools.writer import to_example, write_records
from object_detection.protos.input_reader_pb2 import PNG_MASKS, InputReader
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.reporting.progress import Counter

logger = logging.getLogger(__name__)

CONFIG, _LABEL_MAP = "pipeline.config", "label_map.pbtxt"
_SHARD_BYTES = 128 * 2**20
_SPLIT_SEED = 0  # Not the run's, so that runs with different seeds can be compared.


@dataclass(frozen=True)
class Preparation:
    model: str | None = None  # A preset, or a zoo name.
    weights: str | None = None  # In place of the preset's, or "none".
    train_split: str | None = None
    eval_split: str | None = None


@dataclass(frozen=True)
class DataSet:
    training: Sequence[Checked]
    evaluation: Sequence[Checked]
    names: dict[int, str]
    ids: dict[str, int]

    @property
    def has_masks(self) -> bool:
        images = (*self.training, *self.evaluation)
        return all(shape.outline is not None for image in images for shape in image.shapes)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps(self.names).encode())
        for side, images in enumerate((self.training, self.evaluation)):
            for image in images:
                classes = [shape.name for shape in image.shapes]
                digest.update(
                    json.dumps([side, image.digest, image.boxes.tolist(), classes]).encode()
                )
        return digest.hexdigest()


def read_data(
    data: str, options: Preparation, findings: Findings, *, draws_split: bool = True
) -> DataSet:
    """Without `draws_split`, data that has no evaluation split is one as a whole."""
    folder = Folder(data)
    reading = discover(folder, findings)
    names, ids = number_classes(reading.entries, reading.classes, label_map_in(folder), findings)
    images = check_images(reading.entries, findings)
    findings.report()
    if not draws_split:
        held = ([i for i in images if split in i.entry.splits] for split in ("val", "test"))
        return DataSet([], next(filter(None, held), images), names, ids)
    splits = options.train_split, options.eval_split
    return DataSet(*choose_splits(images, splits, _SPLIT_SEED, findings), names, ids)


def prepare(data: str, out: str, options: Preparation, *, keep: bool = False) -> str:
    """Returns the config's path. With `keep`, what is in `out` may not change: a run needs it."""
    findings, config = Findings(), fitting.template(options.model)
    before = _manifest(out)
    if files.same(data, out) and before:
        raise UserError(f"{out} is the data itself. Choose another folder for the output.")
    data_set = read_data(data, options, findings)
    about = {"data": data_set.fingerprint(), "model": options.model or fitting.DEFAULT}
    path = files.join(out, CONFIG)
    if keep and before:
        if changed := [key for key, value in about.items() if before.get(key) != value]:
            what = "other images, labels or splits" if "data" in changed else before["model"]
            raise UserError(
                f"The run in this folder began with {what}. Give the same data and options to go "
                "on with it, or use a new --model_dir."
            )
        if options.weights and options.weights != before.get("weights"):
            logger.warning("The weights %s have no effect: the run has its own.", options.weights)
        return path
    about["weights"] = options.weights or ""
    if not data_set.evaluation:
        findings.warn("There are too few different images to keep some for evaluation.")
    fitting.fit(config, data_set.training, data_set.names, options.weights, findings)
    try:
        _write(data_set, config, files.absolute(out), about, before)
    except OSError as error:
        raise UserError(f"{out} cannot be written to: {error.strerror}. Choose another.") from None
    findings.report()
    return path


def _manifest(out: str) -> dict[str, str]:
    """Returns what an earlier `prepare` noted here. Files that are not ours are never replaced."""
    paths.refuse_unusable(out)
    try:
        return dict(json.loads(files.read(files.join(out, MANIFEST))))
    except (OSError, ValueError, TypeError):
        for name in files.names_in(out):
            if name in (CONFIG, _LABEL_MAP, MANIFEST) or _is_shard(name):
                raise UserError(
                    f"{files.join(out, name)} would be replaced. Choose another folder."
                ) from None
        return {}


def _write(
    data_set: DataSet,
    config: TrainEvalPipelineConfig,
    out: str,
    about: dict[str, str],
    before: dict[str, str],
) -> None:
    files.make_folder(out)
    path = files.join(out, CONFIG)
    if files.exists(path) and _digest(files.read(path)) != before.get("config"):
        logger.info("Your edited config is kept as %s", back_up(path))
    files.write(files.join(out, MANIFEST), "{}")  # Ours, but not whole yet.
    for name in filter(_is_shard, files.names_in(out)):
        files.remove(files.join(out, name))
    files.write(files.join(out, _LABEL_MAP), label_map_text(data_set.names))
    wants_masks = config.model.faster_rcnn.number_of_stages == 3
    if wants_masks and not data_set.has_masks:
        raise UserError("This model needs a polygon or a mask for every object. Choose another.")
    sets = [(config.train_input_reader, "train", data_set.training)]
    if data_set.evaluation:
        sets.append((config.eval_input_reader.add(), "eval", data_set.evaluation))
    for reader, name, images in sets:
        write_split(data_set, images, files.join(out, name), reader)
        reader.label_map_path = files.join(out, _LABEL_MAP)
        if wants_masks:
            reader.load_instance_masks, reader.mask_type = True, PNG_MASKS
    text = text_format.MessageToString(config, as_utf8=True).encode()
    files.write(path, text)
    files.write(files.join(out, MANIFEST), json.dumps(about | {"config": _digest(text)}))


def write_split(
    data_set: DataSet, images: Sequence[Checked], stem: str, reader: InputReader
) -> None:
    """Writes the images in shards, and names those in a reader."""
    count = min(math.ceil(sum(image.num_bytes for image in images) / _SHARD_BYTES), len(images))
    counter, masks = Counter("Writing records", len(images)), data_set.has_masks
    for index in range(count):
        own = images[len(images) * index // count : len(images) * (index + 1) // count]
        labelled = (
            image.labelled(data_set.ids, data_set.names, masks) for image in counter.over(own)
        )
        path = f"{stem}-{index:05d}-of-{count:05d}.record"
        write_records(path, map(to_example, labelled))
        reader.tf_record_input_reader.input_path.append(path)


def _is_shard(name: str) -> bool:
    return name.startswith(("train-", "eval-")) and "-of-" in name and name.endswith(".record")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
