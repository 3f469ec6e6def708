"""A script that copies TFRecords, and adds a frozen graph's detections to each record."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.process import script
from object_detection._src.data.records.writer import write_records


@script
def main(argv: Sequence[str], findings: Findings) -> None:
    """Parses the flags, runs the frozen graph on every input record, and writes the output file."""
    flags = Flags("Copies TFRecord files, and adds a frozen graph's detections to each record.")
    flags.text("input_tfrecord_paths", "The input TFRecord files, separated by commas.")
    flags.text("output_tfrecord_path", "The TFRecord file to write.")
    flags.text("inference_graph", "The path of the model's frozen_inference_graph.pb.")
    flags.switch("discard_image_pixels", "Omit the encoded images from the output records.")
    required = ["input_tfrecord_paths", "output_tfrecord_path", "inference_graph"]
    options = flags.parse(argv, required, findings)
    patterns = [pattern for pattern in options.input_tfrecord_paths.split(",") if pattern]
    inputs = [path for pattern in patterns for path in paths.expand(pattern)]
    out = options.output_tfrecord_path
    graph, *_ = paths.expand(options.inference_graph)
    if any(files.same(out, path) for path in (*inputs, graph)):
        raise UserError(f"{out} is one of the inputs. Choose another --output_tfrecord_path.")
    start_tensorflow()
    write_records(out, _with_detections(inputs, graph, options.discard_image_pixels))


def _with_detections(inputs: list[str], graph: str, discards_images: bool) -> Iterator[Any]:
    """Yields each record in the files `inputs`, with the detections of the frozen `graph` added."""
    import tensorflow as tf

    from object_detection.inference import detection_inference as inference

    with tf.compat.v1.Session(graph=tf.Graph()), contextlib.suppress(tf.errors.OutOfRangeError):
        record, image = inference.build_input(inputs)
        detections = inference.build_inference_graph(image, graph)
        while True:
            yield inference.infer_detections_and_add_to_example(
                record, *detections, discards_images
            )


if __name__ == "__main__":
    sys.exit(main())
