"""The abstract base class of the parsers in `metrics.tf_example_parser`."""

import abc
from typing import Any


class DataToNumpyParser(abc.ABC):
    """The interface of parsers that convert stored data, such as a record, to NumPy arrays."""

    @abc.abstractmethod
    def parse(self, input_data: Any) -> Any:
        """Returns `input_data` as an array or a dict of arrays, or None if a field is missing."""
