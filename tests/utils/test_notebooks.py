import re
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import tensorflow as tf

from object_detection import model_lib_v2
from object_detection.builders import model_builder
from object_detection.utils import config_util

EXAMPLES = Path(__file__).parents[2] / "examples"
HEADS = "WeightSharedConvolutionalBoxPredictor/WeightSharedConvolutional"


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("name", "words"), [("inference", "DetectionBoxes"), ("few_shot", "Found 5 of 5")]
)
def test_an_example_runs_and_shows_its_pictures(name, words, demo, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "demo").symlink_to(demo)
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) >= 2
    assert words in str(
        [output.get("text") or output.get("data", {}).get("text/plain") for output in outputs]
    )


def test_the_partial_restore_of_upstreams_checkpoint(shared, write_case_checkpoint, tmp_path):
    name = "tf2_ssd_mobilenet_v2_fpnlite"
    prefix, path = (
        write_case_checkpoint(name, tmp_path),
        shared / "reference/models" / name / "pipeline.config",
    )
    config = config_util.get_configs_from_pipeline_file(path)["model"]
    whole = model_builder.build(model_config=config, is_training=False)
    tf.train.Checkpoint(model=whole).restore(prefix).expect_partial()
    config.ssd.num_classes = 1
    model = model_builder.build(model_config=config, is_training=True)
    predictor = tf.train.Checkpoint(
        _base_tower_layers_for_heads=model._box_predictor._base_tower_layers_for_heads,
        _box_prediction_head=model._box_predictor._box_prediction_head,
    )
    part = tf.train.Checkpoint(
        _feature_extractor=model._feature_extractor, _box_predictor=predictor
    )
    tf.train.Checkpoint(model=part).restore(prefix).expect_partial()
    stored = {variable.name: variable for variable in whole.variables}
    fresh = {v.name for v in model.variables if not np.array_equal(v, stored[v.name])}
    assert fresh == {name for name in stored if name.startswith(f"{HEADS}ClassHead")} != set()
    assert any(v.name.startswith(f"{HEADS}BoxHead") for v in model.trainable_variables)
    assert type(model).__name__ == "SSDMetaArch"


def test_a_copied_script_trains_in_its_own_scope_and_evaluates(project, capsys, fake_evaluation):
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model_lib_v2.train_loop(
            pipeline_config_path=project.config,
            model_dir="run",
            train_steps=3,
            checkpoint_every_n=1,
            checkpoint_max_to_keep=2,
            num_steps_per_iteration=10,
        )
    assert sorted(path.name for path in project.model_dir.glob("*.index")) == [
        "ckpt-3.index",
        "ckpt-4.index",
    ]
    model_lib_v2.eval_continuously(
        project.config,
        sample_1_of_n_eval_examples=None,
        model_dir="run",
        checkpoint_dir="run",
        wait_interval=300,
        timeout=0,
    )
    said = re.findall("arguments .* no effect: (.*)", capsys.readouterr().out)
    assert said == ["num_steps_per_iteration", "wait_interval"]
    assert [(line["step"], line["num_images"]) for line in project.metrics("eval")] == [(3, 5)]
