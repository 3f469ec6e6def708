"""Gives an SSD the ranges of quantization-aware training, under upstream's names for them."""

import re

import tensorflow as tf

from object_detection._src.models.heads import SharedHeads
from object_detection._src.models.ssd.model import Ssd
from object_detection._src.weights.layout import ESCAPED_SLASH, Layout, Part, StoredLayer
from slim.layers import Block
from slim.mode import Mode
from slim.quantization import Quantizer, Range
from slim.style import Activation
from slim.weights import layers_of

_PROBE_SIDE = 128
# TF1 names a range after its ops' scope, which is not always that of the layer's variables.
_OP_SCOPES = {
    r"/MobilenetV1/(?=Conv2d_\d+(_depthwise|_pointwise)?$)": "/MobilenetV1/MobilenetV1/",
    r"/fpn/(?!bottom_up)": "/fpn/top_down/",
}


def quantize(network: Ssd, layout: Layout, channels: int) -> Layout | None:
    """Returns the ranges' layout, or None for a network with swish, which has no 8-bit op."""
    if any(block.activation is Activation.SWISH for block in layers_of(network, Block)):
        return None

    def run_network(mode: Mode) -> None:
        with tf.init_scope():
            images = tf.zeros([1, _PROBE_SIDE, _PROBE_SIDE, channels])
            network.predict(images, tf.fill([1, 2], _PROBE_SIDE), mode)

    network.quantizer = Quantizer(run_network)
    by_scope = {stored.layer.scope: stored for stored in layout}
    return [_stored(each, by_scope) for each in network.quantizer.ranges]


def _stored(own: Range, by_scope: dict[str, StoredLayer]) -> StoredLayer:
    stem, half, _ = own.layer_scope.partition("/separable_conv2d")
    layer = by_scope.get(stem)  # A sum has none.
    scope = layer.tf1_scope if layer else stem
    for pattern, replacement in _OP_SCOPES.items():
        scope = re.sub(pattern, replacement, scope)
    if own.use:
        scope = scope.replace(SharedHeads.SCOPE, f"{SharedHeads.SCOPE}_{own.use}")
    name = f"{scope}{half}/{own.kind}"
    part = layer.part if layer else Part.NECK if "/fpn/" in scope else Part.BACKBONE
    path = f"_ranges/{name.replace('/', ESCAPED_SLASH)}"
    return StoredLayer(own, part, [path], name, is_optional=True)
