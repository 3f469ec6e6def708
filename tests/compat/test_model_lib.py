"""Copies of upstream's TF1 `model_main.py`, and its installation check in a clone."""

import sys

import pytest
import tensorflow.compat.v1 as tf

from object_detection import UserError, model_hparams, model_lib, model_lib_v2
from object_detection._src.compat import estimator as stand_ins
from object_detection._src.jobs import training


@pytest.fixture
def jobs(monkeypatch):
    """The job, options and findings of each call of the trainer or evaluator, which do not run."""
    calls = []
    targets = (training, "train"), (stand_ins, "evaluate_continuously"), (model_lib_v2, "train")
    for module, name in targets:
        monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments))
    return calls


def parts_of(project, run_config=None, **arguments):
    run_config = run_config or tf.estimator.RunConfig(model_dir="run")
    return model_lib.create_estimator_and_inputs(
        run_config, pipeline_config_path=project.config, **arguments
    )


def specs_of(parts):
    names = "train_input_fn", "eval_input_fns", "eval_on_train_input_fn", "predict_input_fn"
    functions = [parts[name] for name in names]
    return model_lib.create_train_and_eval_specs(*functions, parts["train_steps"])


def test_a_copied_script_trains_and_evaluates(project, small_backbones):
    run_config = tf.estimator.RunConfig("run", save_checkpoints_steps=1, keep_checkpoint_max=2)
    parts = parts_of(project, run_config, hparams=model_hparams.create_hparams(), train_steps=2)
    train_spec, eval_specs = specs_of(parts)
    metrics, _ = tf.estimator.train_and_evaluate(parts["estimator"], train_spec, eval_specs[0])
    (logged,) = project.metrics("eval")
    assert metrics["global_step"] == 2
    assert metrics["loss"] == logged["Loss/total_loss"] > 0
    assert len(list(project.model_dir.glob("ckpt-*.index"))) == 2


def test_the_scripts_settings_reach_the_trainer(project, jobs):
    project.set('train_config { fine_tune_checkpoint: "zoo/model.ckpt" }')
    run_config = tf.estimator.RunConfig("run", tf_random_seed=7).replace(save_checkpoints_secs=30)
    hparams = model_hparams.create_hparams("load_pretrained=false")
    parts = parts_of(project, run_config, hparams=hparams, batch_size=2)
    parts["estimator"].train(parts["train_input_fn"], max_steps=11)
    ((job, options, _),) = jobs
    config = job.pipeline.config.train_config
    assert (config.num_steps, config.batch_size, config.fine_tune_checkpoint) == (11, 2, "")
    assert (job.seed, job.evaluates, options.checkpoint_every_seconds) == (7, False, 30)


@pytest.mark.parametrize(
    ("save_steps", "throttle", "every_n", "seconds"),
    [(50, 1, 50, 300), (50, 900, None, 900), (None, 1, None, 600), (50, None, None, 300)],
)
def test_throttle_secs_sets_the_evaluation_interval(
    save_steps, throttle, every_n, seconds, project, jobs
):
    parts = parts_of(project, tf.estimator.RunConfig("run", save_checkpoints_steps=save_steps))
    eval_spec = tf.estimator.EvalSpec(parts["eval_input_fns"][0], throttle_secs=throttle)
    tf.estimator.train_and_evaluate(parts["estimator"], specs_of(parts)[0], eval_spec)
    ((job, options, _),) = jobs
    assert options.eval_every_n == every_n
    assert job.pipeline.config.eval_config.eval_interval_secs == seconds


def test_the_input_function_selects_the_evaluation_data(project, jobs):
    project.set("eval_input_reader {} eval_input_reader {}")
    parts = parts_of(project, sample_1_of_n_eval_on_train_examples=4)
    estimator = parts["estimator"]
    estimator.evaluate(parts["eval_input_fns"][1], steps=3, checkpoint_path="other/ckpt-2")
    model_lib.continuous_eval(estimator, "other", parts["eval_on_train_input_fn"], 9, "train")
    (once, once_options, _), (watching, watching_options, _) = jobs
    assert [reader.name for reader in once.pipeline.config.eval_input_reader] == ["1"]
    assert (once_options.checkpoint_dir, once_options.max_images) == ("other/ckpt-2", 3)
    assert (watching.trains, watching.eval_training_data_every) == (False, 4)
    assert watching.pipeline.config.train_config.num_steps == 9
    assert watching_options.checkpoint_dir == "other"


def test_run_config_arguments_without_effect_are_named(project, capsys):
    parts_of(project, tf.estimator.RunConfig("run", session_config=tf.ConfigProto()))
    assert "session_config" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda estimator, fn: estimator.train(fn, hooks=[object()]), "hooks"),
        (lambda estimator, fn: estimator.train(lambda: None), "train_input_fn"),
        (lambda estimator, fn: estimator.evaluate(fn), "eval_input_fns"),
        (lambda estimator, fn: estimator.export_saved_model("out"), "object-detection export run"),
        (lambda estimator, fn: estimator.predict(fn), r"object_detection\.load"),
        (lambda estimator, fn: model_hparams.create_hparams("depth=3"), "depth=3"),
    ],
)
def test_what_needs_estimator_is_refused_with_the_edit(call, named, project):
    parts = parts_of(project)
    with pytest.raises(UserError, match=named):
        call(parts["estimator"], parts["train_input_fn"])


def test_another_name_of_estimator_gets_advice():
    with pytest.raises(AttributeError, match=r"BestExporter.*best folder"):
        tf.estimator.BestExporter()


def test_train_loop_applies_overrides_and_says_that_the_config_is_always_saved(project, jobs):
    model_lib_v2.train_loop(project.config, "run", save_final_config=True, batch_size=2)
    ((job, _, findings),) = jobs
    assert job.pipeline.config.train_config.batch_size == 2
    assert "save_final_config" in findings.notes[0]


@pytest.mark.parametrize("name", ["model_builder_tf2_test.py", "model_builder_test.py"])
def test_a_clones_installation_check_is_told_ours(name, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "__file__", f"clone/{name}", raising=False)
    with pytest.raises(ImportError, match=r"-m object_detection\.builders\.model_builder_tf2_test"):
        exec("from object_detection.meta_architectures import ssd_meta_arch", {})
