"""Loads what is needed to fine-tune from an earlier training run, given as `--weights RUN`."""

import copy
import os
from dataclasses import dataclass

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.training_images import image_key
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.base.wording import flag
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.records import provenance
from object_detection._src.data.splits.choice import SeenImages
from object_detection._src.weights.locate import locate, prefixes_in
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


@dataclass(frozen=True)
class EarlierRun:
    """An earlier training run from which a new run is fine-tuned.

    It holds the earlier run's checkpoint, config and classes, and identifies the images that the
    earlier run was trained and evaluated on.
    """

    folder: RunFolder
    prefix: str  # The prefix of the checkpoint to start from.
    config: TrainEvalPipelineConfig  # The config that the checkpoint was trained with.
    label_map: LabelMap | None
    seen: SeenImages  # The images that the run was trained and evaluated on.

    def starting_config(self) -> TrainEvalPipelineConfig:
        """Returns a copy of the earlier run's config, as the starting point for the new run.

        In the copy, `fine_tune_checkpoint` is the earlier run's checkpoint, and the input readers
        are removed.
        """
        config = copy.deepcopy(self.config)
        config.ClearField("train_input_reader")
        config.ClearField("eval_input_reader")
        config.train_config.fine_tune_checkpoint = self.prefix
        config.train_config.fine_tune_checkpoint_type = "full"
        # The new run must not overwrite the earlier run's exported files.
        for name in ("export_path", "visualization_export_dir"):
            config.eval_config.ClearField(name)
        return config


def open_earlier_run(weights: str | None) -> EarlierRun | None:
    """Opens the training run that `--weights` names, or returns None if it names no run.

    `weights` may be a run's folder, its `best/` subfolder, or a checkpoint in either. The result is
    None for a run that another program trained. If `weights` is a folder, the checkpoint in `best/`
    is used. If `best/` has none, the run's newest checkpoint is used.

    Raises:
        UserError: If the run has no checkpoint.
    """
    if weights is None or weights == "none":
        return None
    run = RunFolder.of_weights(weights)
    if not run:
        return None
    if files.is_folder(weights):
        prefixes = prefixes_in(run.best) or prefixes_in(run.checkpoints)
        if not prefixes:
            raise UserError(
                f"The run {weights} holds no checkpoint. Train that run first, or give other "
                f"{flag('weights')}."
            )
        prefix = prefixes[-1]
    elif os.path.basename(weights).startswith("ckpt-"):
        prefix = files.absolute(locate(weights, Findings()))
    else:
        # Only a name such as model.ckpt-STEP needs TensorFlow, to read the checkpoints' steps.
        start_tensorflow(own_process=False)
        from object_detection._src.weights.restore import locate_by_step

        prefix = files.absolute(locate_by_step(weights, Findings()))
    if prefix.startswith(files.join(run.best, "")):
        config_path = run.best_config
    else:
        config_path = run.config
    config = read_pipeline(config_path, Findings()).config
    seen = SeenImages(provenance.images_trained_on(run), _evaluation_keys(config))
    return EarlierRun(run, prefix, config, run.recorded_label_map(), seen)


def _evaluation_keys(config: TrainEvalPipelineConfig) -> frozenset[bytes]:
    """Returns a short hash of each image in a config's first evaluation set.

    The result is empty if the evaluation records cannot be opened.
    """
    try:
        index = provenance.open_records(config.eval_input_reader[:1])
    except UserError:
        return frozenset()  # The keys only guide the choice of the new evaluation images.
    digests = provenance.source_digests(index, range(len(index)))
    return frozenset(map(image_key, digests.values()))
