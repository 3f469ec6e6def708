import pytest

from tests.support import models, records


@pytest.fixture
def mask_project(project):
    project.config.write_text(models.config_for("faster_rcnn_resnet18_timm"))
    project.set(models.MASKS)
    for split in ("train", "eval"):
        project.write(split, map(records.with_masks, records.examples(4)))
    return project


def test_a_mask_model_with_records_that_hold_none(mask_project):
    mask_project.write("train", records.examples(4))
    mask_project.check().refuses("records hold no image/object/mask", "train.record, record 0")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (
            "mask_type: NUMERICAL_MASKS",
            "Set mask_type: PNG_MASKS",
        ),
        ("load_instance_masks: false", "Set load_instance_masks: true"),
    ],
)
def test_a_reader_that_does_not_fit(setting, cause, mask_project):
    mask_project.check(f"train_input_reader {{ {setting} }}").refuses(cause)


def test_mask_settings_on_a_model_without_masks(mask_project):
    mask_project.check("model { faster_rcnn { number_of_stages: 2 } }").refuses(
        "coco_mask_metrics needs a Mask R-CNN",
        "load_instance_masks: this setting has no effect",
        "Settings that this model does not use",
        "predict_instance_masks",
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            'feature_extractor { type: "faster_rcnn_nas" }',
            "closest is 'faster_rcnn_inception_resnet_v2'",
        ),
        ('feature_extractor { type: "ssd_inception_v2" }', "not supported in model.faster_rcnn"),
        ("second_stage_box_predictor { rfcn_box_predictor {} }", "R-FCN supports neither"),
        ("number_of_stages: 1", "number_of_stages: the value is 1"),
        ("first_stage_max_proposals: 0", "out of range"),
    ],
)
def test_an_unsupported_part_is_named(settings, cause, mask_project):
    mask_project.check(f"model {{ faster_rcnn {{ {settings} }} }}").refuses(cause)


def test_a_setting_that_this_type_does_not_read_is_named(project):
    result = project.check("model { ssd { feature_extractor { num_layers: 3 } } }")
    result.succeeds("Settings that this model does not use: num_layers")


def test_frozen_batch_norm_without_a_checkpoint_gets_a_warning(project):
    project.check("model { ssd { freeze_batchnorm: true } }").succeeds("Batch norm is frozen")
