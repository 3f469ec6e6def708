"""Builds an SSD, RetinaNet or EfficientDet from a config's `Ssd` message."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from object_detection._src.config.settings import chosen, require
from object_detection._src.models.builders import (
    losses_builder,
    post_processing_builder,
    target_builder,
)
from object_detection._src.models.builders.anchor_builder import build_anchors, require_levels
from object_detection._src.models.builders.feature_types import feature_type
from object_detection._src.models.builders.hyperparams_builder import build_style
from object_detection._src.models.parts.dense import DenseDecoding
from object_detection._src.models.parts.heads import (
    CODE_SIZE,
    HeadOptions,
    Heads,
    SeparateHeads,
    SharedHeads,
)
from object_detection._src.models.ssd.feature_types import ALTERNATIVES, feature_types
from object_detection._src.models.ssd.features import build_features
from object_detection._src.models.ssd.loss import SsdLoss
from object_detection._src.models.ssd.model import Ssd
from object_detection._src.ops.anchors import GridAnchors
from object_detection._src.ops.box_coder import BoxCoder
from object_detection._src.ops.matching import TargetAssigner
from object_detection.protos import ssd_pb2
from slim.inception_v3 import InceptionV3
from slim.style import GLOROT


def build_ssd(config: ssd_pb2.Ssd, channels: int) -> Ssd:
    """Builds the detector for input images with `channels` channels."""
    kind = feature_type(config.feature_extractor.type, feature_types(), ALTERNATIVES)
    backbone, neck = build_features(
        config.feature_extractor, kind, channels, freeze_batch_norm=config.freeze_batchnorm
    )
    if isinstance(backbone, InceptionV3) and config.image_resizer.HasField("fixed_shape_resizer"):
        size = config.image_resizer.fixed_shape_resizer
        problem = (
            f"the input size is {size.width}x{size.height}, but Inception v3 needs 75x75 or more. "
            "Raise the height and width."
        )
        require(min(size.height, size.width) >= 75, "fixed_shape_resizer", problem)
    anchors = build_anchors(config.anchor_generator)
    require_levels(anchors, len(neck.channels), "ssd.anchor_generator")
    require(
        not isinstance(anchors, GridAnchors) or anchors.normalized,
        "ssd.anchor_generator",
        "SSD needs normalized anchors. Use a generator with normalize_coordinates: true.",
    )
    predictor_name, predictor = chosen(config.box_predictor, "box_predictor")
    problem = "SSD needs convolutional_box_predictor or weight_shared_convolutional_box_predictor."
    require(predictor_name.endswith("convolutional_box_predictor"), predictor_name, problem)
    encoding_range = None
    if predictor.HasField("box_encodings_clip_range"):
        clip = predictor.box_encodings_clip_range
        encoding_range = (clip.min, clip.max)
    coder = target_builder.build_box_coder(config.box_coder)
    decoding = DenseDecoding(
        anchors,
        coder,
        post_processing_builder.build_score_converter(config.post_processing),
        post_processing_builder.build_nms(config.post_processing.batch_non_max_suppression),
        encoding_range,
    )
    if predictor_name == "convolutional_box_predictor":
        build_heads = _separate_heads
    else:
        build_heads = _shared_heads
    network = Ssd(
        config.num_classes,
        backbone,
        neck,
        build_heads(config, predictor, neck.channels, anchors.per_location, keras=kind.keras),
        decoding,
        _build_loss(config, coder),
        config.feature_extractor.pad_to_multiple,
    )
    network.pads_after_normalizing = kind.keras
    return network


def _head_options(config: ssd_pb2.Ssd, predictor: Any) -> HeadOptions:
    """Reads the settings of the class and box heads that both kinds of box predictor have.

    `predictor` is a `convolutional_box_predictor` or a `weight_shared_convolutional_box_predictor`.
    """
    num_logits = config.num_classes
    if config.add_background_class:
        num_logits += 1
    return HeadOptions(
        num_logits=num_logits,
        kernel_size=predictor.kernel_size,
        separable=predictor.use_depthwise,
        class_bias=predictor.class_prediction_bias_init,
        has_dropout=predictor.use_dropout,
        keep_probability=predictor.dropout_keep_probability,
    )


def _separate_heads(
    config: ssd_pb2.Ssd,
    predictor: Any,
    channels: Sequence[int],
    anchors: Sequence[int],
    *,
    keras: bool,
) -> Heads:
    """Builds SSD's heads from a `convolutional_box_predictor`.

    Args:
        config: The model's settings.
        predictor: The box predictor's settings.
        channels: The channel count of each feature map.
        anchors: The number of anchors in a cell of each feature map.
        keras: Whether to initialize and regularize as upstream's TF2 models do.
    """
    hyperparams = predictor.conv_hyperparams
    style = build_style(hyperparams, freeze_batch_norm=config.freeze_batchnorm)
    if keras and not hyperparams.regularize_depthwise:
        style = replace(style, depthwise=GLOROT)
    hidden: list[list[int]] = []
    for inputs in channels:
        depth = max(min(inputs, predictor.max_depth), predictor.min_depth)
        if depth:
            hidden.append([depth] * predictor.num_layers_before_predictor)
        else:
            hidden.append([])
    return SeparateHeads(channels, anchors, hidden, _head_options(config, predictor), style)


def _shared_heads(
    config: ssd_pb2.Ssd,
    predictor: Any,
    channels: Sequence[int],
    anchors: Sequence[int],
    *,
    keras: bool,
) -> Heads:
    """Builds RetinaNet's heads from a `weight_shared_convolutional_box_predictor`.

    `channels` and `anchors` give each feature map's channel count and number of anchors per cell.
    With `keras`, the layers are initialized and regularized as in upstream's TF2 models.
    """
    name = "weight_shared_convolutional_box_predictor"
    require(
        len(set(channels)) == 1 and len(set(anchors)) == 1,
        name,
        "shared weights need the same number of channels and anchors in every feature map, but "
        f"the maps have {list(channels)} channels and {list(anchors)} anchors per cell. Use an "
        "_fpn feature extractor with multiscale_anchor_generator, or use "
        "convolutional_box_predictor.",
    )
    layers = predictor.num_layers_before_predictor
    require(
        predictor.depth or not layers,
        f"{name}.depth",
        "the value is 0. Set it to the number of channels in the layers before the predictor.",
    )
    style = build_style(predictor.conv_hyperparams, freeze_batch_norm=config.freeze_batchnorm)
    tower_style = style
    output_style = style
    if keras:
        if not predictor.apply_conv_hyperparams_pointwise:
            tower_style = replace(style, pointwise=GLOROT)
        if not predictor.apply_conv_hyperparams_to_heads:
            output_style = replace(style, depthwise=GLOROT, pointwise=GLOROT)
    return SharedHeads(
        [channels[0]] + [predictor.depth] * layers,
        len(channels),
        anchors[0],
        _head_options(config, predictor),
        tower_style,
        output_style,
        share_tower=predictor.share_prediction_tower,
    )


def _build_loss(config: ssd_pb2.Ssd, coder: BoxCoder) -> SsdLoss:
    """Builds the training loss, with its target assigner and optional hard example miner."""
    loss = config.loss
    miner = None
    if loss.HasField("hard_example_miner"):
        miner = losses_builder.build_miner(
            loss.hard_example_miner, loss.localization_weight, loss.classification_weight
        )
    box_weight = loss.localization_weight
    if config.normalize_loc_loss_by_codesize:
        box_weight /= CODE_SIZE
    return SsdLoss(
        assigner=TargetAssigner(
            target_builder.build_matcher(config.matcher),
            coder,
            target_builder.build_similarity(config.similarity_calculator),
            config.negative_class_weight,
        ),
        box_loss=losses_builder.build_box_loss(loss.localization_loss),
        class_loss=losses_builder.build_class_loss(loss.classification_loss),
        box_weight=box_weight,
        class_weight=loss.classification_weight,
        miner=miner,
        background_as_zeros=config.encode_background_as_zeros,
        normalize_by_matches=config.normalize_loss_by_num_matches,
    )
