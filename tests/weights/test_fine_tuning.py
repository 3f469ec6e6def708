import shutil

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.weights.layout import Part
from object_detection._src.weights.reader import Checkpoint
from tests.support import models
from tests.support.project import stored_values


def start_from(path, more=""):
    return f'train_config {{ fine_tune_checkpoint: "{path}" {more} }}'


@pytest.fixture
def case(project, shared, write_case_checkpoint):
    """Gives the project a reference case's model with two classes, and returns its checkpoint."""

    def use(name):
        text = project.config.read_text()
        model = (shared / "reference" / "models" / name / "pipeline.config").read_text()
        project.config.write_text(model + text[text.index("train_config") :])
        project.set("model { ssd { num_classes: 2 } } train_config { num_steps: 1 batch_size: 2 }")
        return write_case_checkpoint(name, project.folder / "zoo")

    return use


@pytest.mark.parametrize("name", ["tf1_ssd_mobilenet_v1", "tf2_ssd_mobilenet_v2_fpnlite"])
def test_starts_from_upstreams_checkpoint_with_another_class_count(
    name, project, case, fake_network
):
    prefix = case(name)
    project.set(start_from(prefix, 'fine_tune_checkpoint_type: "detection"'))
    project.train().succeeds("backbone loaded, neck loaded, heads fresh", "Step 1/1")
    layout = build_model(read_pipeline(str(project.config), Findings()).config.model).layout
    features = [stored for stored in layout if stored.part is not Part.HEADS]
    theirs, ours = (
        Checkpoint(str(p)).values(features) for p in (prefix, project.model_dir / "ckpt-1")
    )
    assert len(theirs) > 150
    assert all(np.array_equal(a, b) for (_, a), (_, b) in zip(theirs, ours, strict=True))
    if name.startswith("tf2"):
        written = {key for key in project.stored() if key.startswith("model/")}
        assert written == set(stored_values(prefix))


def test_all_variables_means_all_but_the_class_layers(project, case):
    prefix = case("tf1_ssd_mobilenet_v1")
    result = project.check(start_from(prefix, "load_all_detection_checkpoint_vars: true"))
    assert result.succeeds("heads 6 of 12 layers loaded").err == ""


@pytest.mark.parametrize(
    "written",
    ["..", ".", "ckpt-0.index", "ckpt-0.data-00000-of-00001", "model.ckpt"],
)
def test_a_path_that_can_mean_one_checkpoint_is_repaired(written, project, download):
    project.check(start_from(download / written)).succeeds(
        "is not a checkpoint prefix", "ckpt-0 (backbone loaded"
    )


def test_a_path_that_can_mean_several_lists_them(project, download):
    for path in list(download.glob("ckpt-0.*")):
        shutil.copy(path, str(path).replace("ckpt-0", "ckpt-7"))
    project.check(start_from(download)).refuses("Use one of", "ckpt-0", "ckpt-7")


def test_a_checkpoint_without_its_data_file(project, download):
    (download / "ckpt-0.data-00000-of-00001").unlink()
    project.check(start_from(download / "ckpt-0")).refuses("ckpt-0 is damaged or incomplete")


def test_the_kind_of_checkpoint_is_read_from_its_keys(project, download):
    result = project.check(
        start_from(download / "ckpt-0", 'fine_tune_checkpoint_type: "classification"')
    )
    result.succeeds("'detection' is used", "backbone loaded, neck loaded, heads fresh")


def test_another_architecture_is_refused_with_both_names(project, download):
    project.edit("ssd_mobilenet_v1_fpn", "ssd_mobilenet_v2_fpn_keras")
    project.check(start_from(download / "ckpt-0")).refuses(
        "SSD with a feature pyramid on MobileNet v1", "config's ssd_mobilenet_v2_fpn_keras"
    )


def write_tf1_checkpoint(project, prefix, key_of, **more):

    layout = build_model(read_pipeline(str(project.config), Findings()).config.model).layout
    values = {key_of(s.tf1_key(leaf)): v for s in layout for leaf, v in s.variables.items()} | more
    values.pop(None, None)
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=list(values.values()),
    )


def test_a_folder_that_upstreams_tf1_trained_in_resumes(project, fake_evaluation):
    write_tf1_checkpoint(project, "run/model.ckpt-2", str, global_step=tf.constant(2, tf.int64))
    result = project.train().succeeds(
        "step 2 of this run", "no state for this optimizer", "Step 3/3"
    )
    assert "Step 1/3" not in result.out


def test_imagenets_inception_loads_although_it_has_no_gamma(project):
    def as_classifier(key):
        wanted = "FeatureExtractor/" in key and not key.endswith("gamma")
        return key.partition("/")[2] if wanted else None

    project.config.write_text(models.config_for("faster_rcnn_inception_v2"))
    write_tf1_checkpoint(project, "inception.ckpt", as_classifier)
    assert project.check(start_from("inception.ckpt")).succeeds("backbone loaded").err == ""
