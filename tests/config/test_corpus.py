"""Other people's real files."""

import csv

import pytest
from google.protobuf import text_format

from object_detection import UserError
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import read_label_map


def index_of(folder):
    with open(folder / "index.tsv", newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def test_configs_that_upstream_reads_give_what_protobuf_gives(shared):
    folder = shared / "corpus" / "configs"
    users = [row for row in index_of(folder / "users") if row["upstream_parses"] == "yes"]
    paths = [*folder.glob("zoo_*/*.config"), *(folder / "users" / row["file"] for row in users)]
    assert len(paths) > 180
    for path in paths:
        findings = Findings()
        config = read_pipeline(str(path), findings).config
        plain = text_format.Merge(path.read_text("utf-8"), type(config)())
        assert config.model == plain.model, path
        assert config == plain or "backslashes" in str(findings.warnings), path


def test_configs_that_upstream_rejects_are_repaired_or_named_by_line(shared):
    folder = shared / "corpus" / "configs" / "users"
    for row in index_of(folder):
        if row["upstream_parses"] != "yes":
            findings = Findings()
            try:
                read_pipeline(str(folder / row["file"]), findings)
            except UserError as error:
                findings.warn(str(error))
            assert f"{row['file']}:" in str(findings.warnings)


def test_label_maps(shared):
    folder = shared / "corpus" / "label_maps"
    for row in index_of(folder):
        path = str(folder / row["file"])
        if row["upstream_parses"] != "yes":
            with pytest.raises(UserError, match=row["file"]):
                read_label_map(path)
            continue
        items = read_label_map(path).message.item
        assert (len(items), max(item.id for item in items)) == (
            int(row["items"]),
            int(row["max_id"]),
        )
