"""Matches a config's feature extractor to pretrained weights from timm."""

from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.models.families import timm_twin
from object_detection._src.weights import pretrained


def fit_type_to_weights(pipeline: Pipeline, findings: Findings) -> None:
    """timm's ResNet is a variant of its own. The run's config records that as its type."""
    model, source = pipeline.config.model, pipeline.config.train_config.fine_tune_checkpoint
    if not pretrained.is_safetensors(source) or not (family := model.WhichOneof("model")):
        return
    extractor = getattr(model, family).feature_extractor
    if (twin := timm_twin(extractor.type)) not in (None, extractor.type):
        findings.note(f"{source} is for timm's ResNet, so {extractor.type} becomes {twin}")
        extractor.type = twin
