"""The installation check, under the name that TF1's tutorials use."""

import unittest

from object_detection._src.base.runtime import start_tensorflow
from object_detection.builders.model_builder_tf2_test import ModelBuilderTest

__all__ = ["ModelBuilderTest"]

if __name__ == "__main__":
    start_tensorflow()
    unittest.main(verbosity=2)
