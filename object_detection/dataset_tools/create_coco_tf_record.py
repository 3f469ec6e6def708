"""Converts COCO's JSON files to sharded records, with the flags of upstream's script."""

import collections
import contextlib
import json
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from pycocotools import mask as coco_mask

from object_detection._src.base import files, limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.process import script
from object_detection._src.config.keypoint_tasks import COCO_SIGMAS
from object_detection._src.config.text_file import read_text
from object_detection._src.datasets.images import encode_image
from object_detection.dataset_tools._examples import example_of
from object_detection.dataset_tools.tf_record_creation_util import open_sharded_output_tfrecords

logger = logging.getLogger(__name__)

Item = Mapping[str, Any]
# Each split's flag for its images, and its number of shards.
_SPLITS = {"train": ("train", 100), "val": ("val", 50), "testdev": ("test", 50)}


def create_tf_example(
    image: Item,
    annotations_list: Sequence[Item],
    image_dir: str,
    category_index: Mapping[int, Item],
    include_masks: bool = False,
    keypoint_annotations_dict: Mapping[int, Item] | None = None,
) -> tuple[str, tf.train.Example, int, int, int]:
    """Takes an entry of COCO's "images", with its "annotations".

    `keypoint_annotations_dict` holds those of a file with a person's 17 keypoints, by their ids.

    Returns:
        The image's SHA-256, its record, and how many boxes, keypoint annotations and DensePose
        annotations were left out. As upstream, a box is if it is empty or crosses the image's edge.
    """
    size = height, width = image["height"], image["width"]

    def is_kept(item: Item) -> bool:
        x, y, across, down = item["bbox"]
        return across > 0 and down > 0 and x + across <= width and y + down <= height

    kept = list(filter(is_kept, annotations_list))
    lists: dict[str, tuple[str, Sequence[Any]]] = {
        "class/text": (
            "bytes",
            [category_index[int(x["category_id"])]["name"].encode() for x in kept],
        ),
        "is_crowd": ("int64", [x.get("iscrowd", 0) for x in kept]),
        "area": ("float", [x.get("area", 0) for x in kept]),
    }
    if include_masks:
        lists["mask"] = "bytes", [_png(item["segmentation"], size) for item in kept]
    unmatched = 0
    if keypoint_annotations_dict is not None:
        lists |= _keypoints([keypoint_annotations_dict.get(item["id"]) for item in kept], size)
        unmatched = len(keypoint_annotations_dict.keys() - {item["id"] for item in kept})
    key, example = example_of(
        os.path.join(image_dir, image["file_name"]),
        filename=image["file_name"],
        source_id=str(image["id"]),
        size=size,
        boxes=[[y, x, y + h, x + w] for x, y, w, h in (item["bbox"] for item in kept)],
        lists=lists,
    )
    return key, example, len(annotations_list) - len(kept), unmatched, 0


def _png(segmentation: Any, size: tuple[int, int]) -> bytes:
    is_compressed = isinstance(segmentation, dict) and isinstance(segmentation["counts"], str)
    parts = coco_mask.decode(
        segmentation if is_compressed else coco_mask.frPyObjects(segmentation, *size)
    )
    return encode_image(np.atleast_3d(parts).max(axis=2), "PNG")


def _keypoints(items: Sequence[Item | None], size: tuple[int, int]) -> dict[str, tuple[str, Any]]:
    nothing = [0] * 3 * len(COCO_SIGMAS)
    for item in items:
        if item and len(item["keypoints"]) != len(nothing):
            raise UserError(
                f"Annotation {item['id']} has other keypoints than a person's 17. For those, run: "
                "object-detection prepare DATA --task keypoints --out DIR"
            )
    x, y, flags = np.reshape([each["keypoints"] if each else nothing for each in items], (-1, 3)).T
    return {
        "keypoint/x": ("float", x / size[1]),
        "keypoint/y": ("float", y / size[0]),
        "keypoint/visibility": ("int64", flags.astype(int)),
        "keypoint/num": ("int64", [each["num_keypoints"] if each else 0 for each in items]),
        "keypoint/text": ("bytes", [name.encode() for name in COCO_SIGMAS] * len(items)),
    }


@script
def main(argv: Sequence[str], findings: Findings) -> None:
    flags = Flags("Converts COCO's JSON files to sharded records. Each split is optional.")
    flags.switch("include_masks", "Write each object's mask as a PNG.")
    flags.text("output_dir", "Where coco_train.record-* and the others go.")
    for split, (images, _) in _SPLITS.items():
        flags.text(f"{images}_image_dir", "The folder of the images.")
        flags.text(f"{split}_annotations_file", "Their JSON file.")
        flags.text(f"{split}_keypoint_annotations_file", "The JSON file with their keypoints.")
    given = flags.parse(argv, ["output_dir"], findings)
    if not (splits := [x for x in _SPLITS if given[f"{x}_annotations_file"].value]):
        raise UserError("Give --train_annotations_file, or another split's. See --help.")
    files.make_folder(given.output_dir)
    for split in splits:
        path = given[f"{split}_annotations_file"].value
        try:
            _convert(given, split, path)
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} is not as COCO's ({error!r}). Try: object-detection prepare"
            ) from None


def _convert(given: Any, split: str, path: str) -> None:
    (images, shards), content = _SPLITS[split], _read(path)
    categories, objects = {item["id"]: item for item in content["categories"]}, _by_image(content)
    keypoints_path = given[f"{split}_keypoint_annotations_file"].value
    keypoints = _by_image(_read(keypoints_path)) if keypoints_path else None
    out, skipped = files.join(given.output_dir, f"coco_{split}.record"), 0
    with contextlib.ExitStack() as stack:
        writers = open_sharded_output_tfrecords(stack, out, shards)
        for index, image in enumerate(content["images"]):
            _, example, count, *_ = create_tf_example(
                image,
                objects.pop(image["id"], []),
                given[f"{images}_image_dir"].value or "",
                categories,
                given.include_masks,
                None if keypoints is None else {x["id"]: x for x in keypoints[image["id"]]},
            )
            writers[index % shards].write(example.SerializeToString())
            skipped += count
    logger.info("Wrote %d images to %s-?????-of-%05d", len(content["images"]), out, shards)
    if skipped := skipped + sum(map(len, objects.values())):
        logger.warning(
            "Boxes left out of %s: %d. They are empty, cross their image's edge or have no image. "
            "`object-detection prepare` clips such boxes, and lists each.",
            path,
            skipped,
        )


def _read(path: str) -> Any:
    return json.loads(read_text(path, "annotation file", limits.ANNOTATION_FILE_BYTES))


def _by_image(content: Item) -> dict[Any, list[Item]]:
    by_image = collections.defaultdict(list)
    for item in content.get("annotations", ()):
        by_image[item["image_id"]].append(item)
    return by_image


if __name__ == "__main__":
    sys.exit(main())
