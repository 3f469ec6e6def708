"""Records upstream's outputs for additional models, as reference cases for the tests.

    PYTHONPATH=$SHARED/reference:$SHARED/reference/generators TF_ENABLE_ONEDNN_OPTS=0 \\
        build/environments/tf1/bin/python tools/reference/upstream_cases.py OUT CASE...

This script covers the models that have no case in $SHARED/reference/models. It patches and runs
`make_models`, the generator of those cases, which is in $SHARED/reference/generators.

Each CASE names a folder in tests/reference that holds a `pipeline.config`. Use upstream's TF1
environment for a TF1 model, and its TF2 environment for a TF2 model. Afterwards, run `condense.py`
on OUT/models to write the small copies that tests/reference keeps.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import cases
import make_models
import numpy as np

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "reference"
# Three keypoints of each of the five true boxes, as fractions of the box. NaN is not labelled.
_KEYPOINTS = np.random.RandomState(0).uniform(0.05, 0.95, (5, 3, 2)).astype(np.float32)
_KEYPOINTS[3, 1] = np.nan
_BOX_HEADS = tuple(make_models.HEADS)
_groundtruth = make_models.groundtruth
_calibration_pass = make_models.calibration_pass
_build = make_models.model_builder.build


def heads_of(prediction: dict[str, Any]) -> dict[str, Any]:
    """Returns the outputs of a model's prediction heads, by their keys in `prediction`.

    A model with stacked hourglass networks has one output per hourglass for each head. The head's
    key then gives the last hourglass's output, and the key with "@0" appended gives the first's.
    """
    heads = {}
    for key, value in prediction.items():
        if key in _BOX_HEADS or "/keypoint/" in key or key.startswith("segmentation/"):
            stacks = value if isinstance(value, list) else [value]
            heads.update({f"{key}@0": stacks[0]} if len(stacks) > 1 else {})
            heads[key] = stacks[-1]
    return heads


def calibration_pass(model: Any, images: Any, keys: Any) -> Any:
    """Calls `make_models.calibration_pass`, but exempts R-FCN's class logits from rescaling.

    That function fits a random network's batch norm statistics to `images`, and selects the layer
    that outputs the logits for rescaling. R-FCN pools its logits from score maps, so scaling a
    single layer cannot balance them.
    """
    if type(model).__name__ != "RFCNMetaArch":
        return _calibration_pass(model, images, keys)
    make_models.heads_of = lambda found: {f"{k}@": x for k, x in heads_of(found).items()}
    try:
        return _calibration_pass(model, images, keys)
    finally:
        make_models.heads_of = heads_of


def groundtruth(config: Any, image: Any, true_shape: Any) -> dict[str, Any]:
    """Calls `make_models.groundtruth`, and adds masks or keypoints if a CenterNet needs them."""
    block = config.model.center_net
    as_mask_rcnn = type(config)()
    as_mask_rcnn.model.faster_rcnn.num_classes = block.num_classes
    as_mask_rcnn.model.faster_rcnn.number_of_stages = 3
    has_masks = block.HasField("mask_estimation_task")
    truth = _groundtruth(as_mask_rcnn if has_masks else config, image, true_shape)
    if block.keypoint_estimation_task:
        low = truth["boxes"][:, None, :2]
        high = truth["boxes"][:, None, 2:]
        truth["keypoints"] = _latest["keypoints"] = low + _KEYPOINTS * (high - low)
    return truth


_latest: dict[str, Any] = {}


def build(*arguments: Any, **options: Any) -> Any:
    """Builds upstream's model, and makes its `provide_groundtruth` receive the keypoints too."""
    model = _build(*arguments, **options)
    provide = model.provide_groundtruth

    def with_keypoints(*truth: Any, **more: Any) -> None:
        if "keypoints" in _latest:
            more["groundtruth_keypoints_list"] = [_latest.pop("keypoints")]
        provide(*truth, **more)

    model.provide_groundtruth = with_keypoints
    return model


def condense(out: dict[str, Any], condense: Any = make_models.condense) -> dict[str, Any]:
    """Replaces NaN in the ground truth with -1, and then calls `make_models.condense`.

    NaN marks an unlabelled keypoint, but `make_models` rejects NaN in its results.
    """
    return condense({k: np.nan_to_num(x, nan=-1) if "truth/" in k else x for k, x in out.items()})


def main(out: Path, names: list[str]) -> None:
    for function in (heads_of, calibration_pass, groundtruth, condense):
        setattr(make_models, function.__name__, function)
    make_models.model_builder.build = build
    for name in names:
        os.chdir(FOLDER / name)  # Where a keypoint label map is.
        text = Path("pipeline.config").read_text()
        cases.CASES[name] = None, lambda classes, size, text=text: text
        make_models.make(out, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
