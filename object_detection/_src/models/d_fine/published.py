"""The weights of `ustc-community/dfine-*`, under our variables' names."""

from slim.backbone import Weights
from slim.torch_weights import as_variables, renamed

_DERIVED = ("num_points_scale", "decoder.anchors", "decoder.valid_mask")  # From the config.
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
    r"^decoder\.(bbox|class)_embed\.": r"\1_embed.",  # They are stored under either name.
    r"^decoder\.(up|reg_scale)$": r"decoder.bins.\1",
}


def convert(weights: Weights) -> Weights | None:
    if "model.decoder.pre_bbox_head.layers.0.weight" not in weights:
        return None
    values = as_variables(
        renamed({k: v for k, v in weights.items() if not k.endswith(_DERIVED)}, _NAMES)
    )
    if (classes := values.pop("denoising_class_embed/kernel", None)) is not None:
        values["denoising_class_embed/embeddings"] = classes[:, :-1]  # The last is for padding.
    return values
