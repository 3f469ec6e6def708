"""The `demo` subcommand: generates images of shapes, and trains a small detector on them."""

import importlib.resources
import logging
import os

from google.protobuf import text_format

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.run_outputs import write_output
from object_detection._src.assembly.job import Job
from object_detection._src.base import files
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import ownership
from object_detection._src.base.outputs.staging import staged
from object_detection._src.data import shapes
from object_detection._src.engine.callbacks.interface import TOTAL_LOSS
from object_detection._src.engine.options import TrainingOptions
from object_detection._src.evaluation.coco_evaluation import MAP_AT_50
from object_detection._src.jobs.discarding import discard_run
from object_detection._src.jobs.training import train
from object_detection._src.reporting import charts
from object_detection._src.reporting.history import curve, read_metrics
from object_detection._src.weights.locate import prefixes_in
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

_IMAGES = {"train": 1000, "eval": 100}
_CONFIG = "demo.config"
_LABEL_MAP = "shapes.pbtxt"
_RECORDS = {split: f"shapes-{split}.record" for split in _IMAGES}


def run_demo(model_dir: str, *, overwrite: bool = False) -> None:
    """Trains the demo in `model_dir`, or resumes it. `overwrite` deletes an existing run."""
    run = RunFolder(model_dir)
    with run.explaining_file_errors():
        if overwrite:
            with run.locked():
                discard_run(run)
            _write_inputs(RunFolder(files.absolute(run.path)), overwrite=True)
        _run(run)


def _run(run: RunFolder) -> None:
    """Writes the demo's data if it is missing, trains, and plots the loss and mAP curves."""
    data = run.data
    config_path = files.join(data, _CONFIG)
    is_listed = _CONFIG in (ownership.claims_in(data) or {})  # The user may have edited it.
    if not (is_listed and files.exists(config_path)):
        inputs = (files.join(data, name) for name in (_CONFIG, _LABEL_MAP, *_RECORDS.values()))
        others = [*filter(files.exists, inputs), *prefixes_in(run.checkpoints)]
        if others:
            raise UserError(
                f"{run} already holds files that are not the demo's, such as {others[0]}. Use a "
                "new --model_dir, or add --overwrite."
            )
        _write_inputs(RunFolder(files.absolute(run.path)))
    findings = Findings()
    job = Job(read_pipeline(config_path, findings), run, seed=0)
    train(job, TrainingOptions(eval_every_n=200), findings)
    lines = read_metrics(run)
    scores = [line[MAP_AT_50] for line in lines if MAP_AT_50 in line]
    if not scores:
        raise RunError(
            f"The demo found no mAP in the metrics of {run}. Look for a warning above, and check "
            "that the disk is not full."
        )
    panels = {
        tag: {split: curve(lines, split=split, tag=tag) for split in ("train", "eval")}
        for tag in (TOTAL_LOSS, MAP_AT_50)
    }
    write_output(run.demo_curves, charts.png_charts(panels, x_label="step"))
    logger.info(
        "Done: mAP at IoU 0.5 is %.2f. In %s, pictures/ shows the detections beside the ground "
        "truth, report.html describes the run, and data/demo.config is a config that you can "
        "adapt.",
        scores[-1],
        run,
    )


def _write_inputs(run: RunFolder, *, overwrite: bool = False) -> None:
    """Writes the demo's records, label map and config into the run's data folder."""
    logger.info("Generating %d images of shapes", sum(_IMAGES.values()))
    data = run.data
    template = importlib.resources.files("object_detection._src.config").joinpath("demo.config")
    config = text_format.Parse(template.read_text(), TrainEvalPipelineConfig())
    config.eval_config.visualization_export_dir = run.demo_pictures
    readers = {"train": config.train_input_reader, "eval": config.eval_input_reader.add()}
    with staged(data, overwrite=overwrite) as draft:
        files.write(os.path.join(draft, _LABEL_MAP), shapes.LABEL_MAP)
        for seed, (split, reader) in enumerate(readers.items()):
            reader.label_map_path = files.join(data, _LABEL_MAP)
            reader.tf_record_input_reader.input_path.append(files.join(data, _RECORDS[split]))
            shapes.write_shapes(os.path.join(draft, _RECORDS[split]), _IMAGES[split], seed)
        files.write(os.path.join(draft, _CONFIG), text_format.MessageToString(config, as_utf8=True))
