import shutil

import pytest

from object_detection._src.cli import verbs


def test_a_sound_project_gets_a_summary_and_no_warning(project):
    result = project.check().succeeds(
        "Training data: 10 images, 20 boxes",
        "Boxes per class: cat 10, dog 10",
        "Box sides: 4",
        "3 steps at batch size 4, which is 1.2 epochs",
        "is ready to train",
    )
    assert result.err == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("batch_size: 4", "batchsize: 4", "Did you mean 'batch_size'?"),
        ("batch_size: 4", "batch_size: four", "must be a whole number"),
        ("batch_size: 4", "batch_size: 0", "It must be at least 1"),
        ("num_classes: 2", "num_steps: 2", "belongs in train_config"),
        ("SIGMOID", "sigmoid", "one of IDENTITY, SIGMOID, SOFTMAX"),
        ("{ num_visualizations: 2 }", "{ num_visualizations: 2", "never closed"),
        ('"train.record"', '"train.record', "a quote is opened and not closed"),
        ("flip {}", "flip { probability: 50 }", "at most 1"),
        ("height: 64", "height: -64", "out of range"),
        ("num_visualizations: 2", 'metrics_set: "coco_detection_metric"', "Did you mean"),
    ],
)
def test_a_slip_is_named_by_file_and_line(old, new, cause, project):
    line = project.edit(old, new)
    project.check().refuses(f"tiny.config:{line}: ", cause)


def test_the_line_is_shown_and_all_slips_are_told_at_once(project):
    project.edit("batch_size: 4", "batchsize: 4")
    project.edit("num_steps: 3", "num_steps: 3.5")
    project.check().refuses("2 problems", "    batchsize: 4", "    num_steps: 3.5")


def test_a_label_map_given_as_the_config(project):
    project.run(verbs.main, "check", project.labels).refuses("labels.pbtxt is a label map")


def test_curly_quotes_are_repaired(project):
    line = project.edit('"train.record"', "\u201ctrain.record\u201d")
    project.check().succeeds("curly quotes", f"tiny.config:{line}")


def test_every_bad_path_is_listed_at_once(project):
    project.edit("train.record", "trian.record")
    project.edit("eval.record", "eval-*.record")
    project.edit("labels.pbtxt", "gcc://bucket/labels.pbtxt")
    project.edit("num_steps: 3", 'fine_tune_checkpoint: "PATH_TO_BE_CONFIGURED/ckpt-0"')
    project.check().refuses(
        "train_input_reader.tf_record_input_reader.input_path: trian.record does not exist",
        f"looked for {project.folder / 'trian.record'}",
        f": {project.folder / 'train.record'}",
        "eval-*.record matches no file",
        "label_map_path: The path gcc://bucket/labels.pbtxt",
        "no gcc:// file system",
        "fine_tune_checkpoint: The path PATH_TO_BE_CONFIGURED/ckpt-0",
        "placeholder PATH_TO_BE_CONFIGURED",
    )


def test_a_path_that_starts_from_the_configs_folder(project, monkeypatch):
    monkeypatch.chdir(project.folder.parent)
    project.check().refuses(f"path to {project.folder / 'train.record'}")


def test_a_config_written_on_windows_is_simulated_by_its_backslashes(project):
    (project.folder / "new données [1]").mkdir()
    shutil.move("train.record", "new données [1]")
    project.edit("train.record", r".\new données [1]\train.record")
    project.check().succeeds("./new données [1]/train.record is used", "Training data: 10 images")
    project.edit("eval.record", r"C:\Users\me\eval.record")
    project.check().refuses(r"C:\Users\me\eval.record does not exist. It is a Windows path")


@pytest.mark.parametrize("kind", ["ssd_mobilenet_v2_fpn", "ssd_mobilenet_v2_fpn_keras"])
def test_either_generations_name_works(kind, project):
    project.edit("ssd_mobilenet_v1_fpn", kind)
    project.check().succeeds(f"Model: {kind}")


def test_an_unsupported_model_names_the_closest(project):
    project.edit("ssd_mobilenet_v1_fpn", "ssd_spaghettinet")
    project.check().refuses(
        "'ssd_spaghettinet' is not supported in model.ssd. The closest is 'ssd_mobiledet"
    )


def test_a_model_block_that_a_script_wiped(project):
    text = project.config.read_text()
    project.config.write_text(
        "model { ssd { num_classes: 2 } }" + text[text.index("train_config") :]
    )
    project.check().refuses("no feature_extractor", "model.ssd.num_classes")


def test_settings_without_effect_say_so(project):
    project.check(
        """graph_rewriter { quantization { weight_bits: 4 } }
        train_config { use_bfloat16: true freeze_variables: ["FeatureExtractor", "conv1"] }"""
    ).succeeds(
        "weight_bits: this setting has no effect",
        "500,000 steps, but the run ends at step 3",
        "use_bfloat16 has no effect",
        "'FeatureExtractor' matches 88 of 92 variables",
        "'conv1' matches no variable",
    )


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [(".*", "update_trainable_variables"), ("*conv", "not a regular expression")],
)
def test_impossible_freezing(pattern, cause, project):
    project.check(f'train_config {{ freeze_variables: "{pattern}" }}').refuses(cause)


def rate(schedule, settings=""):
    optimizer = f"optimizer {{ momentum_optimizer {{ learning_rate {{ {schedule} }} }} }}"
    return f"train_config {{ {settings} {optimizer} }}"


def test_a_rate_for_a_far_larger_batch(project):
    override = rate("constant_learning_rate { learning_rate: 0.08 }")
    project.check(override).succeeds("0.08 suits a batch size of about 128", "0.0025")


@pytest.mark.parametrize(
    ("steps", "cause"),
    [(500, "within the warm-up"), (3000, "still at 88% of its peak"), (20000, "rate is 0 from")],
)
def test_a_schedule_that_does_not_fit_the_run(steps, cause, project):
    cosine = "cosine_decay_learning_rate { total_steps: 10000 warmup_steps: 1000 }"
    project.check(rate(cosine, f"num_steps: {steps}")).succeeds(cause, f"total_steps to {steps}")


def test_an_impossible_schedule(project):
    cosine = "cosine_decay_learning_rate { total_steps: 100 warmup_steps: 1000 }"
    project.check(rate(cosine)).refuses("warmup_steps: ", "is 1000", "total_steps is 100")


def test_a_batch_that_is_clearly_too_big(project):
    project.check(
        """model { ssd { image_resizer { fixed_shape_resizer { height: 2048 width: 2048 } } } }
        train_config { batch_size: 131072 }"""
    ).refuses("131,072 images", "--gradient_accumulation_steps=")


def test_a_batch_must_divide_into_its_parts(project):
    project.train("--gradient_accumulation_steps=3").refuses("batch size 4", "3 or 6")


def test_the_length_of_the_run_is_checked_against_the_data(project):
    project.check("train_config { batch_size: 16 }").succeeds("batch size is 16", "only 10 images")
    project.check("train_config { num_steps: 50 } train_input_reader { num_epochs: 2 }").succeeds(
        "num_epochs: the value 2 ", "after 5 steps", "num_steps is 50", "Run: 5 steps"
    )
    project.check("train_config { num_steps: 0 }").succeeds("num_steps is not set")


def test_labelled_data_in_place_of_a_config_is_sent_to_prepare(project):
    (project.folder / "data.yaml").write_text("names: [cat]")
    project.run(verbs.main, "check", "data.yaml").refuses("prepare data.yaml")
