"""Applies keyword overrides, such as `learning_rate=0.01`, to a pipeline config.

The config is in the form that `config_util` uses: a dict of its top-level messages.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.config.settings import chosen
from object_detection._src.config.text_proto import is_repeated
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

Configs = Mapping[str, Any]

_TRAIN_READER = "train_input_config"
_EVAL_READERS = "eval_input_configs"
# The pipeline config's field name for each key of the dict.
BLOCK_FIELDS = {
    "model": "model",
    "train_config": "train_config",
    _TRAIN_READER: "train_input_reader",
    "eval_config": "eval_config",
    _EVAL_READERS: "eval_input_reader",
    "graph_rewriter_config": "graph_rewriter",
}
# Short names for a field of an input reader: the dict's key, and the field.
_READER_FIELDS = {
    "train_shuffle": (_TRAIN_READER, "shuffle"),
    "eval_shuffle": (_EVAL_READERS, "shuffle"),
    "train_input_path": (_TRAIN_READER, "input_path"),
    "eval_input_path": (_EVAL_READERS, "input_path"),
    "append_train_input_path": (_TRAIN_READER, "input_path"),
    "append_eval_input_path": (_EVAL_READERS, "input_path"),
}
# Short names for a single field, by its dotted path.
_FIELD_PATHS = {
    "use_bfloat16": "train_config.use_bfloat16",
    "eval_with_moving_averages": "eval_config.use_moving_averages",
    "retain_original_images_in_eval": "eval_config.retain_original_images",
    "retain_original_image_additional_channels_in_eval": (
        "eval_config.retain_original_image_additional_channels"
    ),
}
_KEYPOINT_TASK_FIELDS = (
    "box_scale",
    "candidate_ranking_mode",
    "candidate_search_scale",
    "keypoint_candidate_score_threshold",
    "peak_max_pool_kernel_size",
    "rescore_instances",
    "rescoring_threshold",
    "score_distance_multiplier",
    "score_distance_offset",
    "std_dev_multiplier",
    "unmatched_keypoint_score",
)


class ReaderKey(NamedTuple):
    """The result of parsing an override's key: which input reader and which field it refers to."""

    is_reader_key: bool
    key_name: str | None  # "train_input_config" or "eval_input_configs".
    input_name: str | None  # The reader's `name`, or None for the only reader.
    field_name: str  # The whole key, unless `is_reader_key`.


class _NotApplicableError(Exception):
    """Raised when a config override does not apply to the model. The message says why."""


def blocks_of(config: TrainEvalPipelineConfig) -> dict[str, Any]:
    """Returns the config's top-level messages as a dict, with keys such as "train_config".

    The messages are not copied, so editing one edits `config`.
    """
    configs = {key: getattr(config, field) for key, field in BLOCK_FIELDS.items()}
    if config.eval_input_reader:
        configs["eval_input_config"] = config.eval_input_reader[0]
    if not config.HasField("graph_rewriter"):
        del configs["graph_rewriter_config"]
    return configs


def apply_overrides(configs: Configs, overrides: Mapping[str, Any], findings: Findings) -> None:
    """Applies keyword overrides, such as `batch_size=8`, to `configs` in place.

    An override that has no effect adds a warning to `findings`. An override whose value is None or
    "" is skipped, because those are the values of unset flags.
    """
    for key, value in overrides.items():
        if value is None or (isinstance(value, str) and not value):
            continue
        try:
            _apply_override(configs, key, value)
        except _NotApplicableError as error:
            findings.warn(f"The override {key} has no effect: {error}")


def parse_reader_key(configs: Configs, key: str) -> ReaderKey:
    """Parses a config override's key, such as "eval_shuffle" or "eval_input_configs:NAME:FIELD".

    Raises:
        UserError: If a key with colons does not name one field of one reader.
    """
    if key in _READER_FIELDS:
        key_name, field_name = _READER_FIELDS[key]
        return ReaderKey(True, key_name, None, field_name)
    parts = key.split(":")
    if len(parts) == 1:
        return ReaderKey(False, None, None, key)
    if len(parts) != 3:
        raise UserError(
            f"The override {key!r} must have three parts, as in {_EVAL_READERS}:NAME:shuffle."
        )
    key_name, input_name, field_name = parts
    find_reader(configs, key_name, input_name)
    if field_name != "input_path":
        _check_has_field(InputReader, field_name, key)
    return ReaderKey(True, key_name, input_name, field_name)


def find_reader(configs: Configs, key_name: str | None, input_name: str | None) -> InputReader:
    """Returns the input reader named `input_name` in `configs[key_name]`.

    `input_name` may be None if there is only one reader.

    Raises:
        UserError: Unless exactly one reader matches.
    """
    if key_name == _TRAIN_READER:
        readers = [configs[_TRAIN_READER]]
    elif key_name == _EVAL_READERS:
        readers = list(configs[_EVAL_READERS])
    else:
        raise UserError(
            f"{key_name!r} is not an input reader's key. Use {_TRAIN_READER} or {_EVAL_READERS}."
        )
    matches = [reader for reader in readers if input_name in (None, reader.name)]
    if len(matches) == 1:
        return matches[0]
    names = [reader.name for reader in readers]
    problem = f"{key_name} has {len(matches)} readers"
    if input_name is not None:
        problem += f" named {input_name!r}"
    raise UserError(
        f"{problem}, but an override needs exactly one. The readers' names are {names}. "
        f"Give each reader its own name, and select one as {key_name}:NAME:FIELD."
    )


def set_input_path(reader: InputReader, input_path: str | Sequence[str]) -> None:
    """Replaces a reader's TFRecord paths with one path or a list of paths."""
    if isinstance(input_path, str):
        input_path = [input_path]
    reader.tf_record_input_reader.input_path[:] = input_path


def set_field(message: Any, field: str, value: Any, key: str) -> None:
    """Sets a field of a proto message to `value`. A repeated field is replaced as a whole.

    `key` is the override's key, for use in error messages.
    """
    _check_has_field(message, field, key)
    _check_replaces_nothing(message, field, key)
    if is_repeated(message.DESCRIPTOR.fields_by_name[field]):
        if isinstance(value, str):
            value = [value]
        values = list(value)  # `value` may be the field itself.
        message.ClearField(field)
        getattr(message, field).extend(values)
    else:
        setattr(message, field, value)


def _apply_override(configs: Configs, key: str, value: Any) -> None:
    if key in _SETTERS:
        _SETTERS[key](configs, value)
        return
    parsed = parse_reader_key(configs, key)
    if parsed.is_reader_key:
        reader = find_reader(configs, parsed.key_name, parsed.input_name)
        if parsed.field_name == "input_path":
            set_input_path(reader, value)
        else:
            set_field(reader, parsed.field_name, value, key)
    elif "." in key:
        _set_path(key, configs, value)
    else:
        suggestion = did_you_mean(key, [*_SETTERS, *_READER_FIELDS])
        advice = suggestion or " Name a field by its path, as in train_config.batch_size."
        raise _NotApplicableError(f"no setting has that name.{advice}")


def _check_has_field(message: Any, field: str, key: str) -> None:
    fields = message.DESCRIPTOR.fields_by_name
    if field not in fields:
        raise UserError(
            f"The override {key!r} names the field {field!r}, which {message.DESCRIPTOR.name} "
            f"does not have.{did_you_mean(field, fields)}"
        )


def _check_replaces_nothing(message: Any, field: str, key: str) -> None:
    """Raises `UserError` if setting `field` would clear another field of its protobuf oneof."""
    oneof = message.DESCRIPTOR.fields_by_name[field].containing_oneof
    if oneof is None:
        return
    present = message.WhichOneof(oneof.name)
    if present not in (None, field):
        raise UserError(
            f"The override {key!r} sets {field}, but the config uses {present} instead, and only "
            f"one of the two can be set. Override {present}, or edit the config."
        )


def _set_path(path: str, configs: Configs, value: Any) -> None:
    """Sets the field at a dotted path, whose first part is a key of `configs`."""
    block, *parents, field = path.split(".")
    blocks = [name for name in configs if name != _EVAL_READERS]
    if block not in blocks:
        raise _NotApplicableError(f"a field's path must start with one of {', '.join(blocks)}.")
    message = configs[block]
    for name in parents:
        _check_has_field(message, name, path)
        _check_replaces_nothing(message, name, path)
        message = getattr(message, name)
        if not hasattr(message, "DESCRIPTOR"):
            raise UserError(
                f"Cannot apply the override {path!r}: {name} is a repeated or scalar field, so a "
                f"dotted path cannot set its subfields. Edit {name} in the config file."
            )
    set_field(message, field, value, path)


def _set_learning_rate(configs: Configs, rate: float) -> None:
    """Sets the learning rate schedule's base rate to `rate`.

    The warm-up rate and the rates of a manual step schedule are scaled in proportion.
    """
    _, optimizer = chosen(configs["train_config"].optimizer, "train_config.optimizer")
    kind, schedule = chosen(optimizer.learning_rate, "learning_rate")
    if kind == "constant_learning_rate":
        schedule.learning_rate = rate
    elif kind == "exponential_decay_learning_rate":
        schedule.initial_learning_rate = rate
    elif kind == "manual_step_learning_rate":
        for stage in schedule.schedule:
            stage.learning_rate *= _rate_factor(rate, schedule, "initial_learning_rate")
        schedule.initial_learning_rate = rate
    else:
        schedule.warmup_learning_rate *= _rate_factor(rate, schedule, "learning_rate_base")
        schedule.learning_rate_base = rate


def _rate_factor(rate: float, schedule: Any, base_field: str) -> float:
    """Returns `rate` divided by a learning rate schedule's current base rate.

    `base_field` names the field of `schedule` that holds the base rate. Raises `UserError` if the
    base rate is 0.
    """
    base_rate = getattr(schedule, base_field)
    if not base_rate:
        raise UserError(
            "The override learning_rate cannot be applied: the schedule's rates are scaled "
            f"relative to {base_field}, which is 0. Edit the rates in the config file."
        )
    return rate / base_rate


def _set_batch_size(configs: Configs, size: float) -> None:
    configs["train_config"].batch_size = max(1, round(size))


def _set_train_steps(configs: Configs, steps: float) -> None:
    configs["train_config"].num_steps = int(steps)


def _set_momentum(configs: Configs, momentum: float) -> None:
    kind, optimizer = chosen(configs["train_config"].optimizer, "train_config.optimizer")
    if kind == "adam_optimizer":
        raise UserError(
            "The config uses adam_optimizer, which has no momentum_optimizer_value. Remove that "
            "override."
        )
    optimizer.momentum_optimizer_value = min(max(momentum, 0.0), 1.0)


def _set_loss_ratio(configs: Configs, ratio: float) -> None:
    """Sets the weight of each classification loss to `ratio`, and of each box loss to 1."""
    family, model = chosen(configs["model"], "model")
    if family == "ssd":
        model.loss.localization_weight = 1.0
        model.loss.classification_weight = ratio
    elif family == "faster_rcnn":
        model.first_stage_localization_loss_weight = 1.0
        model.first_stage_objectness_loss_weight = ratio
        model.second_stage_localization_loss_weight = 1.0
        model.second_stage_classification_loss_weight = ratio
    else:
        raise _NotApplicableError(
            f"it applies only to ssd and faster_rcnn models, not to {family}."
        )


def _set_focal_loss(field: str, configs: Configs, value: float) -> None:
    family, model = chosen(configs["model"], "model")
    loss = None
    if family == "ssd":
        loss = model.loss.classification_loss
    elif family == "faster_rcnn":
        loss = model.second_stage_classification_loss
    if loss is None or not loss.HasField("weighted_sigmoid_focal"):
        raise UserError(
            f"The override focal_loss_{field} needs an ssd or faster_rcnn model whose "
            "classification loss is weighted_sigmoid_focal. Remove the override."
        )
    setattr(loss.weighted_sigmoid_focal, field, value)


def _set_num_classes(configs: Configs, count: int) -> None:
    _, model = chosen(configs["model"], "model")
    set_field(model, "num_classes", count, "num_classes")


def _set_in_eval_readers(field: str, configs: Configs, value: Any) -> None:
    for reader in configs[_EVAL_READERS]:
        setattr(reader, field, value)


def _set_in_all_readers(field: str, configs: Configs, value: Any) -> None:
    setattr(configs[_TRAIN_READER], field, value)
    _set_in_eval_readers(field, configs, value)


def _set_dataset_weights(configs: Configs, weights: Sequence[float]) -> None:
    current = configs[_TRAIN_READER].sample_from_datasets_weights
    if len(weights) != len(current):
        raise UserError(
            f"The override sample_from_datasets_weights has {len(weights)} values, but the "
            f"config has {len(current)}. Give one weight for each input_path."
        )
    current[:] = weights


def _set_in_keypoint_task(field: str, configs: Configs, value: Any) -> None:
    tasks = configs["model"].center_net.keypoint_estimation_task
    if len(tasks) != 1:
        raise _NotApplicableError(
            "it needs a center_net model with exactly one keypoint_estimation_task."
        )
    if field == "rescore_instances" and isinstance(value, str):
        value = value.lower() == "true"
    setattr(tasks[0], field, value)


_SETTERS: dict[str, Callable[[Configs, Any], None]] = {
    "learning_rate": _set_learning_rate,
    "batch_size": _set_batch_size,
    "train_steps": _set_train_steps,
    "momentum_optimizer_value": _set_momentum,
    "classification_localization_weight_ratio": _set_loss_ratio,
    "focal_loss_gamma": partial(_set_focal_loss, "gamma"),
    "focal_loss_alpha": partial(_set_focal_loss, "alpha"),
    "num_classes": _set_num_classes,
    "label_map_path": partial(_set_in_all_readers, "label_map_path"),
    "mask_type": partial(_set_in_all_readers, "mask_type"),
    "sample_1_of_n_eval_examples": partial(_set_in_eval_readers, "sample_1_of_n_examples"),
    "eval_num_epochs": partial(_set_in_eval_readers, "num_epochs"),
    "sample_from_datasets_weights": _set_dataset_weights,
    **{name: partial(_set_path, path) for name, path in _FIELD_PATHS.items()},
    **{field: partial(_set_in_keypoint_task, field) for field in _KEYPOINT_TASK_FIELDS},
}
