"""The demo: makes pictures of shapes, and trains on them as on any user's config and records."""

import importlib.resources
import logging

from google.protobuf import text_format

from object_detection.checkpoints.locate import prefixes_in
from object_detection.config.pipeline import read_pipeline
from object_detection.core import files
from object_detection.core.errors import UserError
from object_detection.core.findings import Findings
from object_detection.dataset_tools import shapes
from object_detection.metrics.coco_evaluation import MAP_AT_50
from object_detection.preflight.job import Job
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.reporting import plots
from object_detection.reporting.metrics_log import read_metrics
from object_detection.training.run_folder import make_run_folder
from object_detection.training.step import TOTAL_LOSS
from object_detection.training.trainer import TrainingOptions, train

logger = logging.getLogger(__name__)

_TRAINING_IMAGES, _EVALUATION_IMAGES = 1000, 100


def run_demo(folder: str) -> None:
    config_path = files.join(folder, "data", "demo.config")
    if not files.exists(config_path):
        if prefixes_in(folder):
            raise UserError(f"{folder} holds other work. Give the demo a new --model_dir.")
        logger.info("Drawing %d pictures of shapes", _TRAINING_IMAGES + _EVALUATION_IMAGES)
        _write_inputs(files.absolute(folder), config_path)
    findings = Findings()
    job = Job(read_pipeline(config_path, findings), folder, seed=0)
    train(job, TrainingOptions(eval_every_n=200), findings)
    lines = read_metrics(folder)
    files.write(files.join(folder, "curves.png"), plots.curves(lines, [TOTAL_LOSS, MAP_AT_50]))
    logger.info(
        "Done: mAP at IoU 0.5 is %.2f. In %s, pictures/ shows detections beside the truth, "
        "report.html the whole run, and data/demo.config is a config to start your own from.",
        lines[-1][MAP_AT_50],
        folder,
    )


def _write_inputs(folder: str, config_path: str) -> None:
    data = files.join(folder, "data")
    make_run_folder(data)
    template = importlib.resources.files("object_detection.config").joinpath("demo.config")
    config = text_format.Parse(template.read_text(), TrainEvalPipelineConfig())
    config.eval_config.visualization_export_dir = files.join(folder, "pictures")
    label_map = files.join(data, "shapes.pbtxt")
    files.write(label_map, shapes.LABEL_MAP)
    sets = (
        (config.train_input_reader, "train", _TRAINING_IMAGES),
        (config.eval_input_reader.add(), "eval", _EVALUATION_IMAGES),
    )
    for seed, (reader, name, count) in enumerate(sets):
        reader.label_map_path = label_map
        reader.tf_record_input_reader.input_path.append(files.join(data, f"shapes-{name}.record"))
        shapes.write_shapes(reader.tf_record_input_reader.input_path[0], count, seed)
    files.write(config_path, text_format.MessageToString(config, as_utf8=True))
