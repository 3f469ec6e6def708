"""The base of the parsers in `metrics.tf_example_parser`."""

import abc
from typing import Any


class DataToNumpyParser(abc.ABC):
    """Turns stored data into NumPy arrays."""

    @abc.abstractmethod
    def parse(self, input_data: Any) -> Any:
        """Returns an array or a dict of them, or None if the data lacks what is needed."""
