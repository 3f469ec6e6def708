import errno
import os
from pathlib import Path

import pytest

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts
from object_detection._src.jobs.discarding import discard_run
from object_detection._src.weights import tf1_aliases
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.restore import locate_by_step
from tests.support.project import assert_same_bits, stored_values

SUFFIXES = (".data-00000-of-00001", ".index", ".meta")


def aliases(folder):
    return sorted(path.name for path in folder.glob("model.ckpt-*"))


@pytest.fixture
def prefix(tmp_path):
    for suffix in SUFFIXES[:2]:
        (tmp_path / f"ckpt-2{suffix}").write_text(suffix)
    return str(tmp_path / "ckpt-2")


def test_notebooks_find_the_newest_checkpoint_by_its_tf1_name(project, fake_network):
    run = project.model_dir
    project.run(scripts.model_main, *project.flags(), "--checkpoint_every_n=2").succeeds()
    assert aliases(run) == [f"model.ckpt-3{suffix}" for suffix in SUFFIXES]
    found = locate_by_step(str(run / "model.ckpt-3"), Findings())
    assert_same_bits(stored_values(found), project.stored())
    assert RunFolder.of_weights(found).path == str(run)
    assert [Path(prefix).name for prefix in prefixes_in(str(run))] == ["ckpt-1", "ckpt-2", "ckpt-3"]
    discard_run(RunFolder(str(run)))
    assert aliases(run) == []


def test_an_alias_shares_the_weights_on_disk(prefix, tmp_path):
    tf1_aliases.add_alias(prefix, 500)
    assert os.path.samefile(prefix + SUFFIXES[0], tmp_path / f"model.ckpt-500{SUFFIXES[0]}")


def test_an_alias_is_a_copy_where_there_are_no_hard_links(prefix, tmp_path, monkeypatch):
    def refuse(source, target):
        raise OSError(errno.EPERM, "no links")

    monkeypatch.setattr(os, "link", refuse)
    tf1_aliases.add_alias(prefix, 500)
    assert (tmp_path / "model.ckpt-500.index").read_text() == ".index"


def test_a_checkpoint_of_tf1_itself_is_left_alone(prefix, tmp_path):
    for suffix in SUFFIXES:
        (tmp_path / f"model.ckpt-500{suffix}").write_text("from TF1")
    tf1_aliases.add_alias(prefix, 500)
    assert tf1_aliases.own_aliases(str(tmp_path)) == []
    assert [path.read_text() for path in tmp_path.glob("model.ckpt-*")] == ["from TF1"] * 3
    assert prefixes_in(str(tmp_path)) == [str(tmp_path / "model.ckpt-500"), prefix]


def test_an_alias_that_is_the_only_copy_of_its_weights_is_kept(prefix, tmp_path):
    tf1_aliases.add_alias(prefix, 500)
    assert tf1_aliases.own_aliases(str(tmp_path)) == [str(tmp_path / "model.ckpt-500")]
    os.remove(f"{prefix}.index")
    Path(f"{prefix}.index").write_text("other weights")
    assert tf1_aliases.own_aliases(str(tmp_path)) == []
