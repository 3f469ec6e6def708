"""Starts a model from another one's weights."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.weights.class_weights import ClassWeights
from object_detection._src.weights.layout import Layout, Part
from object_detection._src.weights.reader import Checkpoint

# A backbone whose layers fit less often than this is another network, not a variant of it.
_SAME_BACKBONE = 0.9

# Traces that architectures leave in keys. In each table the first that is found names it.
_DETECTORS = {
    r"query_position_embeddings": "DETR",
    r"pre_bbox_head": "D-FINE",
    r"class_head/logit_shift": "OWL-ViT",
    r"SecondStage|_for_proposal_features": "Faster R-CNN",
    r"_bifpn_stage": "EfficientDet",
    r"_prediction_head_dict": "CenterNet",
    r"/fpn/|_fpn_features_generator": "SSD with a feature pyramid",
    r"BoxPredictor|_box_predictor": "SSD",
}
_TF1_BACKBONE = re.compile(r"(Mobile[Nn]et\w+|Mobile[Dd]et\w*|Inception\w+|resnet_v\d_\d+)/")
# TF2 keys do not name the backbone, but its number of layers with weights tells.
_TF2_BACKBONES = {54: "MobileNet v1", 104: "MobileNet v2", 106: "ResNet-50", 208: "ResNet-101"}


@dataclass(frozen=True)
class FineTuning:
    """The layers that will be loaded from a checkpoint, and a line that says so."""

    checkpoint: Checkpoint
    loaded: Layout
    summary: str
    class_weights: ClassWeights | None = None

    def apply(self) -> None:
        self.checkpoint.load(self.loaded)
        if self.class_weights:
            self.class_weights.apply()


def plan_fine_tuning(
    checkpoint: Checkpoint,
    layout: Layout,
    parts: Collection[Part],
    model_name: str,
    findings: Findings,
    class_weights: ClassWeights | None = None,
) -> FineTuning:
    """Decides which layers of some parts are loaded, and refuses another architecture."""
    if class_weights:
        layout = [stored for stored in layout if stored.first_class is None]
    optional = [stored for stored in layout if stored.is_optional and stored.part in parts]
    layout = [stored for stored in layout if not stored.is_optional]
    mismatches = {stored: checkpoint.mismatch(stored) for stored in layout if stored.part in parts}
    backbone = [problem for stored, problem in mismatches.items() if stored.part is Part.BACKBONE]
    if backbone.count(None) < _SAME_BACKBONE * len(backbone):
        raise UserError(
            f"{checkpoint.prefix} holds {describe(checkpoint)}, which does not fit the config's "
            f"{model_name}: {next(filter(None, backbone))}. Use the checkpoint that was published "
            "with this config, or remove fine_tune_checkpoint to train from scratch."
        )
    for stored, problem in mismatches.items():
        # Heads differ with the class count, which is the usual reason to fine-tune.
        if problem and stored.part is not Part.HEADS:
            findings.warn(f"Layers that {checkpoint.prefix} does not fit start fresh.", problem)
    loaded = [stored for stored, problem in mismatches.items() if problem is None]
    shares = []
    for part in Part:
        count, total = (sum(s.part is part for s in layers) for layers in (loaded, layout))
        state = {total: "loaded", 0: "fresh"}.get(count, f"{count} of {total} layers loaded")
        shares.append(f"{part.value} {state}")
    shares += [class_weights.summary] if class_weights else []
    summary = f"{checkpoint.prefix} ({', '.join(shares)})"
    return FineTuning(checkpoint, loaded + optional, summary, class_weights)


def describe(checkpoint: Checkpoint) -> str:
    """Names a checkpoint's architecture, as far as its keys tell."""
    keys = "\n".join(checkpoint.shapes)
    kind = next((name for trace, name in _DETECTORS.items() if re.search(trace, keys)), None)
    named = _TF1_BACKBONE.search(keys)
    layers = len(set(re.findall(r"layer_with_weights-(\d+)/", keys)))
    backbone = named[1] if named else _TF2_BACKBONES.get(layers)
    generation = "TF2" if checkpoint.is_tf2 else "TF1"
    return f"a {generation} {kind or 'network'}" + (f" on {backbone}" if backbone else "")
