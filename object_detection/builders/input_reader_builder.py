"""The reader that the oldest copies of `train.py` and `eval.py` name."""

from typing import Any

from object_detection.builders import dataset_builder
from object_detection.protos.input_reader_pb2 import InputReader


def build(input_reader_config: InputReader) -> dict[str, Any]:
    """Returns one image's tensors, as `dataset_builder.build` has them."""
    dataset = dataset_builder.build(input_reader_config)
    return dataset_builder.make_initializable_iterator(dataset).get_next()
