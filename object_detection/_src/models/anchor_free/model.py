"""The anchor-free detector."""

from object_detection._src.models.dense import DenseNetwork


class AnchorFreeNetwork(DenseNetwork):
    """A dense detector with one box per cell, given as the distances to its four edges.

    Its anchors are only each cell's first box. Targets do not depend on them.
    """
