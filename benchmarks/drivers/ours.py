"""Runs one benchmark with this package. The first argument names the benchmark."""

import os
import sys

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base import progress
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli import export_scripts, scripts


def train(config: str, model_dir: str, steps: str) -> int:
    progress.LOG_SECONDS = 0  # A line after every step.
    return scripts.model_main(_flags(config, model_dir=model_dir, num_train_steps=steps))


def read(config: str) -> None:
    start_tensorflow()
    from object_detection._src.assembly.assemble import assemble
    from object_detection._src.assembly.job import Job

    findings = Findings()
    spec = assemble(Job(read_pipeline(config, findings), evaluates=False), findings)
    assert spec.training
    source = spec.training.input.source
    source.cache_bytes = int(os.environ.get("CACHE_BYTES", source.cache_bytes))
    for step, _ in enumerate(spec.training.input.open_batches(first_batch=0), start=1):
        print(f"Step {step}", flush=True)


def evaluate(config: str, run: str, out: str) -> int:
    return scripts.model_main_tf2(_flags(config, model_dir=out, checkpoint_dir=run, eval_timeout=0))


def export(config: str, run: str, out: str) -> int:
    flags = _flags(config, trained_checkpoint_dir=run, output_directory=out)
    return export_scripts.exporter_main_v2(flags)


def _flags(config: str, **more: object) -> list[str]:
    return [f"--{name}={value}" for name, value in {"pipeline_config_path": config, **more}.items()]


sys.exit(globals()[sys.argv[1]](*sys.argv[2:]))
