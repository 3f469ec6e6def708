"""Detects whether a data set has changed since the `prepare` command converted it to TFRecords."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence

import numpy as np

from object_detection._src.artifacts import prepared
from object_detection._src.artifacts.prepared import Manifest
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked
from object_detection._src.config.label_map import read_label_map
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Ledger
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.similar_names import comparison_key
from object_detection._src.data.ingest.split_data import SplitData, read_data
from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.data.sources.description import DataSource, is_plain, of_paths, paths_in

logger = logging.getLogger(__name__)


def listing(folders: Sequence[Folder]) -> str:
    """Returns a hash of the paths and modification times of the local files in `folders`.

    A different hash at a later time shows that files were added, removed or modified.
    """
    digest = hashlib.sha256()
    for folder in folders:
        paths = filter(os.path.isfile, (folder.root, *folder.images, *folder.files))
        times = {folder.relative(path): os.path.getmtime(path) for path in paths}
        digest.update(json.dumps(sorted(times.items())).encode())
        if folder.named_file:  # Two annotation files of one folder are different data.
            digest.update(json.dumps(folder.relative(folder.named_file)).encode())
    return digest.hexdigest()


def is_untouched(source: DataSource, manifest: Manifest) -> bool:
    """Returns whether the data in `source` is unmodified since the `prepare` command read it.

    Only file paths and modification times are compared. The result is always False for data that
    cannot be checked in this way: remote data, data in memory, and a `Dataset` that has its own
    reading options.
    """
    if not is_plain(source) or any(map(files.scheme, paths_in(source))):
        return False
    return listing(_list_files(source, manifest)) == manifest.listing


def read_again(source: DataSource, out: str, manifest: Manifest) -> SplitData:
    """Reads the data set at `source` with the options that the `prepare` command used for it.

    `out` is the folder that `prepare` wrote, and `manifest` holds the options that it saved.
    """
    label_map_path = files.join(out, prepared.LABEL_MAP)
    label_map = None
    if files.exists(label_map_path):
        label_map = read_label_map(label_map_path)
    return read_data(
        source,
        Findings(is_quiet=True),
        train_split=manifest.train_split,
        eval_split=manifest.eval_split,
        with_keypoints=manifest.task == "keypoints",
        earlier_classes=label_map,
        reading=picked(ReadingOptions, manifest.reading),
        each_labels_all=manifest.labelled_classes is not None,
    )


def has_changed(data_set: SplitData, out: str, manifest: Manifest) -> bool:
    """Returns whether `data_set` has changed since `prepare` converted it into the folder `out`."""
    if manifest.has_comparable_fingerprint:
        return data_set.fingerprint(with_masks=manifest.task == "masks") != manifest.fingerprint
    return _has_labels_beyond_records(data_set, out, is_tiled=bool(manifest.tile))


def check_prepared(out: str) -> None:
    """Warns if the data has changed since the `prepare` command converted it to TFRecords.

    `out` is the folder that `prepare` wrote the TFRecords to.

    Raises:
        UserError: The data has changed, and the TFRecords were written into the data's own folder.
    """
    manifest = prepared.read_manifest(out)
    if manifest is None:
        return
    paths = [out if path in ("", manifest.folder) else path for path in manifest.sources]
    is_in_place = out in paths
    source = of_paths(paths)
    if any(files.scheme(path) or not files.exists(path) for path in paths):
        return
    folders = _list_files(source, manifest)
    if listing(folders) == manifest.listing:
        return
    if not all(folder.files for folder in folders):
        return  # Only the records were kept.
    # Copying the data or adding an unrelated file also changes the listing, so compare the content.
    try:
        is_stale = has_changed(read_again(source, out, manifest), out, manifest)
    except UserError:
        is_stale = bool(manifest.source) and all(folder.images for folder in folders)
    if not is_stale:
        return
    problem = f"The images or labels in {source} have changed since {out} was prepared."
    if is_in_place:
        raise UserError(f"{problem} Run `object-detection prepare` again.")
    logger.warning(
        "%s The older records are used. To update them, run `object-detection prepare` again.",
        problem,
    )


def _list_files(source: DataSource, manifest: Manifest) -> list[Folder]:
    """Lists the files under each path of `source`, with the reading options that `prepare` used."""
    options = picked(ReadingOptions, manifest.reading)
    return [Folder(path, Ledger(Findings()), options) for path in paths_in(source)]


def _has_labels_beyond_records(data_set: SplitData, out: str, *, is_tiled: bool) -> bool:
    """Returns whether `data_set` has an annotated object missing from the TFRecords in `out`.

    Objects are compared by class and box. If the images were cut into tiles (`is_tiled`), only
    classes are compared.
    """

    def object_key(name: str, box: np.ndarray) -> tuple[str, bytes]:
        if is_tiled:
            return comparison_key(name), b""
        return comparison_key(name), box.astype(np.float32).tobytes()

    label_map = read_label_map(files.join(out, prepared.LABEL_MAP))
    names = label_map.names()
    parse = ExampleParser(label_map.ids_by_text())
    index = RecordIndex(
        sorted(path for path in prepared.own_files(out) if path.endswith(".record"))
    )
    stored: set[tuple[str, bytes]] = set()
    for number in range(len(index)):
        instances = parse(index.read(number)).instances
        for class_id, box in zip(instances.classes, instances.boxes, strict=True):
            stored.add(object_key(names[class_id], box))
    return any(
        object_key(data_set.names[data_set.ids[shape.name]], box) not in stored
        for sample in (*data_set.training, *data_set.evaluation)
        for shape, box in zip(sample.shapes, sample.boxes, strict=True)
        if not shape.is_crowd
    )
