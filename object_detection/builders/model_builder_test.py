"""Runs the installation check of `model_builder_tf2_test`, under the name in TF1 tutorials."""

import unittest

from object_detection._src.base.runtime import start_tensorflow
from object_detection.builders.model_builder_tf2_test import ModelBuilderTest

__all__ = ["ModelBuilderTest"]

if __name__ == "__main__":
    start_tensorflow()
    unittest.main(verbosity=2)
