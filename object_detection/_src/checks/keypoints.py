"""Checks that the settings for keypoints fit the model's."""

from collections.abc import Iterator

from object_detection._src.base.errors import SettingError
from object_detection._src.base.findings import Findings
from object_detection._src.config.augmentations import FLIPS
from object_detection._src.config.job import Job
from object_detection._src.config.model_block import keypoint_names
from object_detection._src.config.settings import settings_in
from object_detection._src.evaluation.evaluator_builder import COCO_KEYPOINTS
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def check_keypoints(job: Job, findings: Findings) -> set[str]:
    """Returns the top-level blocks that hold mistakes."""
    pipeline, config, faulty = job.pipeline, job.pipeline.config, set()
    count = len(keypoint_names(config))
    for mistake in _mistakes(config, count):
        block = mistake.field.split(".")[0].split("[")[0]
        if job.trains if block.startswith("train") else job.evaluates:
            findings.error(pipeline.describe(mistake.field, mistake.problem))
            faulty.add(block)
    for option in config.train_config.data_augmentation_options if count and job.trains else ():
        name = option.WhichOneof("preprocessing_step")
        if name in FLIPS and not getattr(option, name).keypoint_flip_permutation:
            problem = (
                "without a keypoint_flip_permutation, a keypoint keeps its name in the mirror. If "
                "there is a left and a right, give one, or do not flip."
            )
            findings.warn(pipeline.describe(name, problem))
    return faulty


def _mistakes(config: TrainEvalPipelineConfig, count: int) -> Iterator[SettingError]:
    evaluation = config.eval_config
    is_scored = COCO_KEYPOINTS in evaluation.metrics_set
    if not count:
        if is_scored:
            problem = f"{COCO_KEYPOINTS} needs a model with keypoints. Remove it."
            yield SettingError("eval_config.metrics_set", problem)
        return
    if is_scored and len(evaluation.keypoint_sigmas) != count:
        problem = f"there are {len(evaluation.keypoint_sigmas)}. Give {count}, such as 0.07 each."
        yield SettingError("eval_config.keypoint_sigmas", problem)
    by_class = evaluation.parameterized_metric and config.model.HasField("center_net")
    readers = {f"eval_input_reader[{i}]": each for i, each in enumerate(config.eval_input_reader)}
    for block, reader in (readers | {"train_input_reader": config.train_input_reader}).items():
        is_needed = reader.num_keypoints or is_scored or by_class or block not in readers
        if is_needed and reader.num_keypoints != count:
            problem = f"it is {reader.num_keypoints}, and the model has {count}. Set it to that."
            yield SettingError(f"{block}.num_keypoints", problem)
    for setting in settings_in(config):
        is_order = setting.key.endswith("_permutation")
        if is_order and sorted(setting.value) != list(range(count)):
            problem = f"it is {list(setting.value)}. It must hold each of 0 to {count - 1} once."
            yield SettingError(setting.path, problem)
        elif setting.key.startswith("KeypointEdge.") and not 0 <= setting.value < count:
            yield SettingError(
                setting.path, f"it is {setting.value}, and must be 0 to {count - 1}."
            )
