"""Runs one benchmark with upstream on TF1 (Python 3.7). The first argument names the benchmark."""

import itertools
import sys
from typing import Any

import tensorflow as tf

from object_detection import model_lib


class PrintSteps(tf.train.SessionRunHook):
    steps = 0

    def after_run(self, context: Any, values: Any) -> None:
        self.steps += 1
        print(f"Step {self.steps}", flush=True)


def train(config: str, model_dir: str, steps: str) -> None:
    parts = model_lib.create_estimator_and_inputs(
        tf.estimator.RunConfig(model_dir), None, config, train_steps=int(steps)
    )
    parts["estimator"].train(parts["train_input_fn"], hooks=[PrintSteps()], max_steps=int(steps))


def read(config: str) -> None:
    parts = model_lib.create_estimator_and_inputs(tf.estimator.RunConfig(), None, config)
    batches = tf.data.make_initializable_iterator(parts["train_input_fn"]())
    take = tf.group(*tf.nest.flatten(batches.get_next()))
    with tf.Session() as session:
        session.run([tf.tables_initializer(), batches.initializer])
        for step in itertools.count(1):
            session.run(take)
            print(f"Step {step}", flush=True)


globals()[sys.argv[1]](*sys.argv[2:])
