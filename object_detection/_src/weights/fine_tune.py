"""Plans which of a model's layers are initialized from a pretrained checkpoint."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.weights.class_weights import ClassWeights
from object_detection._src.weights.layout import Layout, Part
from object_detection._src.weights.reader import Checkpoint

# If a smaller fraction of the backbone's layers fits, the checkpoint is of another network, and not
# of a variant of this one.
_MIN_BACKBONE_MATCH = 0.9

# Patterns in checkpoint keys that identify an architecture. The first pattern that matches wins.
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
# TF2 keys do not name the backbone, but the number of layers with weights identifies it.
_TF2_BACKBONES = {54: "MobileNet v1", 104: "MobileNet v2", 106: "ResNet-50", 208: "ResNet-101"}


@dataclass(frozen=True)
class FineTuning:
    """A plan of the layers to load from a checkpoint, with a one-line summary for the user."""

    checkpoint: Checkpoint
    loaded: Layout
    summary: str
    class_weights: ClassWeights | None = None
    fallbacks: tuple[tuple[Checkpoint, Layout], ...] = ()  # For layers that `checkpoint` lacks.

    @property
    def knows_classes(self) -> bool:
        """Whether the pretrained weights cover all of the model's classes.

        If so, the model can detect every class before any training.
        """
        return self.class_weights is not None and self.class_weights.knows_classes

    def apply(self) -> None:
        """Loads the chosen layers from their checkpoints, and assigns the per-class weights."""
        self.checkpoint.load(self.loaded)
        for checkpoint, layers in self.fallbacks:
            checkpoint.load(layers)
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
    """Decides which of a model's layers to load from a checkpoint. Nothing is loaded yet.

    A layer that is missing from the checkpoint, or has a different shape there, keeps its initial
    weights.

    Args:
        checkpoint: The checkpoint to fine-tune from.
        layout: The model's layers.
        parts: Which of the backbone, neck and heads to load.
        model_name: The model's name, for the error message.
        findings: Receives a warning about backbone or neck layers that do not match the checkpoint.
        class_weights: Initial values for the class prediction layers. If given, those layers get
            these values instead of being loaded from the checkpoint.

    Raises:
        UserError: If the checkpoint's backbone is of another architecture.
    """
    if class_weights:
        layout = [stored for stored in layout if stored.first_class is None]
    optional = [stored for stored in layout if stored.is_optional and stored.part in parts]
    layout = [stored for stored in layout if not stored.is_optional]
    mismatches = {stored: checkpoint.mismatch(stored) for stored in layout if stored.part in parts}
    backbone_problems = [
        problem for stored, problem in mismatches.items() if stored.part is Part.BACKBONE
    ]
    if backbone_problems.count(None) < _MIN_BACKBONE_MATCH * len(backbone_problems):
        first_problem = next(filter(None, backbone_problems))
        raise UserError(
            f"{checkpoint.prefix} holds {describe(checkpoint)}, which does not fit the config's "
            f"{model_name}: {first_problem}. Use the checkpoint that was published "
            "with this config, or remove fine_tune_checkpoint to train from scratch."
        )
    for stored, problem in mismatches.items():
        # Heads differ with the class count, which is the usual reason to fine-tune.
        if problem and stored.part is not Part.HEADS:
            findings.warn(
                f"Some layers do not match the checkpoint {checkpoint.prefix}, so they are not "
                "loaded from it.",
                problem,
            )
    loaded = [stored for stored, problem in mismatches.items() if problem is None]
    states = []
    for part in Part:
        count = sum(stored.part is part for stored in loaded)
        total = sum(stored.part is part for stored in layout)
        if count == 0:
            state = "fresh"
        elif count == total:
            state = "loaded"
        else:
            state = f"{count} of {total} layers loaded"
        states.append(f"{part.value} {state}")
    if class_weights:
        states.append(class_weights.summary)
    summary = f"{checkpoint.prefix} ({', '.join(states)})"
    return FineTuning(checkpoint, loaded + optional, summary, class_weights)


def describe(checkpoint: Checkpoint) -> str:
    """Guesses a checkpoint's architecture from its keys, as in "a TF2 SSD on MobileNet v2"."""
    keys = "\n".join(checkpoint.shapes)
    kind = next((name for pattern, name in _DETECTORS.items() if re.search(pattern, keys)), None)
    tf1_backbone = _TF1_BACKBONE.search(keys)
    layers = len(set(re.findall(r"layer_with_weights-(\d+)/", keys)))
    backbone: str | None
    if tf1_backbone:
        backbone = tf1_backbone[1]
    else:
        backbone = _TF2_BACKBONES.get(layers)
    generation = "TF2" if checkpoint.is_tf2 else "TF1"
    description = f"a {generation} {kind or 'network'}"
    if backbone:
        description += f" on {backbone}"
    return description
