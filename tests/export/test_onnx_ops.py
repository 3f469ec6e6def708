"""Converting the ops of a user's backbone to ONNX."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from object_detection import UserError
from object_detection._src.export.freezing import freeze
from object_detection._src.export.onnx_graphs.conversion import to_onnx

VALUES = np.linspace(-4, 4, 17, dtype=np.float32)


def converted(function):
    frozen = freeze(lambda x: {"y": function(x)}, tf.TensorSpec(VALUES.shape, name="x"))
    return to_onnx(frozen, ["x"])


def with_an_xla_function(x):
    compiled = tf.function(lambda x: tf.tanh(x), jit_compile=True, autograph=False)
    return compiled(x / 2) + 1


@pytest.mark.parametrize("function", [tf.nn.gelu, with_an_xla_function])
def test_the_converted_graph_gives_tensorflows_values(function):
    session = onnxruntime.InferenceSession(converted(function).SerializeToString())
    np.testing.assert_allclose(session.run(["y"], {"x": VALUES})[0], function(VALUES), atol=1e-6)


def test_an_op_that_onnx_lacks_is_named():
    with pytest.raises(UserError, match="Digamma"):
        converted(tf.math.digamma)
