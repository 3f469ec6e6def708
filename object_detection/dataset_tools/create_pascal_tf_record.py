"""Converts a PASCAL VOCdevkit folder to a TFRecord file, with the flags of upstream's script."""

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
from object_detection._src.data.records.writer import write_records
from object_detection.dataset_tools._examples import example_of
from object_detection.utils import dataset_util, label_map_util


def dict_to_tf_example(
    data: Mapping[str, Any],
    dataset_directory: str,
    label_map_dict: Mapping[str, int],
    ignore_difficult_instances: bool = False,
    image_subdirectory: str = "JPEGImages",
) -> tf.train.Example:
    """Converts a parsed PASCAL VOC annotation and its image to a `tf.train.Example`.

    The image is read from `dataset_directory`/FOLDER/`image_subdirectory`/FILENAME, where FOLDER
    and FILENAME are the annotation's <folder> and <filename>.

    Args:
        data: The "annotation" item of the result of `dataset_util.recursive_parse_xml_to_dict`.
        dataset_directory: The root folder of the data set.
        label_map_dict: The class ids by name.
        ignore_difficult_instances: Whether to leave out objects that are marked difficult.
        image_subdirectory: The name of the folder that holds the images.
    """
    filename = data["filename"]
    size = (int(data["size"]["height"]), int(data["size"]["width"]))
    if min(size) < 1:
        raise UserError(
            f"The annotation of {filename} gives its height and width as {size}. Correct <size>, "
            "or run `object-detection prepare`, which reads the size from the image."
        )
    objects = [
        item
        for item in data.get("object", ())
        if not (ignore_difficult_instances and _is_difficult(item))
    ]
    for item in objects:
        name = item["name"]
        if name not in label_map_dict:
            advice = did_you_mean(name, label_map_dict) or " Add the class to the label map."
            raise UserError(
                f"{filename} has an object of class {name!r}, which is not in the label map."
                f"{advice}"
            )
    edges = ("ymin", "xmin", "ymax", "xmax")
    _, example = example_of(
        os.path.join(dataset_directory, data.get("folder") or "", image_subdirectory, filename),
        filename=filename,
        source_id=filename,
        size=size,
        boxes=[[float(item["bndbox"][edge]) for edge in edges] for item in objects],
        lists={
            "class/text": ("bytes", [item["name"].encode() for item in objects]),
            "class/label": ("int64", [label_map_dict[item["name"]] for item in objects]),
            "difficult": ("int64", [int(_is_difficult(item)) for item in objects]),
            "truncated": ("int64", [int(item.get("truncated") or 0) for item in objects]),
            "view": ("bytes", [(item.get("pose") or "").encode() for item in objects]),
        },
    )
    return example


def _is_difficult(voc_object: Mapping[str, Any]) -> bool:
    return int(voc_object.get("difficult") or 0) != 0


@script
def main(argv: Sequence[str], findings: Findings) -> None:
    """Converts the VOC split that the command line selects to one TFRecord file."""
    flags = Flags("Converts a VOCdevkit folder to a TFRecord file.")
    flags.text("data_dir", "The folder that holds VOC2007 or VOC2012.")
    flags.text("set", "The split to convert: train (default), val, trainval or test.")
    flags.text(
        "annotations_dir", "The folder of XML files in a year's folder. The default is Annotations."
    )
    flags.text("year", "VOC2007 (default), VOC2012, or merged for both.")
    flags.text("output_path", "The TFRecord file to write.")
    flags.text("label_map_path", "The label map file.")
    flags.switch("ignore_difficult_instances", "Leave out the objects that are marked difficult.")
    options = flags.parse(argv, ["data_dir", "output_path", "label_map_path"], findings)
    write_records(options.output_path, _examples(options))
    logging.getLogger(__name__).info("Wrote %s", options.output_path)


def _examples(options: Any) -> Iterator[tf.train.Example]:
    """Yields a record for each image of the split and years that the parsed flags select."""
    ids = label_map_util.get_label_map_dict(options.label_map_path)
    split = options.set or "train"
    years = [options.year or "VOC2007"]
    if options.year == "merged":
        years = ["VOC2007", "VOC2012"]
    for year in years:
        root = os.path.join(options.data_dir, year)
        # Every per-class list names all images. Upstream reads the list of the first class.
        image_list = f"{root}/ImageSets/Main/aeroplane_{split}.txt"
        if not files.exists(image_list):
            image_list = f"{root}/ImageSets/Main/{split}.txt"
        for stem in dataset_util.read_examples_list(image_list):
            path = os.path.join(root, options.annotations_dir or "Annotations", f"{stem}.xml")
            if not files.exists(path):
                raise paths.not_found(path)
            try:
                data = dataset_util.recursive_parse_xml_to_dict(
                    ElementTree.fromstring(files.read(path))
                )
                example = dict_to_tf_example(
                    data["annotation"], options.data_dir, ids, options.ignore_difficult_instances
                )
            except UserError:
                raise
            except (ElementTree.ParseError, LookupError, TypeError, ValueError) as error:
                raise UserError(
                    f"{path} is not a valid PASCAL VOC annotation ({error!r}). Correct the file, "
                    "or run `object-detection prepare`, which checks every annotation."
                ) from None
            yield example


if __name__ == "__main__":
    sys.exit(main())
