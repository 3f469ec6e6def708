"""Looks up an op's kernels in TensorFlow's registry."""

import functools

from tensorflow.python.framework import kernels


@functools.cache
def kernels_of(op):
    return kernels.get_registered_kernels_for_op(op).kernel


def devices_of(node):
    """Returns the kinds of device that have a kernel for a node's types."""

    def fits(constraint):
        value = node.attr[constraint.name]
        return set(value.list.type or [value.type]) - {0} <= set(
            constraint.allowed_values.list.type
        )

    registered = kernels_of(node.op)
    return {kernel.device_type for kernel in registered if all(map(fits, kernel.constraint))}
