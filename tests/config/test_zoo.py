"""The configs and the label map that the package ships."""

import re
from pathlib import Path

import pytest

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.settings import settings_in
from object_detection._src.models.families import field_support
from object_detection._src.zoo.configs import PRESETS, config_path
from object_detection._src.zoo.tensorflow_zoo import ZOO
from tools.write_zoo_configs import config_text

PACKAGE = Path(object_detection.__file__).parent
# Where upstream's sample config is not the one that its download was trained with.
KNOWN_DIFFERENCES = {
    "ssd_mobilenet_v2_coco": "use_depthwise|kernel_size",
    "ssd_efficientdet": "faster_rcnn_box_coder",
    "centernet_resnet101": "feature_extractor.type",
}


def test_the_files_are_up_to_date():
    written = {path: path.read_text() for path in PACKAGE.glob("configs/tf?/*")}
    assert written == {Path(model.config_path): config_text(model) for model in ZOO.values()}


@pytest.mark.parametrize("name", PRESETS)
def test_a_presets_record_pins_the_weights_that_its_config_names(name):
    config = read_pipeline(config_path(name), Findings()).config
    assert config.train_config.fine_tune_checkpoint == f"hf://{PRESETS[name].repository}"


def test_the_samples_are_the_tf1_configs():
    samples = {path.name: path.read_text() for path in PACKAGE.glob("samples/configs/*")}
    assert samples == {path.name: path.read_text() for path in PACKAGE.glob("configs/tf1/*")}


def effective_settings(path):
    return {
        setting.path: setting.value
        for setting in settings_in(read_pipeline(str(path), Findings()).config.model)
        if not (setting.descriptor.message_type or setting.is_default)
        and setting.key not in field_support().ignored
        and (setting.descriptor.name, setting.value)
        not in [("weight", 0), ("dropout_keep_probability", 1)]
    }


@pytest.mark.parametrize("model", ZOO.values(), ids=lambda model: model.name)
def test_the_model_is_upstreams(model, shared):
    sample = shared / "corpus" / "configs" / f"zoo_{model.config}.config"
    if not sample.exists():
        pytest.skip("upstream has no sample config for this download")
    ours, theirs = effective_settings(model.config_path), effective_settings(sample)
    known = next((paths for name, paths in KNOWN_DIFFERENCES.items() if name in model.config), "^$")
    differing = [path for path in ours | theirs if ours.get(path) != theirs.get(path)]
    assert [path for path in differing if not re.search(known, path)] == []


def test_the_coco_label_map_is_upstreams(shared):
    ours, theirs = (
        read_label_map(str(folder / "mscoco_label_map.pbtxt")).names(display=True)
        for folder in (PACKAGE / "data", shared / "corpus" / "label_maps")
    )
    assert ours == theirs


def test_a_printed_config_needs_only_its_paths(project):
    name = "centernet_mobilenetv2fpn_512x512_coco17_od"
    project.run(verbs.main, "models").succeeds(name)
    project.config.write_text(project.run(verbs.main, "models", name).succeeds().out)
    project.edit("PATH_TO_BE_CONFIGURED/label_map", "labels")
    project.edit("PATH_TO_BE_CONFIGURED/val", "eval")
    project.edit("PATH_TO_BE_CONFIGURED/", "")
    result = project.check(
        'model { center_net { num_classes: 2 } } train_config { fine_tune_checkpoint: "" }'
    )
    assert result.succeeds().err == ""
    project.run(verbs.main, "models", "efficientdet_d0").refuses(
        "Did you mean 'efficientdet_d0_coco"
    )
