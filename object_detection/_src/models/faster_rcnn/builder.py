"""Builds a Faster R-CNN, Mask R-CNN or R-FCN from a config's `FasterRcnn` message."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from object_detection._src.config.settings import chosen, require
from object_detection._src.models.builders import losses_builder, post_processing_builder
from object_detection._src.models.builders.anchor_builder import build_anchors, require_levels
from object_detection._src.models.builders.backbone_builder import (
    build_backbone,
    default_style,
    level_channels,
    overridden,
    resnet_variant,
)
from object_detection._src.models.builders.feature_types import FeatureType, feature_type
from object_detection._src.models.builders.hyperparams_builder import build_style
from object_detection._src.models.faster_rcnn.feature_types import ALTERNATIVES, feature_types
from object_detection._src.models.faster_rcnn.heads import (
    CropHead,
    MaskHead,
    Pooling,
    RegionFeatures,
    RegionHead,
    flatten,
)
from object_detection._src.models.faster_rcnn.loss import RegionLoss
from object_detection._src.models.faster_rcnn.model import FasterRcnn, SecondStage
from object_detection._src.models.faster_rcnn.position_sensitive import PositionSensitiveHead
from object_detection._src.models.faster_rcnn.proposals import ProposalNetwork, Sampling
from object_detection._src.models.parts.heads import HeadOptions, SeparateHeads
from object_detection._src.models.parts.necks import FeaturePyramid, Neck, SingleLevel
from object_detection._src.ops import losses
from object_detection._src.ops.anchors import GridAnchors
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection.protos import faster_rcnn_pb2
from slim import inception, inception_resnet, resnet
from slim.backbone import Backbone, StagedBackbone
from slim.batch_norm import BatchNorm
from slim.conv import Kind
from slim.layers import Layer, block
from slim.style import GLOROT, Activation, Style

_FIRST_SCOPE = "FirstStageFeatureExtractor"
_SECOND_SCOPE = "SecondStageFeatureExtractor"
_DENSE_CHANNELS = 1024
# The backbone, the neck, the second stage's layers, and the channel count of those layers' output.
_Features = tuple[Backbone, Neck, list[Layer], int]


def build_faster_rcnn(config: faster_rcnn_pb2.FasterRcnn, channels: int) -> FasterRcnn:
    """Builds the detector for input images with `channels` channels."""
    kind = feature_type(config.feature_extractor.type, feature_types(), ALTERNATIVES)
    name, predictor = chosen(config.second_stage_box_predictor, "second_stage_box_predictor")
    problem = "Faster R-CNN needs mask_rcnn_box_predictor, and R-FCN needs rfcn_box_predictor."
    require(name in ("mask_rcnn_box_predictor", "rfcn_box_predictor"), name, problem)
    stages = config.number_of_stages
    require(
        stages in (2, 3),
        "number_of_stages",
        f"the value is {stages}, but must be 2, or 3 for masks.",
    )
    if kind.pyramid:
        backbone, neck, layers, depth = _fpn_features(config, kind, channels)
        size_multiple = config.feature_extractor.pad_to_multiple
    else:
        backbone, neck, layers, depth = _c4_features(config, kind, channels)
        size_multiple = 1
    mask_head = None
    if name == "rfcn_box_predictor":
        problem = (
            "R-FCN supports neither a third stage nor a feature pyramid. For either, use "
            "mask_rcnn_box_predictor."
        )
        require(stages == 2 and not kind.pyramid, name, problem)
        region_head: RegionHead = _position_sensitive_head(
            predictor, layers, depth, config.num_classes
        )
    else:
        num_boxes = 1 if predictor.share_box_across_classes else config.num_classes
        keep_probability = None
        if predictor.use_dropout:
            keep_probability = predictor.dropout_keep_probability
        region_head = CropHead(
            RegionFeatures(_pooling(config), layers),
            depth,
            config.num_classes,
            num_boxes,
            build_style(predictor.fc_hyperparams, freeze_batch_norm=False),
            keep_probability,
        )
        if stages == 3:
            mask_head = _mask_head(predictor, depth, config.num_classes)
    return FasterRcnn(
        config.num_classes,
        backbone,
        neck,
        _proposal_network(config, neck.channels),
        region_head,
        mask_head,
        _second_stage(config),
        size_multiple,
    )


def _pooling(config: faster_rcnn_pb2.FasterRcnn) -> Pooling:
    """Reads and checks the settings of RoI pooling."""
    sizes = (config.initial_crop_size, config.maxpool_kernel_size, config.maxpool_stride)
    require(
        min(sizes) > 0 and config.initial_crop_size >= config.maxpool_kernel_size,
        "initial_crop_size",
        f"initial_crop_size, maxpool_kernel_size and maxpool_stride are {sizes}, but all must be "
        "above 0, and the kernel must not be larger than the crop. Try 14, 2 and 2.",
    )
    return Pooling(*sizes, fade=config.use_matmul_crop_and_resize)


def _c4_features(config: faster_rcnn_pb2.FasterRcnn, kind: FeatureType, channels: int) -> _Features:
    """Builds Faster R-CNN's original (C4) feature extractor, which has no FPN.

    The backbone is split in two. Its layers up to level 4 compute a single feature map, which the
    region proposal network reads. Its remaining layers go to the detector's box head.
    """
    extractor = config.feature_extractor
    frozen = not extractor.batch_norm_trainable
    stride = extractor.first_stage_features_stride
    is_keras_resnet = kind.network == "resnet" and kind.origin == "tf2"
    has_fixed_stride = kind.network == "inception" or is_keras_resnet
    strides = (16,) if has_fixed_stride else (8, 16)
    problem = (
        f"the value is {stride}, but {extractor.type} supports only "
        f"{' or '.join(map(str, strides))}."
    )
    require(stride in strides, "first_stage_features_stride", problem)
    backbone: StagedBackbone
    if kind.network == "inception":
        scopes = (f"{_FIRST_SCOPE}/InceptionV2", f"{_SECOND_SCOPE}/InceptionV2")
        style = inception.DEFAULT_STYLE.frozen_if(frozen)
        backbone = inception.InceptionV2(scopes, channels, style, int, "4e")
    elif kind.network == "inception_resnet":
        scopes = (f"{_FIRST_SCOPE}/InceptionResnetV2", f"{_SECOND_SCOPE}/InceptionResnetV2")
        style = inception_resnet.DEFAULT_STYLE.frozen_if(frozen)
        padding = "SAME" if kind.keras else "VALID"
        backbone = inception_resnet.InceptionResNetV2(scopes, channels, style, stride, padding)
    else:
        scopes = (_FIRST_SCOPE, _SECOND_SCOPE)
        style = resnet.DEFAULT_STYLE.frozen_if(frozen)
        variant = resnet_variant(kind)
        backbone = resnet.ResNet(scopes, channels, kind.size, variant, style, region_stride=stride)
    neck = SingleLevel(4, backbone.channels[4])
    layers, output_channels = backbone.detach_last_stage()
    return backbone, neck, layers, output_channels


def _fpn_features(
    config: faster_rcnn_pb2.FasterRcnn, kind: FeatureType, channels: int
) -> _Features:
    """Builds a backbone with an FPN, and two fully connected layers for the second stage."""
    extractor = config.feature_extractor
    pooling = _pooling(config)
    frozen = not extractor.batch_norm_trainable
    fpn = extractor.fpn
    config_style = build_style(extractor.conv_hyperparams, freeze_batch_norm=frozen)
    style = default_style(kind).frozen_if(frozen)
    if extractor.override_base_feature_extractor_hyperparams:
        style = overridden(style, config_style, kind)
    backbone = build_backbone(kind, _FIRST_SCOPE, channels=channels, style=style)
    neck = FeaturePyramid(
        f"{_FIRST_SCOPE}/fpn",
        level_channels(backbone, fpn.min_level, fpn.max_level),
        [f"bottom_up_block{level}" for level in range(5, fpn.max_level)],
        fpn.additional_layer_depth,
        config_style,
        separable=False,
        pass_down_smoothed=True,
    )
    dense_style = Style.plain(GLOROT, Activation.RELU, None)
    inputs = pooling.side**2 * neck.channels[0]
    layers: list[Layer] = [flatten]
    for name in ("dense", "dense_1"):
        scope = f"{_SECOND_SCOPE}/{name}"
        layers.append(block(scope, (inputs, _DENSE_CHANNELS), 1, dense_style, kind=Kind.DENSE))
        inputs = _DENSE_CHANNELS
    if config_style.norm:
        batch_norm = BatchNorm(f"{_SECOND_SCOPE}/BatchNorm", _DENSE_CHANNELS, config_style.norm)
        layers.insert(2, batch_norm)  # Between the two fully connected layers.
    return backbone, neck, layers, _DENSE_CHANNELS


def _proposal_network(
    config: faster_rcnn_pb2.FasterRcnn, channels: Sequence[int]
) -> ProposalNetwork:
    """Builds the region proposal network for feature maps with the given channel counts."""
    anchors = build_anchors(config.first_stage_anchor_generator)
    require_levels(anchors, len(channels), "first_stage_anchor_generator")
    require(
        isinstance(anchors, GridAnchors) and not anchors.normalized,
        "first_stage_anchor_generator",
        "Faster R-CNN needs anchors in pixels. Use grid_anchor_generator, or a generator with "
        "normalize_coordinates: false.",
    )
    style = build_style(config.first_stage_box_predictor_conv_hyperparams, freeze_batch_norm=False)
    depth = config.first_stage_box_predictor_depth
    hidden = block(
        "Conv",
        (channels[0], depth),
        config.first_stage_box_predictor_kernel_size,
        replace(style, activation=Activation.RELU_6),
        dilation=config.first_stage_atrous_rate,
    )
    head_options = HeadOptions(
        num_logits=2,
        kernel_size=1,
        separable=False,
        class_bias=0.0,
        has_dropout=False,
        keep_probability=1.0,
    )
    heads = SeparateHeads(
        [depth] * len(channels),
        anchors.per_location,
        [[]] * len(channels),
        head_options,
        style,
        "FirstStageBoxPredictor",
    )
    nms = NonMaxSuppression(
        score_threshold=config.first_stage_nms_score_threshold,
        iou_threshold=config.first_stage_nms_iou_threshold,
        max_per_class=config.first_stage_max_proposals,
        max_total=config.first_stage_max_proposals,
        relative_to_window=False,
    )
    return ProposalNetwork(
        hidden,
        heads,
        anchors,
        nms,
        Sampling(config.first_stage_minibatch_size, config.first_stage_positive_balance_fraction),
        clip_anchors=config.clip_anchors_to_image,
    )


def _position_sensitive_head(
    predictor: Any, layers: list[Layer], inputs: int, num_classes: int
) -> PositionSensitiveHead:
    """Builds R-FCN's position-sensitive box and class head from its config, `predictor`.

    `layers` is the backbone's last stage, which the head runs first. `inputs` is the channel count
    of that stage's output.
    """
    bins = (predictor.num_spatial_bins_height, predictor.num_spatial_bins_width)
    crop = (predictor.crop_height, predictor.crop_width)
    require(
        min(*bins, *crop) > 0 and crop[0] % bins[0] == 0 and crop[1] % bins[1] == 0,
        "rfcn_box_predictor.crop_height",
        f"the crop size is {crop}, but must be a multiple of the number of spatial bins, {bins}.",
    )
    style = build_style(predictor.conv_hyperparams, freeze_batch_norm=False)
    return PositionSensitiveHead(layers, (inputs, predictor.depth), num_classes, bins, crop, style)


def _mask_head(predictor: Any, inputs: int, num_classes: int) -> MaskHead:
    """Builds Mask R-CNN's mask head for region features with `inputs` channels."""
    require(
        predictor.predict_instance_masks,
        "number_of_stages",
        "the third stage is for masks. Set predict_instance_masks: true, or use 2 stages.",
    )
    # The default depth is a weighted geometric mean of the input channels and the number of
    # classes, rounded to a power of two.
    exponent = round((2 * math.log2(inputs) + 3 * math.log2(num_classes)) / 5)
    depth = predictor.mask_prediction_conv_depth or 2**exponent
    enlarge_late = predictor.convolve_then_upsample_masks
    num_hidden_layers = predictor.mask_prediction_num_conv_layers - 1
    if enlarge_late:
        num_hidden_layers += 1
    hidden = [depth] * num_hidden_layers
    num_masks = 1 if predictor.masks_are_class_agnostic else num_classes
    return MaskHead(
        [inputs, *hidden, num_masks],
        (predictor.mask_height, predictor.mask_width),
        build_style(predictor.conv_hyperparams, freeze_batch_norm=False),
        enlarge_late=enlarge_late,
    )


def _second_stage(config: faster_rcnn_pb2.FasterRcnn) -> SecondStage:
    """Builds the second stage's score converter, NMS and loss.

    The result also holds the config's loss weights for both stages.
    """
    class_loss: losses.Loss = losses.SoftmaxLoss()
    if config.second_stage_classification_loss.ListFields():
        class_loss = losses_builder.build_class_loss(config.second_stage_classification_loss)
    post_processing = config.second_stage_post_processing
    nms = post_processing_builder.build_nms(post_processing.batch_non_max_suppression)
    sampling = Sampling(config.second_stage_batch_size, config.second_stage_balance_fraction)
    return SecondStage(
        post_processing_builder.build_score_converter(post_processing),
        replace(nms, relative_to_window=True),
        RegionLoss(sampling, class_loss),
        (
            config.first_stage_localization_loss_weight,
            config.first_stage_objectness_loss_weight,
            config.second_stage_localization_loss_weight,
            config.second_stage_classification_loss_weight,
            config.second_stage_mask_prediction_loss_weight,
        ),
    )
