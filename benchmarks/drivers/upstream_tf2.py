"""Runs one benchmark with upstream on TF2. The first argument names the benchmark."""

import runpy
import sys

import tensorflow as tf


def train(config: str, model_dir: str, steps: str) -> None:
    from object_detection import model_lib_v2

    model_lib_v2.LOG_EVERY = 1
    tf.get_logger().setLevel("INFO")
    with tf.distribute.MirroredStrategy().scope():
        model_lib_v2.train_loop(
            config, model_dir, train_steps=int(steps), use_tpu=False, num_steps_per_iteration=1
        )


def evaluate(config: str, run: str, out: str) -> None:
    from object_detection import model_lib_v2

    # Without these, it would sleep before it looks for a second checkpoint.
    model_lib_v2.eval_continuously(
        config, model_dir=out, checkpoint_dir=run, wait_interval=0, timeout=0
    )
    assert tf.io.gfile.glob(f"{out}/eval/events*"), "Upstream's evaluation returned no metrics."
    print("Done", flush=True)


def export(config: str, run: str, out: str) -> None:
    flags = {"pipeline_config_path": config, "trained_checkpoint_dir": run, "output_directory": out}
    sys.argv[1:] = [f"--{name}={value}" for name, value in flags.items()]
    runpy.run_module("object_detection.exporter_main_v2", run_name="__main__")


globals()[sys.argv[1]](*sys.argv[2:])
