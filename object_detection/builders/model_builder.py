"""Builds a detector that has the interface of upstream's `DetectionModel`."""

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.compat.detection_model import (
    CenterNetMetaArch,
    DetectionModel,
    FasterRCNNMetaArch,
    SSDMetaArch,
)
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.families import settle
from object_detection.protos import model_pb2
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

__all__ = ["DetectionModel", "build"]


def build(
    model_config: model_pb2.DetectionModel, is_training: bool, add_summaries: bool = True
) -> DetectionModel:
    """Builds a detection model from the `model` block of a pipeline config.

    Args:
        model_config: The config's `model` block.
        is_training: Whether the model runs in training mode, which affects batch norm and dropout.
        add_summaries: Has no effect. The model writes no summaries.
    """
    if not isinstance(model_config, model_pb2.DetectionModel):
        found = type(model_config).__name__
        raise UserError(
            f"model_config must be the `model` block of a pipeline config, not {found}."
        )
    pipeline = Pipeline(TrainEvalPipelineConfig(model=model_config), "model_config")
    findings = Findings()
    settle(pipeline, None, findings)
    findings.report()
    model = build_model(pipeline.config.model)
    kinds = {kind.__name__: kind for kind in (SSDMetaArch, FasterRCNNMetaArch, CenterNetMetaArch)}
    model_class = kinds.get(model.family.meta_arch, DetectionModel)
    return model_class(model, is_training)
