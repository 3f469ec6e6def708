"""Traces a function, and runs it with the graph rewrites that suit the device."""

import contextvars
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_IS_COMPILING = contextvars.ContextVar("is_compiling", default=False)


def is_compiling() -> bool:
    """Whether this is being traced for XLA, which lacks some ops and needs fixed shapes."""
    return _IS_COMPILING.get()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """XLA compiles it once for each set of shapes that it meets."""

    def marked(*arguments: Any) -> Any:
        token = _IS_COMPILING.set(True)
        try:
            return function(*arguments)
        finally:
            _IS_COMPILING.reset(token)

    return tf.function(marked, jit_compile=True, autograph=False)


def each_image(function: Callable[[Any], Any], batch: Any, signature: Any) -> Any:
    """As `tf.map_fn`. A batch of one needs no loop, which not every runtime would have."""
    if tf.nest.flatten(batch)[0].shape[0] != 1:
        return tf.map_fn(function, batch, fn_output_signature=signature)
    results = function(tf.nest.map_structure(lambda x: x[0], batch))
    return tf.nest.map_structure(lambda x: x[tf.newaxis], results)


def traced(
    function: Callable[[Any], Any], spec: Any, *, on_one_device: bool = True
) -> Callable[[Any], Any]:
    """Traces a function of one nest of tensors, which returns another."""
    if tf.config.get_visible_devices("GPU") or not on_one_device:
        return tf.function(function, autograph=False).get_concrete_function(spec)
    # Inlined into the call below, it would count as one small op, and run on one thread.
    apart = tf.function(function, autograph=False, experimental_attributes={"_noinline": True})
    concrete = apart.get_concrete_function(spec)
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    rewrites = config.graph_options.rewrite_options
    # Only this one, which fuses ops, makes a step faster. The rest delay the start, and the memory
    # optimizer adds gradients up in whichever order they arrive, so no two runs would end alike.
    rewrites.optimizers.append("remap")
    rewrites.meta_optimizer_iterations = rewrites.ONE  # A second round only delays the start.
    concrete.add_to_graph()
    serialized, types = config.SerializeToString(), [output.dtype for output in concrete.outputs]

    def call(inputs: Any) -> Any:
        outputs = tf.raw_ops.StatefulPartitionedCall(
            args=[
                *(x for x in tf.nest.flatten(inputs) if x is not None),
                *concrete.captured_inputs,
            ],
            Tout=types,
            f=concrete,
            config_proto=serialized,
        )
        values = iter(outputs)
        return tf.nest.map_structure(
            lambda output: None if output is None else next(values), concrete.structured_outputs
        )

    return call
