"""Builds loss functions and the hard example miner from config messages."""

import functools

from object_detection._src.config.settings import chosen, enum_name
from object_detection._src.ops import losses
from object_detection._src.ops.mining import HardExampleMiner
from object_detection.protos import losses_pb2


def build_box_loss(config: losses_pb2.LocalizationLoss) -> losses.Loss:
    """Returns the configured box loss function: smooth L1, L2 or L1.

    The function takes two tensors: the differences between predictions and targets, and their
    weights in the loss.
    """
    name, options = chosen(config, "localization_loss")
    if name == "weighted_smooth_l1":
        return functools.partial(losses.smooth_l1, delta=options.delta)
    return {"weighted_l2": losses.l2, "l1_localization_loss": losses.l1}[name]


def build_class_loss(config: losses_pb2.ClassificationLoss) -> losses.Loss:
    """Returns the configured classification loss, as a function of logits and targets."""
    name, options = chosen(config, "classification_loss")
    match name:
        case "weighted_sigmoid_focal":
            alpha = options.alpha if options.HasField("alpha") else None
            return functools.partial(losses.sigmoid_focal, gamma=options.gamma, alpha=alpha)
        case "penalty_reduced_logistic_focal_loss":
            return functools.partial(
                losses.penalty_reduced_focal, alpha=options.alpha, beta=options.beta
            )
        case "weighted_softmax":
            return losses.SoftmaxLoss(options.logit_scale)
        case "bootstrapped_sigmoid":
            return functools.partial(
                losses.bootstrapped_sigmoid, alpha=options.alpha, hard=options.hard_bootstrap
            )
    return {"weighted_sigmoid": losses.sigmoid_cross_entropy}[name]


def build_miner(
    config: losses_pb2.HardExampleMiner, box_weight: float, class_weight: float
) -> HardExampleMiner:
    """Builds the hard example miner, which selects the anchors with the highest loss.

    If the config's `loss_type` is BOTH, anchors are ranked by `box_weight` times the localization
    loss plus `class_weight` times the classification loss.
    """
    weights = {
        "BOTH": (box_weight, class_weight),
        "LOCALIZATION": (1.0, 0.0),
        "CLASSIFICATION": (0.0, 1.0),
    }
    return HardExampleMiner(
        max_examples=config.num_hard_examples or None,
        iou_threshold=config.iou_threshold,
        loss_weights=weights[enum_name(config, "loss_type")],
        max_negatives_per_positive=config.max_negatives_per_positive or None,
        min_negatives=config.min_negatives_per_image,
    )
