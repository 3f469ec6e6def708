"""Creates run folders, prepared data and exports with an earlier release, as test fixtures.

Run it in an empty folder, with the earlier release on Python's path:

    python -m tools.released.stored NAME [--full]

NAME is one of:

- A model family, which is trained and exported.
- `tiled_masks`, which does the same for the default model with masks and tiles. It needs a release
  whose `format_version` is 2 or later.
- `prepared`, which only prepares data sets for training.

Training is stopped by SIGTERM shortly before its end, so that tests can resume it. A copy of the
run is then trained to the end, to record the detections that resuming should give. `expected.json`
holds the training command and the results.

Without `--full`, large kernels are sparse and frozen, so that the files compress to almost nothing.
With it, all weights are dense and trained, and every kind of export is written.
"""

import argparse
import base64
import contextlib
import json
import logging
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import object_detection
from object_detection.builders import model_builder
from object_detection.utils import config_util
from tools.released import datasets
from tools.released.commands import run

# Configs and exports hold absolute paths. On Linux this one stays right wherever the files are
# unpacked, and says nothing of the machine that wrote them.
HERE = "/proc/self/cwd"
PICTURE = "coco/5.png"
STOP_AT = 30
NUM_STEPS = 38
DETECTIONS_KEPT = 5

# A batch is the whole training set and nothing is augmented, so that the steps after a resume
# depend on the stored weights and optimizer state alone, and not on a random stream.
_BATCH = """train_config {
  batch_size: 8 data_augmentation_options { random_horizontal_flip { probability: 0 } }
  fine_tune_checkpoint_type: "full"
} eval_config { num_visualizations: 1 }"""
_NARROW_PRESET = """model { anchor_free {
  image_resizer { fixed_shape_resizer { height: 64 width: 96 } }
  feature_extractor { num_filters: 8 frozen_stages: %d }
} }"""
_FROZEN = {
    "faster_rcnn": ".*FeatureExtractor|(SecondStageBoxPredictor/)?Conv/",
    "center_net": "FeatureExtractor|.*/conv_0/",
}
# Where each family's config is saved, and the command. Between them they use every way in.
_FLAG = "--pipeline_config_path=my.config"
_WAYS_TO_TRAIN = {
    "ssd": ("prepared/pipeline.config", ("object_detection", "train", "prepared")),
    "center_net": ("my.config", ("object_detection.model_main_tf2", _FLAG)),
    "faster_rcnn": ("my.config", ("object_detection.model_main", _FLAG)),
}
_PRESET_OPTIONS = {"anchor_free": [], "tiled_masks": ["--task=masks", "--tile=64"]}
_LARGE_KERNEL = 256  # In weights.


def succeed(module: str, *arguments: str) -> None:
    if status := run(module, *arguments):
        raise RuntimeError(f"{module} {' '.join(arguments)} ended with status {status}.")


def detections_of(model: str) -> dict[str, Any]:
    """Returns a model's highest-scoring detections on the image `PICTURE`, as JSON values."""
    found = object_detection.load(model).predict(PICTURE, min_score=0)
    best = slice(DETECTIONS_KEPT)
    if len(set(found.scores[best].round(4))) < 3:
        raise RuntimeError(
            f"The scores of the model {model} are too similar for a test to compare: "
            f"{found.scores[best]}"
        )
    result = {key: getattr(found, key)[best].tolist() for key in ("boxes", "scores", "classes")}
    result["names"] = found.names[best]
    if found.masks is not None:
        result["packed_masks"] = base64.b64encode(np.packbits(found.masks[best]).data).decode()
    return result


def write_first_weights(config: str, override: str, *, sparse: bool) -> None:
    """Writes initial weights to `start/ckpt-0`, scaled so that activations do not vanish."""
    block = config_util.get_configs_from_pipeline_file(config, override)["model"]
    model = model_builder.build(block, is_training=False)
    rng = np.random.default_rng(0)
    for variable in model.variables:
        shape = variable.shape.as_list()
        name = variable.name.split("/")[-1].removesuffix(":0")
        if name in ("gamma", "moving_variance"):
            variable.assign(rng.choice([0.75, 1], shape))
        elif name in ("beta", "moving_mean"):
            variable.assign(rng.choice([0, 0.125], shape))
        elif name.endswith("kernel") and np.prod(shape) > _LARGE_KERNEL:
            outputs = shape[-2] if name == "depthwise_kernel" else shape[-1]
            inputs = int(np.prod(shape)) // outputs
            kernel = np.zeros((inputs, outputs))
            for value in (-0.25, 1):
                kernel[rng.integers(inputs, size=outputs), np.arange(outputs)] = value
            if not sparse:
                kernel += rng.normal(0, 0.3 / np.sqrt(inputs), kernel.shape)
            variable.assign(kernel.reshape(shape))
    tf.train.Checkpoint(model=model).write("start/ckpt-0")


@contextlib.contextmanager
def stopped_at(step: int) -> Iterator[None]:
    """Within this context, sends SIGTERM to this process once training logs `step`'s evaluation."""

    class Stopper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage().startswith(f"Evaluation at step {step}"):
                signal.raise_signal(signal.SIGTERM)

    logger = logging.getLogger("object_detection")
    stopper = Stopper()
    logger.addHandler(stopper)
    try:
        yield
    finally:
        logger.removeHandler(stopper)


def folder_command(*, full: bool) -> list[str]:
    """Returns the command that trains the default model on the image folder `coco`.

    The command lacks `--model_dir`. This function also writes the initial weights for it.
    """
    override = _NARROW_PRESET % (0 if full else 5) + _BATCH
    write_first_weights("prepared/pipeline.config", override, sparse=not full)
    shutil.rmtree("prepared")
    flags = ["--weights=start/ckpt-0", f"--num_steps={NUM_STEPS}", f"--config_override={override}"]
    return ["object_detection", "train", "coco", *flags]


def config_command(family: str, *, full: bool) -> list[str]:
    """Writes a model family's config, and returns its training command without `--model_dir`."""
    readers = "".join(
        f'{split}_input_reader {{ label_map_path: "prepared/label_map.pbtxt" '
        f'tf_record_input_reader {{ input_path: "prepared/{split}-*.record" }} }}\n'
        for split in ("train", "eval")
    )
    override = _BATCH + readers + f"train_config {{ num_steps: {NUM_STEPS} }}"
    template = str(Path(__file__).with_name("configs") / f"{family}.config")
    configs = config_util.get_configs_from_pipeline_file(template, override)
    if family in _FROZEN:
        write_first_weights(template, override, sparse=not full)
        configs["train_config"].fine_tune_checkpoint = "start/ckpt-0"
        configs["train_config"].freeze_variables[:] = [] if full else [_FROZEN[family]]
    path, command = _WAYS_TO_TRAIN[family]
    Path(path).write_text(str(config_util.create_pipeline_proto_from_configs(configs)))
    return list(command)


def write_exports(family: str, *, full: bool) -> list[str]:
    """Exports the model in the folder `run` in each format that its `family` supports.

    Returns the exports' paths.
    """
    exports = {"saved_model": ["--format=saved_model"]}
    if family != "faster_rcnn":
        exports |= {"model.tflite": ["--format=tflite"], "model.onnx": ["--format=onnx"]}
        if full:
            exports["float16.tflite"] = ["--format=tflite", "--quantize=float16"]
    for name, flags in exports.items():
        succeed("object_detection", "export", f"{HERE}/run", f"--out=exports/{name}", *flags)
    paths = [f"exports/{name}" for name in exports]
    if full:
        for script, source, out in (
            ("exporter_main_v2", "dir", "tf2"),
            ("export_inference_graph", "prefix", "tf1"),
        ):
            succeed(
                f"object_detection.{script}",
                "--pipeline_config_path=run/pipeline.config",
                f"--trained_checkpoint_{source}=run",
                f"--output_directory=exports/{out}",
            )
        paths += ["exports/tf2", "exports/tf2/saved_model"]
        paths += ["exports/tf1", "exports/tf1/frozen_inference_graph.pb"]
    return paths


def newest_checkpoint(folder: str) -> str:
    return f"{folder}/{Path(tf.train.latest_checkpoint(folder)).name}"


def write_family(family: str, *, full: bool, has_tasks: bool) -> dict[str, Any]:
    datasets.write_coco(Path("coco"), datasets.pictures())
    options = _PRESET_OPTIONS.get(family, [])
    if family == "faster_rcnn" and has_tasks:  # Its config is a Mask R-CNN's.
        options = ["--task=masks"]
    out = f"--out={HERE}/prepared"
    succeed("object_detection", "prepare", "coco", out, "--weights=none", *options)
    if family in _PRESET_OPTIONS:
        command = folder_command(full=full) + options
    else:
        command = config_command(family, full=full)
    command += ["--seed=1", f"--eval_every_n={STOP_AT}"]
    with stopped_at(STOP_AT):
        status = run(*command, f"--model_dir={HERE}/run")
    if status != 128 + signal.SIGTERM:
        raise RuntimeError(f"The run ended with status {status}, and not by SIGTERM.")
    shutil.rmtree("start", ignore_errors=True)  # A run must not need its first weights again.

    models = ["run", newest_checkpoint("run"), *write_exports(family, full=full)]
    expected = {
        "command": command,
        "picture": PICTURE,
        "detections": {model: detections_of(model) for model in models},
        "metrics": object_detection.load("run").evaluate(),
        "num_steps": NUM_STEPS,
    }
    shutil.copytree("run", "resumed")
    succeed(*command, "--model_dir=resumed")
    expected["detections_after_resume"] = detections_of(newest_checkpoint("resumed"))
    shutil.rmtree("resumed")
    return expected


def write_prepared() -> None:
    """Writes the test data set in each annotation format, and runs `prepare` on each copy.

    The results are the TFRecord files that `train` would create in its run folder.
    """
    for name, write in datasets.WRITERS.items():
        write(Path(name), datasets.pictures())
        out = f"--out={HERE}/run/data"
        succeed("object_detection", "prepare", name, out, "--weights=start/ckpt-0")
        Path("run/data").rename(f"{name}.prepared")
    Path("run").rmdir()
    succeed("object_detection", "prepare", "voc", f"--out={HERE}/prepared", "--weights=none")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--full", action="store_true")
    parser.add_argument(
        "--has_tasks", action="store_true", help="this release keeps masks only with --task=masks"
    )
    given = parser.parse_args()
    if given.name == "prepared":
        write_prepared()
    else:
        expected = write_family(given.name, full=given.full, has_tasks=given.has_tasks)
        Path("expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    main()
