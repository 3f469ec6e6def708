"""Runs upstream on one training batch, and stores its losses and gradients for the tests.

    cd tools && UPSTREAM/bin/python -m reference.upstream_gradients CASE [--out FILE]

Each gradient is compressed to a short random projection (`cases.sketch`). UPSTREAM is upstream's
TF1 or TF2 environment, as tests/reference/README.md describes. Run the command from `tools`, so
that Python imports upstream's `object_detection` and not this project's.
"""

from __future__ import annotations

import argparse
import importlib
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf import text_format

from object_detection.builders import model_builder
from object_detection.protos import pipeline_pb2

from . import cases


def losses_of(model: Any, images: Any, true_shapes: Any, groundtruth: Any) -> dict[str, Any]:
    given = {key: list(map(tf.constant, each)) for key, each in groundtruth.items() if each}
    model.provide_groundtruth(**given)
    true_shapes = tf.constant(true_shapes)
    losses = dict(model.loss(model.predict(tf.constant(images), true_shapes), true_shapes))
    losses["regularization_loss"] = tf.add_n([tf.zeros([]), *model.regularization_losses()])
    return losses


def run_tf1(case: cases.Case, config: Any) -> Any:
    """Runs upstream's TF1 model forward and backward on the case's training batch.

    Returns the losses by name, and the total loss's gradients by each variable's checkpoint key.
    """
    options = tf.ConfigProto()  # Optimizing these graphs takes far longer than running them.
    options.graph_options.rewrite_options.disable_meta_optimizer = True
    model = model_builder.build(config, case.is_training)
    images, boxes, classes = cases.training_batch(case)
    with tf.Session(config=options) as session:
        images, shapes = session.run(model.preprocess(tf.constant(images)))
        truth = cases.groundtruth(boxes, classes, shapes, images.shape[1:3], case.has_masks)
        losses = losses_of(model, images, shapes, truth)
        variables = tf.trainable_variables()
        gradients = tf.gradients(tf.add_n(list(losses.values())), variables)
        weights = case.weights()
        every = tf.global_variables()
        starts = {v.initializer.inputs[1]: weights[v.op.name] for v in every}
        session.run([v.initializer for v in every], starts)
        by_key = {v.op.name: g for v, g in zip(variables, gradients) if g is not None}  # noqa: B905
        return session.run([losses, by_key])


def run_tf2(case: cases.Case, config: Any) -> Any:
    """Runs upstream's TF2 model forward and backward on the case's training batch.

    Returns the losses by name, and the total loss's gradients by each variable's checkpoint key.
    """
    from tensorflow.python.checkpoint import graph_view
    from tensorflow.python.trackable import trackable_utils

    # One CenterNet extractor would download ImageNet weights.
    mobilenet_v2: Any = importlib.import_module("object_detection.models.keras_models.mobilenet_v2")
    network = mobilenet_v2.mobilenet_v2
    mobilenet_v2.mobilenet_v2 = lambda *a, **options: network(*a, **{**options, "weights": None})

    model = model_builder.build(config, case.is_training)
    images, boxes, classes = cases.training_batch(case)
    images, shapes = (tensor.numpy() for tensor in model.preprocess(tf.constant(images)))
    truth = cases.groundtruth(boxes, classes, shapes, images.shape[1:3], case.has_masks)
    losses_of(model, images, shapes, truth)  # This creates the variables.

    root = tf.compat.v2.train.Checkpoint(model=model)
    nodes, paths = graph_view.ObjectGraphView(root).breadth_first_traversal()
    variables = {
        trackable_utils.object_path_to_string(paths[node]) + cases.TF2_SUFFIX: node
        for node in nodes
        if isinstance(node, tf.compat.v2.Variable)
    }
    weights = case.weights()
    for key, variable in variables.items():
        variable.assign(weights[key])
    with tf.GradientTape() as tape:
        losses = losses_of(model, images, shapes, truth)
        total = tf.add_n(list(losses.values()))
    trained = {id(variable) for variable in model.trainable_variables}
    gradients = tape.gradient(total, {k: v for k, v in variables.items() if id(v) in trained})
    return losses, {key: value for key, value in gradients.items() if value is not None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=cases.Case)
    parser.add_argument("--out", help="default: gradients.npz in the case's folder")
    given = parser.parse_args()
    case = given.case
    config = text_format.Parse(case.config_path.read_text(), pipeline_pb2.TrainEvalPipelineConfig())
    text_format.Merge(cases.GRADIENT_OVERRIDES[case.name], config.model)
    losses, gradients = (run_tf2 if case.object_graph else run_tf1)(case, config.model)
    keys = sorted(gradients)
    np.savez_compressed(
        given.out or case.folder / "gradients.npz",
        loss_tags=list(losses),
        losses=np.array([float(value) for value in losses.values()]),
        keys=keys,
        sketches=np.array([cases.sketch(gradients[key]) for key in keys], np.float32),
    )


if __name__ == "__main__":
    main()
