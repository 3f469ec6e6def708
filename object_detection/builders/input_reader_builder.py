"""The input builder that the oldest versions of upstream's `train.py` and `eval.py` import."""

from typing import Any

from object_detection.builders import dataset_builder
from object_detection.protos.input_reader_pb2 import InputReader


def build(input_reader_config: InputReader) -> dict[str, Any]:
    """Returns the next decoded record of the reader's data set, as a dict of tensors."""
    dataset = dataset_builder.build(input_reader_config)
    return dataset_builder.make_initializable_iterator(dataset).get_next()
