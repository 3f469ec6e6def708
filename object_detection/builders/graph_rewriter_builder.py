"""Passes a config's `graph_rewriter` block from a TF1 script to the trainer or the evaluator."""

from collections.abc import Callable

from object_detection._src.base.errors import UserError
from object_detection.protos.graph_rewriter_pb2 import GraphRewriter


def build(graph_rewriter_config: GraphRewriter, is_training: bool) -> Callable[[], None]:
    """Wraps a `graph_rewriter` config in a function, to be passed on as `graph_hook_fn`.

    `trainer.train` and `evaluator.evaluate` take a `graph_hook_fn`. They never call it, and only
    read `graph_rewriter_config` from its closure. Calling the returned function raises `UserError`.

    `is_training` has no effect.
    """

    def rewrite_graph() -> None:
        raise UserError(
            f"A {type(graph_rewriter_config).__name__} config cannot be applied to a TF1 graph. "
            "Keep the graph_rewriter block in the pipeline config, and run: python -m "
            "object_detection.model_main"
        )

    return rewrite_graph
