"""Turns Python functions into TensorFlow graphs, compiled by XLA or optimized for a CPU."""

import contextvars
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

logger = logging.getLogger(__name__)

_IS_COMPILING = contextvars.ContextVar("is_compiling", default=False)


def is_compiling() -> bool:
    """Returns whether the caller is being traced for XLA, in a function wrapped by `compiled`.

    XLA lacks some ops and needs static shapes, so the caller may need a different implementation.
    """
    return _IS_COMPILING.get()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function so that XLA compiles it, once for each set of input shapes."""

    def marked(*arguments: Any) -> Any:
        token = _IS_COMPILING.set(True)
        try:
            return function(*arguments)
        finally:
            _IS_COMPILING.reset(token)

    return tf.function(marked, jit_compile=True, autograph=False)


@functools.cache
def compiles_on_cpu() -> bool:
    """Returns whether XLA can compile and run a small kernel on the CPU.

    The check compiles and runs a test kernel, because a build of TensorFlow can report that it has
    XLA and still lack a working compiler for the CPU.
    """
    if not tf.test.is_built_with_xla():
        return False
    try:
        with tf.init_scope(), tf.device("CPU:0"):
            compiled(lambda x: tf.reduce_sum(tf.math.rsqrt(x)))(tf.ones([8]))
    except tf.errors.OpError as error:
        cause = error.message.strip().partition("\n")[0]
        logger.warning("XLA does not work on this CPU, so steps run without it: %s", cause)
        return False
    return True


def each_image(function: Callable[[Any], Any], batch: Any, signature: Any) -> Any:
    """Applies a function to each image of a batch and stacks the results, like `tf.map_fn`.

    A batch whose size is known to be 1 is handled without a loop, because some runtimes have no
    loop op.

    Args:
        function: Maps one image's nest of tensors to a nest of tensors.
        batch: A nest of tensors whose first axis is the batch.
        signature: The `tf.TensorSpec`s of the function's result for one image.
    """
    if tf.nest.flatten(batch)[0].shape[0] != 1:
        return tf.map_fn(function, batch, fn_output_signature=signature)
    results = function(tf.nest.map_structure(lambda x: x[0], batch))
    return tf.nest.map_structure(lambda x: x[tf.newaxis], results)


def traced(
    function: Callable[[Any], Any], spec: Any, *, on_one_device: bool = True
) -> Callable[[Any], Any]:
    """Traces a function into a graph, and returns a callable that runs the graph.

    If no GPU is visible and `on_one_device` is true, all of TensorFlow's graph optimizations
    (Grappler) are turned off except op fusion.

    Args:
        function: Maps one nest of tensors to another.
        spec: The `tf.TensorSpec`s of the function's argument.
        on_one_device: Pass False if a distribution strategy runs the function on several replicas.
    """
    if tf.config.get_visible_devices("GPU") or not on_one_device:
        return tf.function(function, autograph=False).get_concrete_function(spec)
    concrete = trace_for_cpu(function, spec)
    concrete.add_to_graph()
    output_types = [output.dtype for output in concrete.outputs]

    def call(inputs: Any) -> Any:
        arguments = [x for x in tf.nest.flatten(inputs) if x is not None]
        values = iter(call_on_cpu(concrete, [*arguments, *concrete.captured_inputs], output_types))
        return tf.nest.map_structure(
            lambda output: None if output is None else next(values), concrete.structured_outputs
        )

    return call


def trace_for_cpu(function: Callable[[Any], Any], spec: Any) -> Any:
    """Traces `function` into a concrete function that `call_on_cpu` can run.

    `function` takes one nest of tensors, and `spec` has the `tf.TensorSpec`s of that nest.
    """
    # If the function were inlined into its call, TensorFlow would count it as one small op, and run
    # it on one thread.
    not_inlined = tf.function(
        function, autograph=False, experimental_attributes={"_noinline": True}
    )
    return not_inlined.get_concrete_function(spec)


def call_on_cpu(
    function: Any, arguments: Sequence[tf.Tensor], output_types: Sequence[tf.DType]
) -> list[tf.Tensor]:
    """Runs a graph function with every Grappler optimization turned off except op fusion.

    `function` is a concrete function, or the name of a function that is registered with TensorFlow.
    """
    return tf.raw_ops.StatefulPartitionedCall(
        args=arguments, Tout=output_types, f=function, config_proto=_fusion_only_config()
    )


@functools.cache
def _fusion_only_config() -> bytes:
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    rewrites = config.graph_options.rewrite_options
    # Only the remapper, which fuses ops, makes a step faster. The other rewrites delay the start,
    # and the memory optimizer sums gradients in their order of arrival, which is not reproducible.
    rewrites.optimizers.append("remap")
    rewrites.meta_optimizer_iterations = rewrites.ONE  # A second round only delays the start.
    return config.SerializeToString()
