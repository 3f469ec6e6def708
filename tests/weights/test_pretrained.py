"""Weights by name, URL or archive, from a server on this machine, and timm's real ones."""

import io
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection import UserError
from object_detection._src.loading import stop_sign
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.parts.keras_layouts import backbone_layers
from object_detection._src.recipes.fitting import load_preset
from object_detection._src.weights import pretrained
from object_detection._src.weights.layout import object_tree
from object_detection._src.weights.reader import Checkpoint
from slim import resnet
from slim.mode import INFERENCE
from tests.support import models
from tests.support.hub import fetched
from tests.support.servers import serving

NAME = "ssd_mobilenet_v2_320x320_coco17_tpu-8"
PATH = f"/tf2/20200711/{NAME}.tar.gz"


@pytest.fixture
def server(monkeypatch, tmp_path):
    with serving(monkeypatch) as server:
        monkeypatch.setenv("OBJECT_DETECTION_ZOO_URL", server.url)
        monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(tmp_path / "cache"))
        yield server


def archive(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


@pytest.fixture
def tarball(download):
    members = {f"{NAME}/checkpoint/{path.name}": path.read_bytes() for path in download.iterdir()}
    return archive(members | {f"{NAME}/saved_model/variables/variables.index": b""})


def fetch(source):
    return pretrained.fetch(source, lambda task, size: int)


@pytest.mark.parametrize("way", ["name", "url", "file"])
def test_an_archive_is_fetched_once_and_loaded(way, project, server, tarball, monkeypatch):
    monkeypatch.setattr(stop_sign, "is_proven", lambda prefix: True)  # Its weights are random.
    server.files[PATH] = tarball
    Path("weights.tar.gz").write_bytes(tarball)
    source = {"name": NAME, "url": server.url + PATH, "file": "weights.tar.gz"}[way]
    for _ in range(2):
        result = project.check(f'train_config {{ fine_tune_checkpoint: "{source}" }}')
        assert result.succeeds("cache", "ckpt-0 (backbone loaded, neck loaded").err == ""
    assert server.starts == ([] if way == "file" else [0])


def test_a_later_run_goes_on_with_an_interrupted_download(server, tarball):
    server.files[PATH], server.most_bytes = tarball, 1000
    with pytest.raises(UserError, match="the connection was lost"):
        fetch(NAME)
    server.most_bytes = None
    Checkpoint(fetch(NAME)).verify()
    assert server.starts[-1] == 4000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "the server answered 404"),
        (b"<html>Please log in</html>", "not a tar archive"),
        (archive({"README": b"text"}), "holds 0 checkpoints"),
        (archive({"../../outside.index": b"x"}), "outside.index points outside"),
        (archive({"link.index": "../../outside.index"}), "holds 0 checkpoints"),
    ],
    ids=["missing", "web page", "no checkpoint", "outside", "link"],
)
def test_a_bad_download_is_named_and_not_kept(content, cause, server, tmp_path, tarball):
    server.files[PATH] = content
    with pytest.raises(UserError, match=cause):
        fetch(NAME)
    assert not list(tmp_path.rglob("outside.index"))
    server.files[PATH] = tarball
    Checkpoint(fetch(NAME)).verify()


def test_a_tutorials_path_that_is_missing_gets_the_zoo_name(project):
    result = project.check(
        f'train_config {{ fine_tune_checkpoint: "pre/{NAME}/checkpoint/ckpt-0" }}'
    )
    result.refuses(f'to "{NAME}"')


def test_a_zoo_name_predicts_with_cocos_class_names_once_it_is_proven(
    server, tmp_path, monkeypatch
):
    model = build_model(load_preset(NAME).model, seed=1)
    tf.train.Checkpoint(model=object_tree(model.layout)).write(f"{tmp_path}/ckpt-0")
    members = {f"{NAME}/checkpoint/{x.name}": x.read_bytes() for x in tmp_path.glob("ckpt-0.*")}
    server.files[PATH] = archive(members)
    with pytest.raises(stop_sign.FailedWeightsError, match=NAME):  # Its weights are random.
        object_detection.load(NAME)
    monkeypatch.setattr(stop_sign, "is_proven", lambda prefix: True)
    detector = object_detection.load(NAME)
    loaded = detector._runner.trained.model.detector
    assert all(map(np.array_equal, loaded.variables, model.detector.variables))
    assert (detector.names[1], detector.names[90]) == ("person", "toothbrush")


def from_hub(depth):
    return fetched(f"hf://timm/resnet{depth}.a1_in1k")


@pytest.mark.parametrize(
    ("depth", "corner_sums"),  # Of each level's last cell, as timm 1.0.32 computes it.
    [
        (18, [82.6832, 200.451, 208.667, 313.3402, 48.4259]),
        (50, [204.3103, 199.637, 709.3959, 831.4404, 28.1532]),
    ],
)
def test_timms_weights_give_timms_features(depth, corner_sums):
    backbone = resnet.ResNet(("A", "A"), 3, depth, resnet.Variant.TIMM, resnet.DEFAULT_STYLE)
    Checkpoint(from_hub(depth)).load(list(backbone_layers(backbone, (backbone, "path"))))
    y, x, channel = np.mgrid[:97, :130, :3]
    image = tf.constant([(y * 7 + x * (3 + channel) + (y // 16 * x // 16) * 40) % 256], tf.float32)
    levels = backbone(backbone.normalize(image), INFERENCE).values()
    np.testing.assert_allclose(
        [np.sum(level[0, -1, -1]) for level in levels], corner_sums, rtol=1e-4
    )


def test_timms_variant_is_recorded_in_the_runs_config(project, fake_network):
    from_hub(50)
    project.config.write_text(models.config_for("faster_rcnn_resnet50_keras"))
    project.set('train_config { fine_tune_checkpoint: "hf://timm/resnet50.a1_in1k" num_steps: 1 }')
    project.train().succeeds("to faster_rcnn_resnet50_timm", "backbone loaded")
    assert "faster_rcnn_resnet50_timm" in (project.model_dir / "pipeline.config").read_text()
    result = project.check('train_config { fine_tune_checkpoint: "run/ckpt-2" }')
    result.refuses("does not fit the config's faster_rcnn_resnet50_keras")
