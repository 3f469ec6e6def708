"""Converts the published `ustc-community/dfine-*` weights to this package's variable names."""

from slim.backbone import Weights
from slim.torch_weights import as_variables, renamed

# The suffixes of published tensors that are not loaded, because they follow from the config.
_DERIVED = ("num_points_scale", "decoder.anchors", "decoder.valid_mask")
# Regular expressions for the published names, and their replacements.
_NAMES = {
    r"^model\.": "",
    r"^backbone\.model\.(encoder\.)?": "FeatureExtractor.hgnet_v2.",
    r"\.convolution\.": ".",
    r"\.normalization\.": ".BatchNorm.",
    r"^encoder\.(encoder|aifi)\.0\.layers\.0\.": "encoder.aifi.",
    r"^(encoder\..*)\.conv\.": r"\1.",
    r"^(encoder\..*)\.norm\.": r"\1.BatchNorm.",
    r"(_input_proj\.\d)\.0\.": r"\1.",
    r"(_input_proj\.\d)\.1\.": r"\1.BatchNorm.",
    r"\.o_proj\.": ".out_proj.",
    r"\.fc1\.": ".mlp.layers.0.",
    r"\.fc2\.": ".mlp.layers.1.",
    # These heads are published with or without the "decoder." prefix.
    r"^decoder\.(bbox|class)_embed\.": r"\1_embed.",
    r"^decoder\.(up|reg_scale)$": r"decoder.bins.\1",
}


def convert(weights: Weights) -> Weights | None:
    """Converts a published PyTorch D-FINE state dict to arrays keyed by our variable names.

    Returns None if `weights` do not belong to a D-FINE model.
    """
    if "model.decoder.pre_bbox_head.layers.0.weight" not in weights:
        return None
    needed = {name: value for name, value in weights.items() if not name.endswith(_DERIVED)}
    values = as_variables(renamed(needed, _NAMES))
    class_embeddings = values.pop("denoising_class_embed/kernel", None)
    if class_embeddings is not None:
        # The published table's last column is for padding, and is not a class.
        values["denoising_class_embed/embeddings"] = class_embeddings[:, :-1]
    return values
