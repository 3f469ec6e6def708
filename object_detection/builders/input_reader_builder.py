"""Builds input tensors from TFRecords, for old copies of upstream's `train.py` and `eval.py`."""

from typing import Any

from object_detection.builders import dataset_builder
from object_detection.protos.input_reader_pb2 import InputReader


def build(input_reader_config: InputReader) -> dict[str, Any]:
    """Returns one decoded record, as a dict of tensors, from the TFRecords that the config names.

    In eager mode, every call starts a new iterator and returns its first record. In a TF1 graph,
    the tensors give the next record on each session run.
    """
    dataset = dataset_builder.build(input_reader_config)
    return dataset_builder.make_initializable_iterator(dataset).get_next()
