"""The weights of `facebook/detr-resnet-50` and its like, under our variables' names."""

import numpy as np

from slim.backbone import Weights
from slim.factory import BACKBONES
from slim.torch_weights import as_variables, renamed, under

_BACKBONE = "model.backbone.conv_encoder.model."
_COCO_COLUMNS = 92  # One that is never used, COCO's ids from 1 to 90, and the background.
_NAMES = {
    r"^model\.": "",
    r"\.fc1\.": ".mlp.layers.0.",
    r"\.fc2\.": ".mlp.layers.1.",
    r"^(query_position_embeddings)\.weight": r"\1.embeddings",
}


def convert(weights: Weights) -> Weights | None:
    if "model.query_position_embeddings.weight" not in weights:
        return None
    own = under(weights, _BACKBONE)
    backbone = next(filter(None, (spec.convert(own) for spec in BACKBONES.values())), None)
    if backbone is None:
        return None
    rest = {key: value for key, value in weights.items() if not key.startswith(_BACKBONE)}
    values = as_variables(renamed(rest, _NAMES))
    for key in ("class_labels_classifier/kernel", "class_labels_classifier/bias"):
        first = int(values[key].shape[-1] == _COCO_COLUMNS)
        values[key] = np.roll(values[key][..., first:], 1, axis=-1)  # The background goes first.
    return values | {f"FeatureExtractor/{key}": value for key, value in backbone.items()}
