"""Inputs and upstream's outputs for single components, from `components.npz`.

Its keys are GROUP/NAME/in/X, GROUP/NAME/out/X and GROUP/NAME/config. The numbers come from the
TensorFlow Object Detection API on TensorFlow 2.13, and on 1.15 for the `tf1_` entries.
"""

from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pool, message_factory, text_format

from object_detection.protos import pipeline_pb2

_DATA = np.load(Path(__file__).with_name("components.npz"))


def message(type_name, text):
    name = f"{pipeline_pb2.DESCRIPTOR.package}.{type_name}"
    descriptor = descriptor_pool.Default().FindMessageTypeByName(name)
    return text_format.Merge(text, message_factory.GetMessageClass(descriptor)())


class Case:
    def __init__(self, group, name):
        self.name, self._prefix = name, f"{group}/{name}"
        self.inputs, self.outputs = (
            {key.rpartition("/")[2]: _DATA[key] for key in _DATA if key.startswith(prefix)}
            for prefix in (f"{self._prefix}/in/", f"{self._prefix}/out/")
        )

    @property
    def config(self):
        return message(*(str(_DATA[f"{self._prefix}/{key}"]) for key in ("config_type", "config")))

    def expect(self, atol=1e-5, **found):
        for name, value in found.items():
            assert np.shape(value) == self.outputs[name].shape, name
            np.testing.assert_allclose(value, self.outputs[name], 1e-5, atol, err_msg=name)


def each_case(group, wanted=lambda name: True):
    names = dict.fromkeys(key.split("/")[1] for key in _DATA if key.startswith(f"{group}/"))
    cases = [pytest.param(Case(group, name), id=name) for name in names if wanted(name)]
    assert cases
    return pytest.mark.parametrize("case", cases)
