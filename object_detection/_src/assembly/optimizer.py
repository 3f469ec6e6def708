"""Builds the optimizer from a config: the variables to train, and their learning rates."""

from object_detection._src.engine.optimizer import GradientOptions, OptimizerSpec
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.optim.optimizer_builder import build_optimizer
from object_detection._src.weights import selection
from object_detection._src.weights.layout import Part
from object_detection.protos.train_pb2 import TrainConfig


def resolve_optimizer(model: Model, config: TrainConfig) -> OptimizerSpec:
    """Returns the optimizer that a config describes, for the model's unfrozen variables."""
    layout = model.layout
    options = config.optimizer
    chosen = selection.to_train(layout, config.update_trainable_variables, config.freeze_variables)
    backbone_layers = [stored for stored in layout if stored.part is Part.BACKBONE]
    class_layers = [stored for stored in layout if stored.first_class is not None]
    factors: dict[str, float] = {}
    for variable in selection.trainable_variables(backbone_layers):
        factors[variable.name] = options.backbone_rate_factor
    for variable in selection.trainable_variables(class_layers):
        factors[variable.name] = options.class_rate_factor
    for stored in layout:
        if stored.rate_factor is not None:
            for variable in selection.trainable_variables([stored]):
                factors[variable.name] = stored.rate_factor
    frozen = model.detector.frozen_names()
    average_decay = None
    if options.use_moving_average:
        average_decay = options.moving_average_decay
    return OptimizerSpec(
        [variable for variable in chosen if variable.name not in frozen],
        *build_optimizer(options),
        GradientOptions(
            clip_norm=config.gradient_clipping_by_norm,
            bias_multiplier=config.bias_grad_multiplier or 1.0,
            rate_factors=factors,
        ),
        average_decay=average_decay,
    )
