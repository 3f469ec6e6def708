"""Converts the PyTorch weights of OWL-ViT, such as `google/owlvit-base-patch32`, to our format."""

from slim.backbone import Weights
from slim.torch_weights import as_variables, renamed

TEXT_SCOPE = "text_model"
# CLIP needs these weights only to compare a whole image with a text.
_UNUSED = ("owlvit.logit_scale", "owlvit.visual_projection.weight")
_RENAMES = {
    r"^owlvit\.vision_model\.": "FeatureExtractor.",
    r"^owlvit\.text_model\.": f"{TEXT_SCOPE}.",
    r"^owlvit\.text_projection\.": f"{TEXT_SCOPE}.projection.",
    r"\.fc1\.": ".layers.0.",
    r"\.fc2\.": ".layers.1.",
    r"^box_head\.dense": "box_head.layers.",
    r"((token|position)_embedding)\.weight": r"\1.embeddings",
    r"class_embedding$": "class_embedding.embeddings",
}


def convert(weights: Weights) -> Weights | None:
    """Converts a published PyTorch OWL-ViT state dict to arrays keyed by our variable names.

    Returns None if `weights` do not belong to an OWL-ViT model.
    """
    if "owlvit.text_projection.weight" not in weights or "box_head.dense0.weight" not in weights:
        return None
    used = {key: value for key, value in weights.items() if key not in _UNUSED}
    values = as_variables(renamed(used, _RENAMES))
    # Our model stores these two weights as matrices.
    for name in ("patch_embedding/kernel", "class_embedding/embeddings"):
        key = f"FeatureExtractor/embeddings/{name}"
        values[key] = values[key].reshape(-1, values[key].shape[-1])
    return values
