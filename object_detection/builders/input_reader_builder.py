"""The input builder that the oldest versions of upstream's `train.py` and `eval.py` import."""

from typing import Any

from object_detection.builders import dataset_builder
from object_detection.protos.input_reader_pb2 import InputReader


def build(input_reader_config: InputReader) -> dict[str, Any]:
    """Builds the reader's data set, and returns a decoded record from it as a dict of tensors.

    In eager mode, every call starts a new iterator and returns its first record. In a TF1 graph,
    the tensors give the next record on each session run.
    """
    dataset = dataset_builder.build(input_reader_config)
    return dataset_builder.make_initializable_iterator(dataset).get_next()
