"""Writes the output folder of `prepare`: TFRecords, a label map, a config and metadata files."""

import contextlib
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from google.protobuf import text_format

from object_detection._src.artifacts import prepared
from object_detection._src.artifacts.prepared import CONFIG, LABEL_MAP, Manifest
from object_detection._src.base import files
from object_detection._src.base.outputs import ownership
from object_detection._src.base.outputs.ownership import back_up
from object_detection._src.base.outputs.staging import staged
from object_detection._src.config.label_map import label_map_text
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.split_data import SplitData
from object_detection._src.data.records.earlier_records import EarlierRecords
from object_detection._src.data.records.examples import ExampleParser, MaskType
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.data.records.shards import write_split
from object_detection._src.data.splits.choice import as_training_images
from object_detection._src.recipes.old_classes import OldData
from object_detection.protos.input_reader_pb2 import PNG_MASKS, InputReader
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

# The new images and the earlier records each get at least this share of the training batches.
_MIN_SHARE = 0.3


@dataclass(frozen=True, kw_only=True)
class PreparedData:
    """Everything that `write_prepared` saves: the data set, the config and their metadata."""

    data_set: SplitData
    # The ids of the classes that `data_set` is labelled for. None means all.
    labelled_classes: frozenset[int] | None
    old_data: OldData | None  # The earlier run's records to mix in.
    config: TrainEvalPipelineConfig  # Without input readers.
    manifest: Manifest


def write_prepared(data: PreparedData, out: str, *, overwrite: bool) -> None:
    """Writes the TFRecords, label map, config and metadata files into the folder `out`.

    Earlier output in `out` is replaced only if writing succeeds.
    """
    with _replacing(out, overwrite=overwrite) as draft:
        config = TrainEvalPipelineConfig()
        config.CopyFrom(data.config)
        old_training = None
        old_evaluation = None
        if data.old_data:
            old_training = data.old_data.training
            old_evaluation = data.old_data.evaluation
        training = data.data_set.training
        evaluation = data.data_set.evaluation
        _write_split_records(
            data, "train", training, old_training, config.train_input_reader, draft
        )
        if evaluation or old_evaluation:
            reader = config.eval_input_reader.add()
            _write_split_records(data, "eval", evaluation, old_evaluation, reader, draft)
        contents = {
            CONFIG: text_format.MessageToString(config, as_utf8=True),
            LABEL_MAP: label_map_text(data.data_set.names),
            prepared.INVENTORY: data.data_set.ledger.as_json_lines(),
            prepared.MANIFEST: data.manifest.to_json(),
        }
        for name, content in contents.items():
            files.write(os.path.join(draft, name), content)
        as_training_images(training).write(os.path.join(draft, prepared.TRAINING_IMAGES))


def _write_split_records(
    data: PreparedData,
    split: str,
    samples: Sequence[CheckedSample],
    old_records: EarlierRecords | None,
    reader: InputReader,
    draft: str,
) -> None:
    """Writes the TFRecords of one split, "train" or "eval", and configures `reader` to read them.

    The files go into the temporary folder `draft`, but `reader` gets their final paths.
    `old_records` are an earlier run's records, which are written as additional shards.
    """
    data_set = data.data_set
    manifest = data.manifest
    with_masks = manifest.task == "masks"
    num_keypoints = 0
    if data_set.skeleton:
        num_keypoints = len(data_set.skeleton.names)
    new_shards = write_split(
        data_set,
        samples,
        os.path.join(draft, split),
        with_masks=with_masks,
        tile=manifest.tile if split == "train" else 0,
        labelled_classes=data.labelled_classes,
    )
    old_shards = []
    if old_records:
        mask_type: MaskType | None = "PNG_MASKS" if with_masks else None
        parser = ExampleParser(mask_type=mask_type, num_keypoints=num_keypoints)
        stem = os.path.join(draft, f"{split}-earlier")
        old_shards = old_records.write(stem, data_set.names, parser)
    for shard in (*new_shards, *old_shards):
        path = files.join(manifest.folder, os.path.basename(shard))
        reader.tf_record_input_reader.input_path.append(path)
    reader.label_map_path = files.join(manifest.folder, LABEL_MAP)
    if with_masks:
        reader.load_instance_masks = True
        reader.mask_type = PNG_MASKS
    if num_keypoints:
        reader.num_keypoints = num_keypoints
    if old_shards and split == "train":
        reader.sample_from_datasets_weights.extend(_shard_weights(new_shards, old_shards))


def _shard_weights(new_shards: Sequence[str], old_shards: Sequence[str]) -> list[float]:
    """Returns a sampling weight for each TFRecord shard: first `new_shards`, then `old_shards`.

    The new shards hold the new data, and the old shards hold an earlier run's data. The weights
    oversample the smaller of the two, so that it makes up `_MIN_SHARE` of the training examples.
    The list is empty if neither needs oversampling.
    """
    new_sizes = [len(RecordIndex([shard])) for shard in new_shards]
    old_sizes = [len(RecordIndex([shard])) for shard in old_shards]
    natural_share = sum(new_sizes) / (sum(new_sizes) + sum(old_sizes))
    new_share = min(max(natural_share, _MIN_SHARE), 1 - _MIN_SHARE)
    if new_share == natural_share:
        return []
    new_weights = [new_share * size / sum(new_sizes) for size in new_sizes]
    old_weights = [(1 - new_share) * size / sum(old_sizes) for size in old_sizes]
    return new_weights + old_weights


@contextlib.contextmanager
def _replacing(out: str, *, overwrite: bool) -> Iterator[str]:
    """Yields a temporary folder for the files of `prepare`, and on success moves them to `out`.

    The new files replace those that an earlier `prepare` wrote to `out`. If the user has edited the
    old config or label map, it is backed up first. Old files that have no new version are removed,
    unless the user has edited them.
    """
    own = prepared.own_files(out)
    unchanged = ownership.written_by_us(out)
    listed = ownership.claims_in(out) or {}
    edited = []
    for name in (CONFIG, LABEL_MAP):
        path = files.join(out, name)
        if path in own and path not in unchanged and (name in listed or overwrite):
            edited.append(name)
    expected = [name for name in (CONFIG, LABEL_MAP, prepared.MANIFEST) if name not in edited]
    backups = {}
    try:
        with staged(out, expected=expected, overwrite=overwrite) as draft:
            yield draft
            written = {files.join(out, name) for name in os.listdir(draft)}
            for path in (files.join(out, name) for name in edited):
                backups[path] = back_up(path)
                files.remove(path)
    except BaseException:
        for path, backup in backups.items():
            files.commit(backup, path)
        raise
    for path, backup in backups.items():
        logger.info("You had edited %s, so it was backed up as %s", os.path.basename(path), backup)
    for path in (own & unchanged) - written:
        files.remove(path)
