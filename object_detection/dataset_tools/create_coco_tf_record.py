"""Converts COCO JSON files to sharded TFRecords, with the flags of upstream's script."""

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
# For each split: the prefix of its --*_image_dir flag, and its number of shards.
_SPLITS = {"train": ("train", 100), "val": ("val", 50), "testdev": ("test", 50)}


def create_tf_example(
    image: Item,
    annotations_list: Sequence[Item],
    image_dir: str,
    category_index: Mapping[int, Item],
    include_masks: bool = False,
    keypoint_annotations_dict: Mapping[int, Item] | None = None,
) -> tuple[str, tf.train.Example, int, int, int]:
    """Converts a COCO image and its annotations to a `tf.train.Example`.

    As upstream, a box is skipped if it is empty or extends past the image's right or bottom edge.

    Args:
        image: An item of the COCO file's "images".
        annotations_list: The items of "annotations" that belong to the image.
        image_dir: The folder that holds the image file.
        category_index: The items of "categories", keyed by id.
        include_masks: Whether to store each object's mask as a PNG.
        keypoint_annotations_dict: The image's annotations from a file with COCO's 17 person
            keypoints, keyed by annotation id.

    Returns:
        The image's SHA-256 digest, the record, and the numbers of skipped boxes, skipped keypoint
        annotations and skipped DensePose annotations. The last number is always 0.
    """
    height = image["height"]
    width = image["width"]
    size = (height, width)

    def is_kept(item: Item) -> bool:
        x, y, box_width, box_height = item["bbox"]
        has_area = box_width > 0 and box_height > 0
        return has_area and x + box_width <= width and y + box_height <= height

    kept = list(filter(is_kept, annotations_list))
    class_texts = [category_index[int(item["category_id"])]["name"].encode() for item in kept]
    lists: dict[str, tuple[str, Sequence[Any]]] = {
        "class/text": ("bytes", class_texts),
        "is_crowd": ("int64", [item.get("iscrowd", 0) for item in kept]),
        "area": ("float", [item.get("area", 0) for item in kept]),
    }
    if include_masks:
        lists["mask"] = "bytes", [_mask_png(item["segmentation"], size) for item in kept]
    unmatched = 0
    if keypoint_annotations_dict is not None:
        keypoint_items = [keypoint_annotations_dict.get(item["id"]) for item in kept]
        lists |= _keypoint_features(keypoint_items, size)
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


def _mask_png(segmentation: Any, size: tuple[int, int]) -> bytes:
    """Encodes COCO polygons or RLE as a PNG mask of the whole image, of `size` (height, width)."""
    is_compressed = isinstance(segmentation, dict) and isinstance(segmentation["counts"], str)
    rle = segmentation
    if not is_compressed:
        rle = coco_mask.frPyObjects(segmentation, *size)
    parts = np.atleast_3d(coco_mask.decode(rle))
    return encode_image(parts.max(axis=2), "PNG")


def _keypoint_features(
    items: Sequence[Item | None], size: tuple[int, int]
) -> dict[str, tuple[str, Any]]:
    """Returns an image's keypoint features, in the form of `example_of`'s `lists`.

    Args:
        items: Each object's keypoint annotation, or None for an object without keypoints.
        size: The image's height and width, by which the coordinates are normalized.
    """
    unlabelled = [0] * 3 * len(COCO_SIGMAS)
    for item in items:
        if item and len(item["keypoints"]) != len(unlabelled):
            raise UserError(
                f"Annotation {item['id']} has other keypoints than a person's 17. For those, run: "
                "object-detection prepare DATA --task keypoints --out DIR"
            )
    values = [item["keypoints"] if item else unlabelled for item in items]
    x, y, visibility = np.reshape(values, (-1, 3)).T
    return {
        "keypoint/x": ("float", x / size[1]),
        "keypoint/y": ("float", y / size[0]),
        "keypoint/visibility": ("int64", visibility.astype(int)),
        "keypoint/num": ("int64", [item["num_keypoints"] if item else 0 for item in items]),
        "keypoint/text": ("bytes", [name.encode() for name in COCO_SIGMAS] * len(items)),
    }


@script
def main(argv: Sequence[str], findings: Findings) -> None:
    """Converts each split for which an annotations file is given on the command line."""
    flags = Flags("Converts COCO's JSON files to sharded records. Each split is optional.")
    flags.switch("include_masks", "Write each object's mask as a PNG.")
    flags.text("output_dir", "Where coco_train.record-* and the others go.")
    for split, (flag_prefix, _) in _SPLITS.items():
        flags.text(f"{flag_prefix}_image_dir", "The folder of the images.")
        flags.text(f"{split}_annotations_file", "Their JSON file.")
        flags.text(f"{split}_keypoint_annotations_file", "The JSON file with their keypoints.")
    options = flags.parse(argv, ["output_dir"], findings)
    splits = [split for split in _SPLITS if options[f"{split}_annotations_file"].value]
    if not splits:
        raise UserError("Give --train_annotations_file, or another split's. See --help.")
    files.make_folder(options.output_dir)
    for split in splits:
        path = options[f"{split}_annotations_file"].value
        try:
            _convert_split(options, split, path)
        except UserError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} is not as COCO's ({error!r}). Try: object-detection prepare"
            ) from None


def _convert_split(options: Any, split: str, path: str) -> None:
    """Writes the shards of `split` from the COCO file at `path`. `options` are the parsed flags."""
    flag_prefix, shards = _SPLITS[split]
    image_dir = options[f"{flag_prefix}_image_dir"].value or ""
    content = _read_json(path)
    categories = {item["id"]: item for item in content["categories"]}
    objects = _annotations_by_image(content)
    keypoints_path = options[f"{split}_keypoint_annotations_file"].value
    keypoints = None
    if keypoints_path:
        keypoints = _annotations_by_image(_read_json(keypoints_path))
    out = files.join(options.output_dir, f"coco_{split}.record")
    skipped = 0
    with contextlib.ExitStack() as stack:
        writers = open_sharded_output_tfrecords(stack, out, shards)
        for index, image in enumerate(content["images"]):
            annotations = objects.pop(image["id"], [])
            keypoints_by_id = None
            if keypoints is not None:
                keypoints_by_id = {item["id"]: item for item in keypoints[image["id"]]}
            _, example, count, *_ = create_tf_example(
                image, annotations, image_dir, categories, options.include_masks, keypoints_by_id
            )
            writers[index % shards].write(example.SerializeToString())
            skipped += count
    logger.info("Wrote %d images to %s-?????-of-%05d", len(content["images"]), out, shards)
    skipped += sum(map(len, objects.values()))  # The remaining annotations have no image.
    if skipped:
        logger.warning(
            "Boxes left out of %s: %d. They are empty, cross their image's edge or have no image. "
            "`object-detection prepare` clips such boxes, and lists each.",
            path,
            skipped,
        )


def _read_json(path: str) -> Any:
    return json.loads(read_text(path, "annotation file", limits.ANNOTATION_FILE_BYTES))


def _annotations_by_image(content: Item) -> dict[Any, list[Item]]:
    by_image = collections.defaultdict(list)
    for item in content.get("annotations", ()):
        by_image[item["image_id"]].append(item)
    return by_image


if __name__ == "__main__":
    sys.exit(main())
