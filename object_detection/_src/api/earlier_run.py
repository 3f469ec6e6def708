"""`--weights RUN`: what a new run takes over from one of ours."""

import copy
from dataclasses import dataclass

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.training_images import image_key
from object_detection._src.datasets import provenance
from object_detection._src.datasets.splits import SeenImages
from object_detection._src.weights.locate import locate, prefixes_in
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


@dataclass(frozen=True)
class EarlierRun:
    """A run that a new one starts from."""

    folder: RunFolder
    prefix: str  # Of the checkpoint to start from.
    config: TrainEvalPipelineConfig  # The one that this checkpoint was trained with.
    label_map: LabelMap | None
    seen: SeenImages

    def starting_config(self) -> TrainEvalPipelineConfig:
        """Returns the run's config without its data, set to start from its weights."""
        config = copy.deepcopy(self.config)
        config.ClearField("train_input_reader")
        config.ClearField("eval_input_reader")
        config.train_config.fine_tune_checkpoint = self.prefix
        config.train_config.fine_tune_checkpoint_type = "full"
        for name in (
            "export_path",
            "visualization_export_dir",
        ):  # Those files are the earlier run's.
            config.eval_config.ClearField(name)
        return config


def open_earlier_run(weights: str | None) -> EarlierRun | None:
    """Takes a run's folder, its `best/`, or a checkpoint in either. Anything else gives None."""
    if weights is None or weights == "none" or not (run := RunFolder.of_weights(weights)):
        return None
    if not files.is_folder(weights):
        prefix = files.absolute(locate(weights, Findings()))
    elif prefixes := prefixes_in(run.best) or prefixes_in(run.checkpoints):
        prefix = prefixes[-1]
    else:
        raise UserError(f"The run {weights} holds no checkpoint. Train it first.")
    is_best = prefix.startswith(files.join(run.best, ""))
    config = read_pipeline(run.best_config if is_best else run.config, Findings()).config
    seen = SeenImages(provenance.images_trained_on(run), _evaluation_keys(config))
    return EarlierRun(run, prefix, config, run.recorded_label_map(), seen)


def _evaluation_keys(config: TrainEvalPipelineConfig) -> frozenset[bytes]:
    try:
        index = provenance.open_records(config.eval_input_reader[:1])
    except UserError:
        return frozenset()  # They only steer the draw of the new evaluation images.
    return frozenset(map(image_key, provenance.source_digests(index, range(len(index))).values()))
