"""Measures how well `inspect --model` finds errors that were injected into training labels.

Errors are injected into 5% of the labels, and a model is trained on the corrupted labels. `inspect`
then ranks the suspected label errors. If N errors were injected, the benchmark counts how many of
them are among the top N suspects.
"""

import argparse
import collections
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.planted_errors import KINDS, SHARE, PlantedError, plant_errors
from object_detection import fit, inspect
from object_detection._src.inspection.label_errors.suspects import Suspect
from object_detection._src.structures.boxes import iou

_SAME_LABEL_IOU = 0.99
_SAME_OBJECT_IOU = 0.5


def points_at(suspect: Suspect, error: PlantedError) -> bool:
    """Returns whether a label error that `inspect` suspects is the injected error `error`.

    If the error is a deleted box, the suspect must propose a missing box that overlaps the deleted
    one. For any other error, the suspect must flag the corrupted label.
    """
    if suspect.image != Path(error.image).name:
        return False
    opinion = suspect.label
    least_iou = _SAME_LABEL_IOU
    if error.kind == "missing box":
        if suspect.kind != error.kind:
            return False
        opinion = suspect.proposal
        least_iou = _SAME_OBJECT_IOU
    if opinion is None:
        return False
    return bool(iou(np.array([opinion.box]), error.box[np.newaxis]).item() >= least_iou)


def summary(suspects: Sequence[Suspect], errors: Sequence[PlantedError], num_labels: int) -> str:
    """Returns a line that says how many injected errors `inspect` found, in total and by kind.

    Only the top-ranked suspects count. Their number is 5% of `num_labels`.
    """
    first = suspects[: round(SHARE * num_labels)]
    planted = collections.Counter(error.kind for error in errors)
    found = collections.Counter(
        error.kind for error in errors if any(points_at(suspect, error) for suspect in first)
    )
    by_kind = ", ".join(f"{kind} {found[kind]} of {planted[kind]}" for kind in KINDS)
    return (
        f"the first {len(first)} of {len(suspects)} suspects hold {found.total()} of {len(errors)} "
        f"planted errors ({found.total() / len(errors):.0%}): {by_kind}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["aquarium", "bccd"], help="data sets")
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, help="train for this many epochs, not for 5 minutes")
    parser.add_argument("--out", type=Path, default="runs/label-errors")
    given = parser.parse_args()
    for name in given.names:
        out = given.out / f"{name}-{given.seed}"
        if out.exists():
            raise SystemExit(f"The output folder {out} already exists. Remove it.")
        errors, num_labels = plant_errors(
            given.shared / "datasets" / name, out / "data", given.seed
        )
        if given.epochs:
            model = fit(out / "data", out / "run", epochs=given.epochs, seed=given.seed)
        else:
            model = fit(out / "data", out / "run", time_budget="5m", seed=given.seed)
        inspection = inspect(out / "data/train", out / "page", model=model)
        print(f"{name}: {summary(inspection.label_errors, errors, num_labels)}", flush=True)


if __name__ == "__main__":
    main()
