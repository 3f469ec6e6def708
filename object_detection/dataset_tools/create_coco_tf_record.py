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
from object_detection._src.base.wording import counted
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.process import script
from object_detection._src.config.text_file import read_text
from object_detection._src.data.images.codec import encode_image
from object_detection._src.structures.skeleton import COCO_SIGMAS
from object_detection.dataset_tools._examples import example_of
from object_detection.dataset_tools.tf_record_creation_util import open_sharded_output_tfrecords

logger = logging.getLogger(__name__)

Item = Mapping[str, Any]
# For each split: the prefix of its --*_image_dir flag, and its number of shards.
_SPLITS = {"train": ("train", 100), "val": ("val", 50), "testdev": ("test", 50)}
_COCO_KEYPOINT_NAMES = [name.encode() for name in COCO_SIGMAS]


def create_tf_example(
    image: Item,
    annotations_list: Sequence[Item],
    image_dir: str,
    category_index: Mapping[int, Item],
    include_masks: bool = False,
    keypoint_annotations_dict: Mapping[int, Item] | None = None,
    densepose_annotations_dict: Mapping[int, Item] | None = None,
    remove_non_person_annotations: bool = False,
    remove_non_person_images: bool = False,
) -> tuple[str, tf.train.Example | None, int, int, int]:
    """Converts a COCO image and its annotations to a `tf.train.Example`.

    As upstream, a box is skipped if it is empty or extends past the image's right or bottom edge.
    A box that extends past the left or top edge is kept, with its negative coordinates.

    Args:
        image: An item of the COCO file's "images".
        annotations_list: The items of "annotations" that belong to the image.
        image_dir: The folder that holds the image file.
        category_index: The items of "categories", keyed by id.
        include_masks: Whether to store each object's mask as a PNG.
        keypoint_annotations_dict: The image's annotations from a file with COCO's 17 person
            keypoints, keyed by annotation id.
        densepose_annotations_dict: Must be None. DensePose is not supported.
        remove_non_person_annotations: Whether to skip the objects of every class except "person".
        remove_non_person_images: Whether to return None as the record of an image without people.

    Returns:
        The image's SHA-256 digest, the record, and the numbers of skipped boxes, skipped keypoint
        annotations and skipped DensePose annotations. The last number is always 0.
    """
    if densepose_annotations_dict is not None:
        raise UserError("DensePose is not supported. Leave out densepose_annotations_dict.")
    height = image["height"]
    width = image["width"]
    size = (height, width)

    def class_name(item: Item) -> str:
        return category_index[int(item["category_id"])]["name"]

    def is_kept(item: Item) -> bool:
        if remove_non_person_annotations and class_name(item) != "person":
            return False
        x, y, box_width, box_height = item["bbox"]
        has_area = box_width > 0 and box_height > 0
        return has_area and x + box_width <= width and y + box_height <= height

    kept = list(filter(is_kept, annotations_list))
    class_texts = [class_name(item).encode() for item in kept]
    lists: dict[str, tuple[str, Sequence[Any]]] = {
        "class/text": ("bytes", class_texts),
        "is_crowd": ("int64", [int(item.get("iscrowd", 0)) for item in kept]),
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
    skipped = len(annotations_list) - len(kept)
    if remove_non_person_images and b"person" not in class_texts:
        return key, None, skipped, unmatched, 0
    return key, example, skipped, unmatched, 0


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
    """Returns an image's keypoint features, as a dict from feature name to (type, values).

    Args:
        items: Each object's keypoint annotation, or None for an object without keypoints.
        size: The image's height and width, by which the coordinates are normalized.
    """
    unlabelled = [0] * 3 * len(COCO_SIGMAS)
    for item in items:
        if item and len(item["keypoints"]) != len(unlabelled):
            raise UserError(
                f"Annotation {item['id']} has {len(item['keypoints']) // 3} keypoints, but this "
                "script supports only COCO's 17 person keypoints. For other keypoints, run: "
                "object-detection prepare DATA --task keypoints --out DIR"
            )
    values = [item["keypoints"] if item else unlabelled for item in items]
    x, y, visibility = np.reshape(values, (-1, 3)).T
    return {
        "keypoint/x": ("float", x / size[1]),
        "keypoint/y": ("float", y / size[0]),
        "keypoint/visibility": ("int64", visibility.astype(int)),
        "keypoint/num": ("int64", [item["num_keypoints"] if item else 0 for item in items]),
        "keypoint/text": ("bytes", _COCO_KEYPOINT_NAMES * len(items)),
    }


@script
def main(argv: Sequence[str], findings: Findings) -> None:
    """Converts each split for which an annotations file is given on the command line."""
    flags = Flags("Converts COCO JSON files to sharded TFRecords. Each split is optional.")
    flags.switch("include_masks", "Store each object's mask as a PNG.")
    flags.switch("remove_non_person_annotations", "Leave out all objects except people.")
    flags.switch("remove_non_person_images", "Leave out the images without a person.")
    flags.text("output_dir", "The folder for the TFRecord files, such as coco_train.record-*.")
    for split, (flag_prefix, _) in _SPLITS.items():
        flags.text(f"{flag_prefix}_image_dir", f"The folder of the {split} images.")
        flags.text(f"{split}_annotations_file", f"The COCO JSON file of the {split} images.")
        flags.text(
            f"{split}_keypoint_annotations_file",
            f"The COCO JSON file with the person keypoints of the {split} images.",
        )
    options = flags.parse(argv, ["output_dir"], findings)
    splits = [split for split in _SPLITS if options[f"{split}_annotations_file"].value]
    if not splits:
        raise UserError(
            "No annotations file was given. Pass --train_annotations_file, --val_annotations_file "
            "or --testdev_annotations_file."
        )
    files.make_folder(options.output_dir)
    for split in splits:
        flag_prefix, num_shards = _SPLITS[split]
        path = options[f"{split}_annotations_file"].value
        try:
            _create_tf_record_from_coco_annotations(
                path,
                options[f"{flag_prefix}_image_dir"].value or "",
                files.join(options.output_dir, f"coco_{split}.record"),
                options.include_masks,
                num_shards,
                options[f"{split}_keypoint_annotations_file"].value,
                remove_non_person_annotations=options.remove_non_person_annotations,
                remove_non_person_images=options.remove_non_person_images,
            )
        except UserError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} is not a valid COCO annotations file ({error!r}). Correct the file, or "
                "run `object-detection prepare`, which reads more formats."
            ) from None


def _create_tf_record_from_coco_annotations(
    annotations_file: str,
    image_dir: str,
    output_path: str,
    include_masks: bool,
    num_shards: int,
    keypoint_annotations_file: str | None = None,
    *,
    remove_non_person_annotations: bool = False,
    remove_non_person_images: bool = False,
) -> None:
    """Converts one COCO file to TFRecord shards, named like `<output_path>-00000-of-00010`.

    This function keeps the name and the arguments that it has upstream, because users' scripts call
    it directly to convert a single split.
    """
    content = _read_json(annotations_file)
    categories = {item["id"]: item for item in content["categories"]}
    objects = _annotations_by_image(content)
    keypoints = None
    if keypoint_annotations_file:
        keypoints = _annotations_by_image(_read_json(keypoint_annotations_file))
    written = 0
    skipped = 0
    with contextlib.ExitStack() as stack:
        writers = open_sharded_output_tfrecords(stack, output_path, num_shards)
        for index, image in enumerate(content["images"]):
            keypoints_by_id = None
            if keypoints is not None:
                keypoints_by_id = {item["id"]: item for item in keypoints[image["id"]]}
            _, example, count, *_ = create_tf_example(
                image,
                objects.pop(image["id"], []),
                image_dir,
                categories,
                include_masks,
                keypoints_by_id,
                remove_non_person_annotations=remove_non_person_annotations,
                remove_non_person_images=remove_non_person_images,
            )
            skipped += count
            if example is not None:
                writers[index % num_shards].write(example.SerializeToString())
                written += 1
    logger.info("Wrote %d images to %s-?????-of-%05d", written, output_path, num_shards)
    skipped += sum(map(len, objects.values()))  # The remaining annotations have no image.
    if skipped:
        reasons = "are empty, cross the image's right or bottom edge, or have no image"
        if remove_non_person_annotations:
            reasons = f"are not people, {reasons}"
        logger.warning(
            "The conversion of %s left out %s. Boxes are left out if they %s. `object-detection "
            "prepare` clips boxes to the image instead, and lists each one.",
            annotations_file,
            counted(skipped, "box"),
            reasons,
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
