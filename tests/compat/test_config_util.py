"""Reading values from a dict of config blocks, and overriding them."""

import pytest
from google.protobuf import text_format

from object_detection import UserError, model_hparams
from object_detection.protos.image_resizer_pb2 import ImageResizer
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.utils import config_util

TWO_READERS = 'eval_input_reader { name: "day" } eval_input_reader { name: "night" }'


def parsed(text):
    return text_format.Parse(text, TrainEvalPipelineConfig())


def merged(text, overrides, hparams=None):
    configs = config_util.create_configs_from_pipeline_proto(parsed(text))
    config_util.merge_external_params_with_configs(configs, hparams, overrides)
    return config_util.create_pipeline_proto_from_configs(configs)


def with_optimizer(text):
    return f"train_config {{ optimizer {{ momentum_optimizer {{ {text} }} }} }}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("constant_learning_rate {}", "constant_learning_rate { learning_rate: 0.25 }"),
        (
            "exponential_decay_learning_rate {}",
            "exponential_decay_learning_rate { initial_learning_rate: 0.25 }",
        ),
        (
            "cosine_decay_learning_rate { learning_rate_base: 2 warmup_learning_rate: 1 }",
            "cosine_decay_learning_rate { learning_rate_base: 0.25 warmup_learning_rate: 0.125 }",
        ),
        (
            "manual_step_learning_rate { initial_learning_rate: 1 schedule { learning_rate: 2 } }",
            "manual_step_learning_rate { initial_learning_rate: .25 schedule {learning_rate: .5} }",
        ),
    ],
)
def test_learning_rate_scales_the_schedule(before, after):
    config = merged(with_optimizer(f"learning_rate {{ {before} }}"), {"learning_rate": 0.25})
    expected = parsed(with_optimizer(f"learning_rate {{ {after} }}"))
    assert config.train_config == expected.train_config


@pytest.mark.parametrize(
    ("text", "key", "value", "path", "expected"),
    [
        ("", "batch_size", 5.7, "train_config.batch_size", 6),
        ("", "train_steps", 70, "train_config.num_steps", 70),
        ("train_config { num_steps: 9 }", "train_steps", None, "train_config.num_steps", 9),
        ("model { detr {} }", "num_classes", 4, "model.detr.num_classes", 4),
        ("", "model.ssd.loss.localization_weight", 3, "model.ssd.loss.localization_weight", 3),
        ("", "eval_config.metrics_set", ["a", "b"], "eval_config.metrics_set", ["a", "b"]),
        (
            'train_input_reader { tf_record_input_reader { input_path: "old" } }',
            "train_input_path",
            "new",
            "train_input_reader.tf_record_input_reader.input_path",
            ["new"],
        ),
        (
            with_optimizer(""),
            "momentum_optimizer_value",
            -2,
            "train_config.optimizer.momentum_optimizer.momentum_optimizer_value",
            0,
        ),
        (
            "model { faster_rcnn {} }",
            "classification_localization_weight_ratio",
            3,
            "model.faster_rcnn.first_stage_objectness_loss_weight",
            3,
        ),
        (
            "model { ssd { loss { classification_loss { weighted_sigmoid_focal {} } } } }",
            "focal_loss_gamma",
            1.5,
            "model.ssd.loss.classification_loss.weighted_sigmoid_focal.gamma",
            1.5,
        ),
    ],
)
def test_an_override_sets_its_field(text, key, value, path, expected):
    found = merged(text, {key: value})
    for name in path.split("."):
        found = getattr(found, name)
    assert found == expected


def test_overrides_reach_every_reader_or_the_named_reader():
    overrides = {"label_map_path": "a.pbtxt", "eval_input_configs:night:input_path": ["x", "y"]}
    config = merged(TWO_READERS, overrides)
    readers = [config.train_input_reader, *config.eval_input_reader]
    assert [reader.label_map_path for reader in readers] == ["a.pbtxt"] * 3
    assert [reader.tf_record_input_reader.input_path for reader in readers] == [[], [], ["x", "y"]]


def test_a_keypoint_override_reaches_the_only_keypoint_task():
    text = "model { center_net { keypoint_estimation_task { rescore_instances: true } } }"
    config = merged(text, {"peak_max_pool_kernel_size": 7, "rescore_instances": "false"})
    (task,) = config.model.center_net.keypoint_estimation_task
    assert (task.peak_max_pool_kernel_size, task.rescore_instances) == (7, False)


def test_hparams_win_over_keyword_arguments():
    hparams = model_hparams.create_hparams()
    hparams.add_hparam("batch_size", 3)
    assert merged("", {"batch_size": 8}, hparams).train_config.batch_size == 3


@pytest.mark.parametrize(
    ("key", "named"),
    [
        ("eval_shuffle", "'day', 'night'"),
        ("eval_input_configs:dusk:shuffle", "'dusk'"),
        ("eval_input_configs:day:shufle", "'shuffle'"),
        ("eval_input_configs:shuffle", "'eval_input_configs:shuffle'"),
        ("readers:day:shuffle", "'readers'"),
        ("train_config.batch", "'batch'"),
        ("train_config.batch_size.value", "batch_size"),
        ("focal_loss_alpha", "weighted_sigmoid_focal"),
    ],
)
def test_a_wrong_override_is_named(key, named):
    with pytest.raises(UserError, match=named):
        merged(f"model {{ ssd {{}} }} {TWO_READERS}", {key: 1})


@pytest.mark.parametrize("key", ["learning_rat", "box_scale", "modle.ssd.num_classes"])
def test_an_override_without_effect_warns(key, caplog):
    config = merged("model { ssd {} }", {key: 2})
    assert config.model == parsed("model { ssd {} }").model
    assert key in caplog.text


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("fixed_shape_resizer { height: 96 width: 128 }", [96, 128]),
        ("keep_aspect_ratio_resizer { max_dimension: 700 pad_to_max_dimension: true }", [700, 700]),
        ("keep_aspect_ratio_resizer {}", [-1, -1]),
    ],
)
def test_spatial_image_size(text, size):
    assert config_util.get_spatial_image_size(text_format.Parse(text, ImageResizer())) == size


def test_getters():
    model = "model { ssd { num_classes: 6 image_resizer { identity_resizer {} } } }"
    config = parsed(model + with_optimizer("learning_rate { constant_learning_rate {} }"))
    optimizer = config.train_config.optimizer.momentum_optimizer
    assert config_util.get_number_of_classes(config.model) == 6
    assert config_util.get_image_resizer_config(config.model).HasField("identity_resizer")
    assert config_util.get_max_num_context_features(config.model) is None
    assert config_util.get_optimizer_type(config.train_config) == "momentum_optimizer"
    assert config_util.get_learning_rate_type(optimizer) == "constant_learning_rate"


def test_clearing_the_fine_tune_checkpoint_keeps_the_rest(tmp_path):
    (tmp_path / "old").write_text('train_config { fine_tune_checkpoint: "a" batch_size: 5 }')
    config_util.clear_fine_tune_checkpoint(tmp_path / "old", tmp_path / "new")
    train_config = parsed((tmp_path / "new").read_text()).train_config
    assert (train_config.fine_tune_checkpoint, train_config.batch_size) == ("", 5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "classification"),
        ("from_detection_checkpoint: true", "detection"),
        ('from_detection_checkpoint: true fine_tune_checkpoint_type: "full"', "full"),
    ],
)
def test_fine_tune_checkpoint_type(text, expected):
    train_config = parsed(f"train_config {{ {text} }}").train_config
    config_util.update_fine_tune_checkpoint_type(train_config)
    assert train_config.fine_tune_checkpoint_type == expected


def test_only_the_listed_variables_lose_their_averages():
    variables = {"a/low/ExponentialMovingAverage": 1, "a/kernel/ExponentialMovingAverage": 2}
    renamed = config_util.remove_unnecessary_ema(variables, ["/low"])
    assert renamed == {"a/low": 1, "a/kernel/ExponentialMovingAverage": 2}


def test_an_override_cannot_replace_the_model_with_another_family():
    with pytest.raises(UserError, match=r"model\.ssd\.num_classes.*faster_rcnn"):
        merged("model { faster_rcnn { num_classes: 2 } }", {"model.ssd.num_classes": 3})


def test_a_schedule_that_starts_at_zero_cannot_be_scaled():
    schedule = "initial_learning_rate: 0 schedule { step: 5 learning_rate: 1 }"
    text = with_optimizer(f"learning_rate {{ manual_step_learning_rate {{ {schedule} }} }}")
    with pytest.raises(UserError, match="initial_learning_rate"):
        merged(text, {"learning_rate": 0.25})
