"""The weights of `google/owlvit-base-patch32` and its like, under our variables' names."""

from slim.backbone import Weights
from slim.torch_weights import as_variables, renamed

TEXT_SCOPE = "text_model"
_UNUSED = ("owlvit.logit_scale", "owlvit.visual_projection.weight")  # For whole images.
_NAMES = {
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
    if "owlvit.text_projection.weight" not in weights or "box_head.dense0.weight" not in weights:
        return None
    values = as_variables(renamed({k: v for k, v in weights.items() if k not in _UNUSED}, _NAMES))
    for name in ("patch_embedding/kernel", "class_embedding/embeddings"):  # Both are matrices here.
        key = f"FeatureExtractor/embeddings/{name}"
        values[key] = values[key].reshape(-1, values[key].shape[-1])
    return values
