"""Shrinks upstream's recorded model outputs (the reference cases) into tests/reference.

    python -m tools.reference.condense $OBJECT_DETECTION_SHARED/reference/models

Weights and detections are copied whole. A large intermediate output X is replaced by a sample of
its values, under the key `X#sample`, and by its shape, under the key `X#shape`.
"""

import csv
import gzip
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tools.reference import cases

_DENSE = ("preprocessed/", "predict/", "postprocess/raw_")


def condense(source: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "pipeline.config").write_bytes((source / "pipeline.config").read_bytes())
    np.savez_compressed(out / "inputs.npz", **_inputs(source))
    expected: dict[str, Any] = {}
    for key, value in np.load(source / "expected.npz").items():
        if key.startswith(_DENSE) and value.size > cases.SAMPLE_SIZE:
            expected |= {f"{key}#sample": cases.sample(value), f"{key}#shape": value.shape}
        else:
            expected[key] = value
    np.savez_compressed(out / "expected.npz", **expected)


def _inputs(source: Path) -> dict[str, Any]:
    described = json.loads((source / "case.json").read_text())
    with open(source / "variables.tsv", newline="") as table:
        variables = [
            (row["key"], json.loads(row["shape"]), row["source"])
            for row in csv.DictReader(table, delimiter="\t")
            if row["source"] != "object_graph"
        ]
    about = {"salt": described["salt"], "image": described["image"], "variables": variables}
    inputs = {
        "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
        "calibrated": np.load(source / "calibration.npy"),
    }
    if (graph := source / "object_graph.pb.gz").exists():
        inputs["object_graph"] = np.frombuffer(gzip.decompress(graph.read_bytes()), np.uint8)
    return inputs


if __name__ == "__main__":
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        condense(folder, cases.FOLDER / folder.name)
