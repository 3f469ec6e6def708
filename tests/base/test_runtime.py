"""TensorFlow's settings in a program that has imported TensorFlow itself."""

import os
import sys
import types

from object_detection._src.base import guest
from object_detection._src.base.console import console
from object_detection._src.base.runtime import start_tensorflow


def test_the_settings_that_can_still_take_effect_are_set_during_the_call(monkeypatch):
    if "tensorflow" not in sys.modules:
        monkeypatch.setitem(sys.modules, "tensorflow", types.ModuleType("tensorflow"))
    monkeypatch.setattr(guest, "_call_variables", {})
    monkeypatch.delenv("TF_CPU_ALLOCATOR_USE_BFC", raising=False)
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    monkeypatch.setenv("TF_FORCE_GPU_ALLOW_GROWTH", "false")
    with console():
        start_tensorflow(own_process=False)
        assert os.environ["TF_CPU_ALLOCATOR_USE_BFC"] == "true"
        assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "false"
        assert "TF_ENABLE_ONEDNN_OPTS" not in os.environ  # The import has read it already.
    assert "TF_CPU_ALLOCATOR_USE_BFC" not in os.environ
