"""Every config field changes what is built, or the user is told that it does not."""

import ast
import copy
import enum
import functools
import itertools
import re
import types
from pathlib import Path

import numpy as np
import pytest

import object_detection
from object_detection._src.base.errors import SettingError
from object_detection._src.config.text_proto import is_repeated
from object_detection._src.loader.augmentation_builder import build_augmentation, mosaic_probability
from object_detection._src.loader.resizer_builder import build_resizer
from object_detection._src.models.builders.anchor_builder import build_anchors
from object_detection._src.models.builders.hyperparams_builder import build_style
from object_detection._src.models.builders.losses_builder import (
    build_box_loss,
    build_class_loss,
    build_miner,
)
from object_detection._src.models.builders.post_processing_builder import (
    build_nms,
    build_score_converter,
)
from object_detection._src.models.builders.target_builder import (
    build_box_coder,
    build_matcher,
    build_similarity,
)
from object_detection._src.models.families import field_support
from object_detection._src.optim.optimizer_builder import build_optimizer, build_schedule
from tests.loader.test_augmentations import OPTIONS
from tests.support.components import message

OWNER = re.compile(r"(config|reader|optimizer|options|hyperparams)$")  # Names of config blocks.
READERS = re.compile(  # The files that act on a run's settings.
    r"/(api|assembly|builders|checks|engine|jobs|cli)/|builder\.py|features\.py|/card\.py"
)
NAMED = field_support().refused | field_support().ignored
RATE = "learning_rate { constant_learning_rate {} }"
CROP = "min_area: 0.1 max_area: 1 random_coef: 0.5"
OPERATION = f"operations {{ {CROP} min_aspect_ratio: 0.5 max_aspect_ratio: 2 }}"
STEPS = OPTIONS | {
    "random_mosaic": "",
    "random_pad_image": "max_image_height: 9 max_image_width: 9",
    "ssd_random_crop": OPERATION,
    "ssd_random_crop_pad_fixed_aspect_ratio": OPERATION,
    "ssd_random_crop_fixed_aspect_ratio": f"operations {{ {CROP} }}",
}


def blocks(names, text=""):
    return [f"{name} {{ {text} }}" for name in names.split()]


# By message: its builder, and configs that between them hold each supported block.
COMPONENTS = {
    "PreprocessingStep": (
        lambda step: (build_augmentation([step]), mosaic_probability([step])),
        [f"{name} {{ {text} }}" for name, text in STEPS.items()],
    ),
    "LearningRate": (
        build_schedule,
        [
            *blocks("constant_learning_rate exponential_decay_learning_rate"),
            *blocks("cosine_decay_learning_rate"),
            "manual_step_learning_rate { schedule { step: 5 } }",
        ],
    ),
    "Optimizer": (
        build_optimizer,
        blocks("adam_optimizer momentum_optimizer rms_prop_optimizer", RATE),
    ),
    "Hyperparams": (
        lambda config: build_style(config, freeze_batch_norm=False),
        [
            "batch_norm {} regularizer { l1_regularizer {} }",
            "sync_batch_norm {} regularizer { l1_regularizer {} }",
            "regularizer { l2_regularizer {} }",
            "initializer { truncated_normal_initializer {} }",
            "initializer { random_normal_initializer {} }",
            "initializer { variance_scaling_initializer {} }",
            'initializer { keras_initializer_by_name: "he_uniform" }',
        ],
    ),
    "AnchorGenerator": (
        build_anchors,
        [
            "grid_anchor_generator { scales: 1 aspect_ratios: 1 }",
            *blocks("ssd_anchor_generator multiscale_anchor_generator", "aspect_ratios: 1"),
            "flexible_grid_anchor_generator { anchor_grid { base_sizes: 9 aspect_ratios: 1 } }",
        ],
    ),
    "ImageResizer": (
        build_resizer,
        blocks("identity_resizer fixed_shape_resizer")
        + blocks("conditional_shape_resizer keep_aspect_ratio_resizer")
        + blocks("pad_to_multiple_resizer", "multiple: 8"),
    ),
    "LocalizationLoss": (
        build_box_loss,
        blocks("weighted_l2 weighted_smooth_l1 l1_localization_loss"),
    ),
    "ClassificationLoss": (
        build_class_loss,
        blocks(
            "weighted_sigmoid weighted_softmax weighted_sigmoid_focal bootstrapped_sigmoid "
            "penalty_reduced_logistic_focal_loss"
        ),
    ),
    "HardExampleMiner": (lambda config: build_miner(config, 2.0, 3.0), [""]),
    "PostProcessing": (
        lambda config: (build_score_converter(config), build_nms(config.batch_non_max_suppression)),
        ["batch_non_max_suppression { use_class_agnostic_nms: true }"],
    ),
    "Matcher": (build_matcher, blocks("argmax_matcher")),
    "BoxCoder": (build_box_coder, blocks("faster_rcnn_box_coder")),
    "RegionSimilarityCalculator": (
        build_similarity,
        blocks("iou_similarity ioa_similarity neg_sq_dist_similarity"),
    ),
}
# The trainer and the models' builders read these, and not the component's builder.
READ_ELSEWHERE = {
    "Optimizer.use_moving_average",
    "Optimizer.moving_average_decay",
    "Optimizer.backbone_rate_factor",
    "Optimizer.class_rate_factor",
    "Hyperparams.regularize_depthwise",
}


def key_of(field):
    return field.full_name.removeprefix("object_detection.protos.")


def described(value):
    """Spells out an object, with all that its functions have captured."""
    if isinstance(value, functools.partial):
        return described([value.func, value.args, value.keywords])
    if isinstance(value, types.FunctionType) and not value.__module__.startswith("tensorflow"):
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__qualname__, value.__code__.co_firstlineno, described(captured)
    if isinstance(value, dict):
        return described(list(value.items()))
    if isinstance(value, list | tuple | np.ndarray):
        return [described(item) for item in value]
    is_ours = type(value).__module__.startswith(("object_detection", "slim"))
    if is_ours and not isinstance(value, enum.Enum) and not hasattr(value, "DESCRIPTOR"):
        return type(value).__name__, described(vars(value))
    return repr(value)


def change(owner, field):
    value = getattr(owner, field.name)
    if is_repeated(field):
        value.append(2)
    elif field.enum_type:
        setattr(
            owner, field.name, next(v.number for v in field.enum_type.values if v.number != value)
        )
    else:
        other = {bool: lambda: not value, str: lambda: value + "x"}.get(
            type(value), lambda: value + 1
        )
        setattr(owner, field.name, other())


def values_in(config):
    """Yields the owner and descriptor of each plain field, within the blocks that are written."""
    for field in config.DESCRIPTOR.fields:
        value = getattr(config, field.name)
        if key_of(field) in NAMED:
            continue
        if field.message_type is None:
            yield config, field
        elif is_repeated(field) or config.HasField(field.name):
            for block in value if is_repeated(field) else [value]:
                yield from values_in(block)


def keys_under(descriptor, without=()):
    """Yields the key of each plain field that a message can hold and that is not named."""
    for field in descriptor.fields:
        if key_of(field) in NAMED:
            continue
        if field.message_type is None or field.message_type.GetOptions().map_entry:
            yield key_of(field)
        elif field.message_type.name not in without:
            yield from keys_under(field.message_type, without)


def built(build, config):
    try:
        return described(build(config))
    except SettingError as error:  # A refusal is an effect too.
        return str(error)


@pytest.mark.parametrize("name", COMPONENTS)
def test_each_field_of_a_component_changes_what_is_built(name):
    build, texts = COMPONENTS[name]
    effective = set()
    for config in (message(name, text) for text in texts):
        before = described(build(config))
        assert built(build, copy.deepcopy(config)) == before
        for index in range(len(list(values_in(config)))):
            other = copy.deepcopy(config)
            owner, field = list(values_in(other))[index]
            change(owner, field)
            if built(build, other) != before:
                effective.add(key_of(field))
    assert set(keys_under(config.DESCRIPTOR, COMPONENTS)) - effective <= READ_ELSEWHERE


@pytest.mark.parametrize("name", COMPONENTS)
def test_no_alternative_is_built_as_another(name):
    build, texts = COMPONENTS[name]
    results = {text: described(build(message(name, text))) for text in texts}
    assert [(a, b) for a, b in itertools.combinations(texts, 2) if results[a] == results[b]] == []


def test_a_models_unused_setting_is_named(project):
    """Models are too slow to build once for each field. Their builders note what they read."""
    unused = "model { ssd { feature_extractor { num_layers: 4 } } }"
    project.check(unused).succeeds("Settings that this model does not use: num_layers")
    assert "does not use" not in project.check().succeeds().out


def test_each_setting_of_a_run_is_read_from_its_config():
    """These need a whole run to act, so this only looks for `...config.NAME` or `reader.NAME`."""
    read = set()
    for path in Path(object_detection.__file__).parent.rglob("*.py"):
        if READERS.search(path.as_posix()):
            for node in ast.walk(ast.parse(path.read_text())):
                # As `config.NAME`, or as `enum_name(config, "NAME")`.
                match node:
                    case ast.Attribute(owner, name, ast.Load()) | ast.Call(
                        ast.Name("enum_name"), [owner, ast.Constant(name)]
                    ) if OWNER.search(ast.unparse(owner)):
                        read.add(name)
    blocks = (message(name, "").DESCRIPTOR for name in ("TrainConfig", "EvalConfig", "InputReader"))
    keys = {key for block in blocks for key in keys_under(block, COMPONENTS)} | READ_ELSEWHERE
    assert sorted(key for key in keys if key.partition(".")[2] not in read) == []
