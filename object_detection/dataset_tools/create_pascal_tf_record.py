"""Converts a VOCdevkit folder to records, with the flags of upstream's script."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import tensorflow as tf

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.process import script
from object_detection._src.datasets.writer import write_records
from object_detection.dataset_tools._examples import example_of
from object_detection.utils import dataset_util, label_map_util


def dict_to_tf_example(
    data: Mapping[str, Any],
    dataset_directory: str,
    label_map_dict: Mapping[str, int],
    ignore_difficult_instances: bool = False,
    image_subdirectory: str = "JPEGImages",
) -> tf.train.Example:
    """Takes the "annotation" that `dataset_util.recursive_parse_xml_to_dict` returns.

    The image is `dataset_directory`/FOLDER/`image_subdirectory`/FILENAME, by the annotation's tags.
    """
    filename, size = data["filename"], (int(data["size"]["height"]), int(data["size"]["width"]))
    if min(size) < 1:
        raise UserError(f"The size of {filename} is {size}. `object-detection prepare` mends that.")
    objects = [
        each
        for each in data.get("object", ())
        if not (ignore_difficult_instances and int(each.get("difficult") or 0))
    ]
    for name in (each["name"] for each in objects if each["name"] not in label_map_dict):
        advice = did_you_mean(name, label_map_dict) or " Add it there."
        raise UserError(f"{filename} has a {name!r}, which is not in the label map.{advice}")
    return example_of(
        os.path.join(dataset_directory, data.get("folder") or "", image_subdirectory, filename),
        filename=filename,
        source_id=filename,
        size=size,
        boxes=[[float(x["bndbox"][e]) for e in ("ymin", "xmin", "ymax", "xmax")] for x in objects],
        lists={
            "class/text": ("bytes", [each["name"].encode() for each in objects]),
            "class/label": ("int64", [label_map_dict[each["name"]] for each in objects]),
            "difficult": (
                "int64",
                [int(bool(int(each.get("difficult") or 0))) for each in objects],
            ),
            "truncated": ("int64", [int(each.get("truncated") or 0) for each in objects]),
            "view": ("bytes", [(each.get("pose") or "").encode() for each in objects]),
        },
    )[1]


@script
def main(argv: Sequence[str], findings: Findings) -> None:
    flags = Flags("Converts a VOCdevkit folder to records.")
    flags.text("data_dir", "The folder that holds VOC2007 or VOC2012.")
    flags.text("set", "train (default), val, trainval or test.")
    flags.text("annotations_dir", "Within a year's folder. The default is Annotations.")
    flags.text("year", "VOC2007 (default), VOC2012, or merged for both.")
    flags.text("output_path", "The file to write.")
    flags.text("label_map_path", "The label map.")
    flags.switch("ignore_difficult_instances", "Leave out the objects that are marked difficult.")
    given = flags.parse(argv, ["data_dir", "output_path", "label_map_path"], findings)
    write_records(given.output_path, _examples(given))
    logging.getLogger(__name__).info("Wrote %s", given.output_path)


def _examples(given: Any) -> Iterator[tf.train.Example]:
    ids, split = label_map_util.get_label_map_dict(given.label_map_path), given.set or "train"
    for year in ("VOC2007", "VOC2012") if given.year == "merged" else [given.year or "VOC2007"]:
        root = os.path.join(given.data_dir, year)
        # Each class's list names every image. Upstream reads the first class's.
        own, usual = (f"{root}/ImageSets/Main/{x}{split}.txt" for x in ("aeroplane_", ""))
        for stem in dataset_util.read_examples_list(own if files.exists(own) else usual):
            path = os.path.join(root, given.annotations_dir or "Annotations", f"{stem}.xml")
            if not files.exists(path):
                raise paths.not_found(path)
            try:
                data = dataset_util.recursive_parse_xml_to_dict(
                    ElementTree.fromstring(files.read(path))
                )
                example = dict_to_tf_example(
                    data["annotation"], given.data_dir, ids, given.ignore_difficult_instances
                )
            except (ElementTree.ParseError, LookupError, TypeError, ValueError) as error:
                raise UserError(
                    f"{path} is no VOC annotation ({error!r}). Try: object-detection prepare"
                ) from None
            yield example


if __name__ == "__main__":
    sys.exit(main())
