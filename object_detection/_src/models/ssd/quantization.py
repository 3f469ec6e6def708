"""Prepares an SSD for quantization-aware training.

Each quantized tensor gets a min and a max variable, which track the range of its values. In a
checkpoint, these variables have the same names as in upstream's quantized models.
"""

import re

import tensorflow as tf

from object_detection._src.models.parts.heads import SharedHeads
from object_detection._src.models.ssd.model import Ssd
from object_detection._src.weights.layout import ESCAPED_SLASH, Layout, Part, StoredLayer
from slim.layers import Block
from slim.mode import Mode
from slim.quantization import Quantizer, Range
from slim.style import Activation
from slim.weights import layers_of

_PROBE_SIDE = 128  # The side of the blank image whose forward pass finds the tensors to quantize.
# Rewrites a layer's variable scope to the scope of its ops, after which TF1 names a range.
_OP_SCOPES = {
    r"/MobilenetV1/(?=Conv2d_\d+(_depthwise|_pointwise)?$)": "/MobilenetV1/MobilenetV1/",
    r"/fpn/(?!bottom_up)": "/fpn/top_down/",
}


def quantize(network: Ssd, layout: Layout, channels: int) -> Layout | None:
    """Adds fake quantization to the network, in place.

    Args:
        network: The network, which gets a min/max range for each quantized tensor.
        layout: The network's layers, each paired with its checkpoint keys.
        channels: The input image's channel count.

    Returns:
        The new min/max range variables, with their checkpoint names. If the network uses the swish
        activation, which has no 8-bit op, the network is left unchanged and the result is None.
    """
    if any(block.activation is Activation.SWISH for block in layers_of(network, Block)):
        return None

    def run_network(mode: Mode) -> None:
        with tf.init_scope():
            images = tf.zeros([1, _PROBE_SIDE, _PROBE_SIDE, channels])
            network.predict(images, tf.fill([1, 2], _PROBE_SIDE), mode)

    network.quantizer = Quantizer(run_network)
    by_scope = {stored.layer.scope: stored for stored in layout}
    return [_stored_range(value_range, by_scope) for value_range in network.quantizer.ranges]


def _stored_range(value_range: Range, by_scope: dict[str, StoredLayer]) -> StoredLayer:
    """Pairs the min/max variables of one quantized tensor with their names in a checkpoint.

    The names are derived from the TF1 variable scope of the layer that the tensor belongs to.
    """
    layer_scope, separable_suffix, _ = value_range.layer_scope.partition("/separable_conv2d")
    layer = by_scope.get(layer_scope)  # The range of an addition has no layer.
    scope = layer.tf1_scope if layer else layer_scope
    for pattern, replacement in _OP_SCOPES.items():
        scope = re.sub(pattern, replacement, scope)
    if value_range.use:
        scope = scope.replace(SharedHeads.SCOPE, f"{SharedHeads.SCOPE}_{value_range.use}")
    name = f"{scope}{separable_suffix}/{value_range.kind}"
    if layer:
        part = layer.part
    elif "/fpn/" in scope:
        part = Part.NECK
    else:
        part = Part.BACKBONE
    path = f"_ranges/{name.replace('/', ESCAPED_SLASH)}"
    return StoredLayer(value_range, part, [path], name, is_optional=True)
