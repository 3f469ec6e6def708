"""Converts the PyTorch weights of `facebook/detr-resnet-50` and similar models to our variables."""

import numpy as np

from slim.backbone import Weights
from slim.factory import BACKBONES
from slim.torch_weights import as_variables, renamed, under

_BACKBONE_PREFIX = "model.backbone.conv_encoder.model."
# A COCO classifier has one unused column, then COCO's ids from 1 to 90, then the background.
_COCO_COLUMNS = 92
_RENAMES = {
    r"^model\.": "",
    r"\.fc1\.": ".mlp.layers.0.",
    r"\.fc2\.": ".mlp.layers.1.",
    r"^(query_position_embeddings)\.weight": r"\1.embeddings",
}


def convert(weights: Weights) -> Weights | None:
    """Converts a published PyTorch DETR state dict to arrays keyed by our variable names.

    Returns None if `weights` do not belong to a DETR model, or if its backbone is not supported.
    """
    if "model.query_position_embeddings.weight" not in weights:
        return None
    torch_backbone = under(weights, _BACKBONE_PREFIX)
    conversions = (spec.convert(torch_backbone) for spec in BACKBONES.values())
    backbone = next(filter(None, conversions), None)
    if backbone is None:
        return None
    rest = {key: value for key, value in weights.items() if not key.startswith(_BACKBONE_PREFIX)}
    values = as_variables(renamed(rest, _RENAMES))
    for key in ("class_labels_classifier/kernel", "class_labels_classifier/bias"):
        columns = values[key]
        if columns.shape[-1] == _COCO_COLUMNS:
            columns = columns[..., 1:]
        values[key] = np.roll(columns, 1, axis=-1)  # Moves the background from last to first.
    return values | {f"FeatureExtractor/{key}": value for key, value in backbone.items()}
