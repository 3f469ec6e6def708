"""A run folder means the same after it is renamed, goes on at another size, or is replaced."""

import json
import shutil
from pathlib import Path

import pytest

import object_detection
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.run_info import read_run_info
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.config.model_block import fixed_input_size
from object_detection._src.engine.callbacks.best_checkpoint import BestCheckpoint
from object_detection._src.weights.locate import prefixes_in
from tests.support import records
from tests.support.datasets import CAT, picture, voc, write_tree


def photos(folder, numbers):
    images = {f"{number}.jpg": picture(number) for number in numbers}
    return write_tree(Path(folder), images | {f"{number}.xml": voc(CAT) for number in numbers})


def input_size_of(model):
    return fixed_input_size(object_detection.load(model)._runner.card.pipeline.config)


def test_a_runs_life(project, monkeypatch, fake_network):
    project.fit(photos("photos", range(10)), "--num_steps=1", model_dir="first").succeeds()
    shutil.move("first", "run")
    project.run(
        verbs.main, "prepare", photos("others", range(10, 30)), "--out=first/data"
    ).succeeds()
    evaluate = verbs.main, "evaluate", "run"
    project.run(*evaluate, "--data=photos").succeeds("on 2 images: mAP")
    (training_records,) = Path("run/data").glob("train-*")
    project.run(*evaluate, "--data", training_records).refuses("--eval_split all")

    with monkeypatch.context() as patch:  # The first evaluation stays the best.
        patch.setattr(BestCheckpoint, "save_if_best", lambda *_: None)
        project.fit("photos", "--num_steps=2", "--image_size=96").succeeds(
            "Training data: 8 images"
        )
    assert input_size_of("run") == (64, 64)
    assert input_size_of(prefixes_in("run")[-1]) == (96, 96)

    Path("run/notes.txt").write_text("mine")
    project.fit("others", "--num_steps=1").refuses("--overwrite")
    project.fit("others", "--weights", "run", "--overwrite").refuses("--model_dir")
    project.fit("missing", "--overwrite").refuses("missing")
    assert [line["step"] for line in project.metrics("eval")] == [1, 2]
    project.fit("others", "--num_steps=1", "--overwrite").succeeds("Training data: 16 images")
    assert [line["num_images"] for line in project.metrics("eval")] == [4]
    assert not Path("run/best/pipeline.config").exists()
    assert Path("run/notes.txt").read_text() == "mine"
    project.run(*evaluate, "--data=photos").succeeds("on 10 images: mAP")


def test_a_configs_evaluation_records_lose_their_training_images(project):
    project.write("eval", records.examples(13)[8:])
    project.check().succeeds("eval.record holds 2 training images")


def test_a_config_follows_every_move_of_its_run(tmp_path):
    config = tmp_path / "my.config"
    inputs = [f"{tmp_path}/a/own.record", f"{tmp_path}/a/lost.record"]
    config.write_text(
        f"train_input_reader {{ tf_record_input_reader {{ input_path: {inputs} }} }}"
        f'eval_config {{ export_path: "{tmp_path}/a/x.json" }}'
    )
    write_tree(tmp_path / "a", {"own.record": ""})
    RunFolder(str(tmp_path / "a")).record(read_pipeline(str(config), Findings()), None)
    for former, folder in ("ab", "bc"):
        shutil.copytree(tmp_path / former, tmp_path / folder)
        run = RunFolder(str(tmp_path / folder))
        run.record(pipeline := read_pipeline(run.config, Findings()), None)
    paths = pipeline.config.train_input_reader.tf_record_input_reader.input_path
    assert paths == [f"{tmp_path}/c/own.record", f"{tmp_path}/a/lost.record"]
    assert pipeline.config.eval_config.export_path == f"{tmp_path}/c/x.json"


def test_a_later_format_is_refused_by_name(tmp_path):
    later = json.dumps({"format_version": 4, "fingerprint": ""})
    write_tree(tmp_path, {"prepared.json": later, "run_info.json": later})
    for read in (read_manifest, read_run_info, lambda path: ModelCard.from_json(later, path)):
        with pytest.raises(object_detection.UserError, match="format 4"):
            read(str(tmp_path))
