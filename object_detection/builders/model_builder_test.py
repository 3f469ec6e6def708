"""An alias of the installation check `model_builder_tf2_test`, for TF1 tutorials that run it."""

import unittest

from object_detection._src.base.runtime import start_tensorflow
from object_detection.builders.model_builder_tf2_test import ModelBuilderTest

__all__ = ["ModelBuilderTest"]

if __name__ == "__main__":
    start_tensorflow()
    unittest.main(verbosity=2)
