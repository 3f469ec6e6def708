"""Checks the values in a config, before any data, label map or checkpoint is opened."""

from collections.abc import Callable

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.checks.keypoints import check_keypoints
from object_detection._src.config import support
from object_detection._src.config.keypoint_tasks import keypoint_classes
from object_detection._src.config.model_block import keypoint_names
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.settings import require
from object_detection._src.evaluation.evaluator_builder import build_evaluators
from object_detection._src.loader.augmentation_builder import build_augmentation
from object_detection._src.models.builders.detector_builder import Model, mistakes_in
from object_detection._src.models.families import field_support
from object_detection._src.optim.optimizer_builder import build_optimizer
from object_detection.protos.train_pb2 import TrainConfig

_TRAINING_BLOCKS = ("train_config", "train_input_reader")
_EVALUATION_BLOCKS = ("eval_config", "eval_input_reader")


def check_settings(
    pipeline: Pipeline, findings: Findings, *, trains: bool, evaluates: bool
) -> set[str]:
    """Reports invalid, unsupported and ignored settings in the config blocks that the job uses.

    `trains` and `evaluates` say what the job does, and so which blocks it uses. Returns the names
    of the top-level blocks that have errors, so that later checks can avoid those blocks.
    """
    config = pipeline.config
    unused: tuple[str, ...] = ()
    if not trains:
        unused += _TRAINING_BLOCKS
    if not evaluates:
        unused += _EVALUATION_BLOCKS
    faulty = set()
    for mistake in mistakes_in(config):
        if not mistake.field.startswith(unused):
            findings.error(pipeline.describe(mistake.field, mistake.problem))
            faulty.add(mistake.field.split(".")[0].split("[")[0])
    builders: dict[str, list[Callable[[], object]]] = {
        "train_config": [
            lambda: build_optimizer(config.train_config.optimizer),
            lambda: build_augmentation(config.train_config.data_augmentation_options),
        ],
        "eval_config": [
            lambda: build_evaluators(
                config.eval_config, {}, keypoint_classes(config.model.center_net)
            )
        ],
    }
    for block, block_builders in builders.items():
        if block in unused or block in faulty:
            continue
        errors_before = len(findings.errors)
        for build in block_builders:
            with findings.catching(), pipeline.locating_errors():
                build()
        if len(findings.errors) > errors_before:
            faulty.add(block)
    if "model" not in faulty:
        faulty |= check_keypoints(pipeline, findings, trains=trains, evaluates=evaluates)
        _report_ignored_settings(pipeline, unused, findings)
    return faulty


def check_merged_labels(model: Model, config: TrainConfig) -> None:
    """Raises `SettingError` if `merge_multiple_label_boxes` is set but the model cannot use it."""
    require(
        model.family.learns_merged_labels or not config.merge_multiple_label_boxes,
        "train_config.merge_multiple_label_boxes",
        "this model learns only one class per object. Remove this setting, or use an SSD or a "
        "Faster R-CNN.",
    )


def describe_model(model: Model, findings: Findings) -> None:
    """Adds notes to `findings` with the model's name, size, input size and unused settings."""
    variables = (variable for part in model.layout for variable in part.variables.values())
    num_parameters = sum(variable.shape.num_elements() for variable in variables)
    classes = counted(model.detector.num_classes, "class")
    findings.note(f"Model: {model.name}, {classes}, {num_parameters:,} parameters")
    input_size = model.resizer.output_size
    if input_size:
        findings.note(f"Input size: {input_size[1]}x{input_size[0]}")
    unread = [setting for setting in model.unread if setting.key not in field_support().ignored]
    names = dict.fromkeys(setting.descriptor.name for setting in unread)
    if names:
        findings.note(f"Settings that this model does not use: {', '.join(names)}")


def _report_ignored_settings(
    pipeline: Pipeline, unused: tuple[str, ...], findings: Findings
) -> None:
    """Reports the config settings that this package ignores.

    Settings in the top-level blocks named in `unused` are skipped. A setting that would have
    changed the results gets a warning. All other ignored settings are listed in one informational
    message.
    """
    harmless: dict[str, None] = {}
    has_keypoints = bool(keypoint_names(pipeline.config))
    for setting in support.listed_settings(pipeline.config, field_support().ignored):
        reason = field_support().ignored[setting.key]
        if setting.path.startswith(unused) or (reason == support.NO_KEYPOINTS and has_keypoints):
            continue
        if reason in field_support().changes_results:
            findings.warn(pipeline.describe(setting.path, f"this setting has no effect: {reason}."))
        else:
            harmless[setting.descriptor.name] = None
    if harmless:
        findings.note(f"Settings that have no effect here: {', '.join(harmless)}")
    evaluation = pipeline.config.eval_config
    averaged = pipeline.config.train_config.optimizer.use_moving_average
    if not unused and evaluation.use_moving_averages and not averaged:
        problem = (
            "this setting has no effect, because the optimizer's use_moving_average is false. Set "
            "both to true, or remove this one."
        )
        findings.warn(pipeline.describe("eval_config.use_moving_averages", problem))
