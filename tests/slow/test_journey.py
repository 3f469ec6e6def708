"""From labelled images to predictions, in folders with spaces and names outside ASCII.

These tests run on every operating system. The temporary folder has such a name too, as it has on
Windows when the user's name does.
"""

import importlib.util
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

import object_detection
from object_detection._src.cli import export_scripts, verbs
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from tests.support.datasets import IMAGE, picture, voc, write_tree
from tests.support.project import read_until

pytestmark = pytest.mark.slow

CLASS = "kávé 猫"
RUN = str(Path("runs", "fotó 写真"))


@pytest.fixture
def tmp_path(tmp_path, monkeypatch):
    """The working folder of the `project` fixture."""
    home = tmp_path / "José Ñ 山田"
    temporary = home / "Temp"
    temporary.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(temporary))
    return home


def predicted_scores(project, model, image):
    """Runs the `predict` verb, and returns the five highest scores that it wrote."""
    out = Path("talált 結果", Path(model).name)
    project.run(verbs.main, "predict", model, image, "--out", out, "--min_score=0").succeeds()
    assert (out / image.name).exists()
    rows = json.loads((out / "predictions.json").read_bytes())
    assert len(rows) >= 5
    return sorted(row["score"] for row in rows)[-5:]


def test_train_kill_resume_export_and_predict(project):
    data = Path("képek 画像")
    for number in range(10):
        labels = voc((CLASS, 10, 20, 50, 60))
        write_tree(data, {f"kép 絵 {number}.jpg": IMAGE, f"kép 絵 {number}.xml": labels})

    project.fit(data, "--num_steps=1", "--batch_size=2", model_dir=RUN).succeeds()

    project.config = Path(RUN, "pipeline.config")
    flags = ["--num_train_steps=100000", "--checkpoint_every_n=1"]
    with project.start(*flags, model_dir=RUN) as process:
        try:
            read_until(process, "Saved step 2 ")
            project.train(model_dir=RUN).refuses("Another trainer")
        finally:
            process.kill()
    step = Checkpoint(prefixes_in(RUN)[-1]).step
    assert step >= 2

    resume = ["train", data, "--model_dir", RUN, f"--num_steps={step + 2}"]
    project.run(verbs.main, *resume).succeeds(f"step {step} of this run")
    assert Checkpoint(prefixes_in(RUN)[-1]).step == step + 2
    assert CLASS in Path(RUN, "report.html").read_text("utf-8")

    image = data / "kép 絵 0.jpg"
    expected = predicted_scores(project, RUN, image)
    formats = ["saved_model", "onnx"]
    if importlib.util.find_spec("ai_edge_litert"):  # An Intel Mac has no LiteRT.
        formats.append("tflite")
    for kind in formats:
        out = Path("kész 完成", f"modell é.{kind}")
        project.run(verbs.main, "export", RUN, "--format", kind, "--out", out).succeeds()
        assert predicted_scores(project, out, image) == pytest.approx(expected, abs=1e-3)
        assert set(object_detection.load(out).predict(image, min_score=0).names) == {CLASS}


def test_upstreams_trainer_and_exporters(project):
    project.train("--profile", "--num_train_steps=4", model_dir=RUN).succeeds()
    assert list(Path(RUN, "profile").rglob("*.xplane.pb"))
    prefix = prefixes_in(RUN)[-1]
    image = picture(0, size=(64, 64))
    expected = object_detection.load(prefix).predict(image, min_score=0).scores[:5]
    exporters = {
        "tf2 é": (export_scripts.exporter_main_v2, f"--trained_checkpoint_dir={RUN}"),
        "tf1 é": (export_scripts.export_inference_graph, f"--trained_checkpoint_prefix={prefix}"),
    }
    for out, (exporter, checkpoint) in exporters.items():
        flags = [f"--pipeline_config_path={project.config}", f"--output_directory={out}"]
        project.run(exporter, checkpoint, *flags).succeeds()
        scores = object_detection.load(out).predict(image, min_score=0).scores[:5]
        np.testing.assert_allclose(scores, expected, atol=1e-3)
    Checkpoint("tf2 é/checkpoint/ckpt-0").verify()
    Checkpoint("tf1 é/model.ckpt").verify()
