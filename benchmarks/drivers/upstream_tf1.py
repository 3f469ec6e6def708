"""Upstream's TF1 trainer, made to print a line after every step. Runs on Python 3.7."""

import sys
from typing import Any

import tensorflow as tf

from object_detection import model_lib


class PrintSteps(tf.train.SessionRunHook):
    steps = 0

    def after_run(self, context: Any, values: Any) -> None:
        self.steps += 1
        print(f"Step {self.steps}", flush=True)


config, model_dir, steps = sys.argv[1:]
parts = model_lib.create_estimator_and_inputs(
    run_config=tf.estimator.RunConfig(model_dir),
    hparams=None,
    pipeline_config_path=config,
    train_steps=int(steps),
)
parts["estimator"].train(parts["train_input_fn"], hooks=[PrintSteps()], max_steps=int(steps))
