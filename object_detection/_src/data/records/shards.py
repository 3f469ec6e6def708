"""Writes one split of a data set as TFRecord files of a bounded size."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Collection, Iterator, Sequence

from object_detection._src.base.progress import Counter
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.split_data import SplitData
from object_detection._src.data.records.record_images import labelled_image
from object_detection._src.data.records.tiling import cut_into_tiles
from object_detection._src.data.records.writer import LabelledImage, to_example, write_records

_SHARD_BYTES = 128 * 2**20


def write_split(
    data_set: SplitData,
    samples: Sequence[CheckedSample],
    stem: str,
    *,
    with_masks: bool,
    tile: int = 0,
    labelled_classes: Collection[int] | None = None,
) -> list[str]:
    """Writes images and their labels as TFRecord shards, and returns the shards' paths.

    Args:
        data_set: The data set, which provides the classes and the keypoint names.
        samples: The images to write.
        stem: The prefix of each shard's path.
        with_masks: Whether to write instance masks.
        tile: If not 0, each image is cut into square tiles of this many pixels per side.
        labelled_classes: The ids of the classes that the annotations cover, or None for all
            classes.
    """
    num_bytes = sum(sample.picture.num_bytes for sample in samples)
    count = min(math.ceil(num_bytes / _SHARD_BYTES), len(samples))
    shards = [f"{stem}-{index:05d}-of-{count:05d}.record" for index in range(count)]
    images = _labelled_images(
        data_set, samples, with_masks=with_masks, labelled_classes=labelled_classes
    )
    for index, shard in enumerate(shards):
        length = len(samples) * (index + 1) // count - len(samples) * index // count
        shard_images: Iterator[LabelledImage] = itertools.islice(images, length)
        if tile:
            shard_images = (
                piece for image in shard_images for piece in cut_into_tiles(image, tile)
            )
        write_records(shard, map(to_example, shard_images))
    return shards


def _labelled_images(
    data_set: SplitData,
    samples: Sequence[CheckedSample],
    *,
    with_masks: bool,
    labelled_classes: Collection[int] | None,
) -> Iterator[LabelledImage]:
    """Yields each image with its labels and a unique `source_id`, ready to write to a TFRecord.

    The `filename` field is the image's file name. If several images share that name, it is the
    image's relative path instead.
    """
    uses = collections.Counter(text for sample in samples for text in {sample.name, sample.path})
    keypoint_names = data_set.skeleton.names if data_set.skeleton else ()
    for number, sample in enumerate(Counter("Writing records", len(samples)).over(samples)):
        image = labelled_image(
            sample,
            data_set.ids,
            data_set.names,
            with_masks=with_masks,
            keypoint_names=keypoint_names,
            labelled_classes=labelled_classes,
        )
        filename = sample.name if uses[sample.name] == 1 else sample.path
        source_id = filename if uses[filename] == 1 else f"{filename}#{number}"
        yield dataclasses.replace(image, filename=filename, source_id=source_id)
