"""Checks that a config's keypoint settings agree with the model's keypoints."""

from collections.abc import Iterator

from object_detection._src.base.errors import SettingError
from object_detection._src.base.findings import Findings
from object_detection._src.config.augmentations import FLIPS
from object_detection._src.config.model_block import keypoint_names
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.settings import settings_in
from object_detection._src.evaluation.evaluator_builder import COCO_KEYPOINTS
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def check_keypoints(
    pipeline: Pipeline, findings: Findings, *, trains: bool, evaluates: bool
) -> set[str]:
    """Reports mistakes in the keypoint settings of the config blocks that the job uses.

    `trains` and `evaluates` say what the job does, and so which blocks it uses. Returns the names
    of the top-level blocks that have errors, such as "eval_config".
    """
    config = pipeline.config
    faulty = set()
    num_keypoints = len(keypoint_names(config))
    for mistake in _mistakes(config, num_keypoints):
        block = mistake.field.split(".")[0].split("[")[0]
        is_used = trains if block.startswith("train") else evaluates
        if is_used:
            findings.error(pipeline.describe(mistake.field, mistake.problem))
            faulty.add(block)
    if not (num_keypoints and trains):
        return faulty
    for option in config.train_config.data_augmentation_options:
        name = option.WhichOneof("preprocessing_step")
        if name in FLIPS and not getattr(option, name).keypoint_flip_permutation:
            problem = (
                "without a keypoint_flip_permutation, flipping does not swap left and right "
                "keypoints. If the model has such keypoints, set keypoint_flip_permutation, or "
                "remove the flip."
            )
            findings.warn(pipeline.describe(name, problem))
    return faulty


def _mistakes(config: TrainEvalPipelineConfig, num_keypoints: int) -> Iterator[SettingError]:
    """Yields an error for each config field that conflicts with the model's number of keypoints."""
    evaluation = config.eval_config
    is_scored = COCO_KEYPOINTS in evaluation.metrics_set
    if not num_keypoints:
        if is_scored:
            problem = (
                f"the metric {COCO_KEYPOINTS} needs a model with keypoints, and this model has "
                "none. Remove the metric."
            )
            yield SettingError("eval_config.metrics_set", problem)
        return
    num_sigmas = len(evaluation.keypoint_sigmas)
    if is_scored and num_sigmas != num_keypoints:
        problem = (
            f"there are {num_sigmas} sigmas for {num_keypoints} keypoints. Give one sigma per "
            "keypoint, such as 0.07."
        )
        yield SettingError("eval_config.keypoint_sigmas", problem)
    by_class = evaluation.parameterized_metric and config.model.HasField("center_net")
    eval_readers = {
        f"eval_input_reader[{index}]": reader
        for index, reader in enumerate(config.eval_input_reader)
    }
    readers = eval_readers | {"train_input_reader": config.train_input_reader}
    for block, reader in readers.items():
        is_needed = reader.num_keypoints or is_scored or by_class or block not in eval_readers
        if is_needed and reader.num_keypoints != num_keypoints:
            problem = (
                f"the value is {reader.num_keypoints}, but the model has {num_keypoints} "
                f"keypoints. Set it to {num_keypoints}."
            )
            yield SettingError(f"{block}.num_keypoints", problem)
    last_index = num_keypoints - 1
    for setting in settings_in(config):
        is_permutation = setting.key.endswith("_permutation")
        if is_permutation and sorted(setting.value) != list(range(num_keypoints)):
            problem = (
                f"the value is {list(setting.value)}. It must hold each keypoint index from 0 to "
                f"{last_index} once."
            )
            yield SettingError(setting.path, problem)
        elif setting.key.startswith("KeypointEdge.") and not 0 <= setting.value < num_keypoints:
            problem = (
                f"the value is {setting.value}. It must be a keypoint index from 0 to {last_index}."
            )
            yield SettingError(setting.path, problem)
