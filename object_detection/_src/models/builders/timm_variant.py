"""Adapts a config's feature extractor type to pretrained weights from timm."""

from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.models.families import timm_variant_of
from object_detection._src.weights import pretrained


def fit_type_to_weights(pipeline: Pipeline, findings: Findings) -> None:
    """Switches the config to timm's variant of ResNet if the fine-tune checkpoint is from timm.

    timm's ResNet architecture differs from upstream's, so it has its own `feature_extractor.type`.
    The config is changed in place, so that the run's saved config records the type that was really
    built.
    """
    model = pipeline.config.model
    source = pipeline.config.train_config.fine_tune_checkpoint
    if not pretrained.is_safetensors(source):
        return
    family = model.WhichOneof("model")
    if not family:
        return
    extractor = getattr(model, family).feature_extractor
    timm_type = timm_variant_of(extractor.type)
    if timm_type is not None and timm_type != extractor.type:
        findings.note(
            f"The weights {source} are for timm's variant of ResNet, so feature_extractor.type is "
            f"changed from {extractor.type} to {timm_type}"
        )
        extractor.type = timm_type
