"""Builds a CenterNet from a config's `CenterNet` message."""

from dataclasses import fields, replace
from typing import get_args

from object_detection._src.config.keypoint_tasks import KeypointClass, keypoint_classes
from object_detection._src.config.settings import require
from object_detection._src.models.builders import losses_builder, post_processing_builder
from object_detection._src.models.builders.backbone_builder import (
    build_backbone,
    default_style,
    level_channels,
    penalized,
    with_decay,
)
from object_detection._src.models.builders.feature_types import feature_type
from object_detection._src.models.center_net import hourglass, maps, masks
from object_detection._src.models.center_net.feature_types import feature_types
from object_detection._src.models.center_net.keypoints import (
    KeypointDecoding,
    KeypointHeads,
    KeypointLoss,
    Ranking,
)
from object_detection._src.models.center_net.loss import BoxLoss
from object_detection._src.models.center_net.model import CenterNet, ChannelScaling, Peaks, Tasks
from object_detection._src.models.center_net.necks import Deconvolutions, TopDown
from object_detection._src.models.parts.necks import Neck
from object_detection._src.structures.class_ids import columns_of_ids
from object_detection.protos import center_net_pb2
from slim import mobilenet, resnet
from slim.backbone import Backbone
from slim.conv import Conv, Kind
from slim.layers import Layer, block
from slim.style import GLOROT, Activation, NormStyle, Style, rounded_width

_PREFIX = "FeatureExtractor"
_NECK_STYLE = replace(Style.plain(GLOROT, Activation.RELU, NormStyle(0.99)), force_bias=True)
_HEAD_STYLE = replace(_NECK_STYLE, norm=None)


def build_center_net(config: center_net_pb2.CenterNet, channels: int) -> CenterNet:
    """Builds the detector for input images with `channels` channels, which must be 3."""
    require(
        channels == 3, "convert_to_grayscale", "CenterNet needs three channels. Remove this field."
    )
    backbone, neck = _backbone_and_neck(config.feature_extractor)
    require(
        config.HasField("object_detection_task"),
        "model.center_net",
        "the model has no object_detection_task, which is required even for masks and keypoints. "
        "Add that block.",
    )
    centers = config.object_center_params
    box_task = config.object_detection_task
    # By head name: the head's settings, its number of output channels, and its initial bias.
    head_specs = {
        maps.CENTERS: (centers.center_head_params, config.num_classes, centers.heatmap_bias_init),
        maps.SIZES: (box_task.scale_head_params, 2, 0.0),
        maps.OFFSETS: (box_task.offset_head_params, 2, 0.0),
    }
    mask_task = None
    if config.HasField("mask_estimation_task"):
        mask_config = config.mask_estimation_task
        head_specs[masks.HEAD] = (
            mask_config.mask_head_params,
            config.num_classes,
            mask_config.heatmap_bias_init,
        )
        mask_task = _mask_task(mask_config)
    # `settle` has already used this field. Reading it here keeps it from being reported as unread.
    _ = config.keypoint_label_map_path
    keypoint_tasks = []
    for task, keypoint_class in zip(
        config.keypoint_estimation_task, keypoint_classes(config), strict=True
    ):
        keypoint_loss, keypoint_decoding = _keypoint_task(task, keypoint_class, config.num_classes)
        keypoint_tasks.append((keypoint_loss, keypoint_decoding))
        channels_by_head = keypoint_loss.heads.channels
        problem = f"the task name {task.task_name!r} is used twice. Give each task a unique name."
        require(
            head_specs.keys().isdisjoint(channels_by_head),
            "keypoint_estimation_task.task_name",
            problem,
        )
        head_params = (task.heatmap_head_params, task.offset_head_params, task.regress_head_params)
        biases = (task.heatmap_bias_init, 0.0, 0.0)
        for (name, outputs), params, bias in zip(
            channels_by_head.items(), head_params, biases, strict=True
        ):
            head_specs[name] = (params, outputs, bias)
    heads: dict[str, list[list[Layer]]] = {}
    for name, (params, outputs, bias) in head_specs.items():
        heads[name] = []
        for index, inputs in enumerate(neck.channels):
            scope = f"{name}/{index}" if index else name
            layers = _head(scope, params, (inputs, outputs), bias, separable=config.use_depthwise)
            heads[name].append(layers)
    nms = None
    if config.HasField("post_processing"):
        nms = post_processing_builder.build_nms(config.post_processing.batch_non_max_suppression)
    box_loss = BoxLoss(
        losses_builder.build_class_loss(centers.classification_loss),
        losses_builder.build_box_loss(box_task.localization_loss),
        centers.min_box_overlap_iou,
        (
            centers.object_center_loss_weight,
            box_task.task_loss_weight * box_task.scale_loss_weight,
            box_task.task_loss_weight * box_task.offset_loss_weight,
        ),
    )
    peaks = Peaks(centers.peak_max_pool_kernel_size, centers.max_box_predictions, nms)
    scaling = _channel_scaling(config.feature_extractor)
    tasks = Tasks(box_loss, mask_task, keypoint_tasks)
    return CenterNet(config.num_classes, scaling, backbone, neck, heads, peaks, tasks)


def _mask_task(config: center_net_pb2.CenterNet.MaskEstimation) -> masks.MaskTask:
    """Builds the mask loss and mask decoder from the config's `mask_estimation_task` block."""
    size = (config.mask_height, config.mask_width)
    require(
        min(size) > 0,
        "mask_estimation_task.mask_height",
        f"the mask size is {size}. Set mask_height and mask_width above 0, such as 32.",
    )
    loss_function = losses_builder.build_class_loss(config.classification_loss)
    return masks.MaskTask(loss_function, config.task_loss_weight, size, config.score_threshold)


def _keypoint_task(
    config: center_net_pb2.CenterNet.KeypointEstimation,
    keypoint_class: KeypointClass,
    num_classes: int,
) -> tuple[KeypointLoss, KeypointDecoding]:
    """Validates one `keypoint_estimation_task` block, and builds its loss and its decoder."""
    field = "keypoint_estimation_task"
    labels = keypoint_class.keypoint_ids
    spreads = config.keypoint_label_to_std
    problem = (
        f"the class's id is {keypoint_class.id}, but num_classes is only {num_classes}. Raise "
        "num_classes."
    )
    require(keypoint_class.id <= num_classes, f"{field}.keypoint_class_name", problem)
    for label, spread in spreads.items():
        problem = (
            f"the entry {label!r}: {spread:g} is invalid. The key must be one of "
            f"{', '.join(labels)}, and the value must be above 0."
        )
        require(label in labels and spread > 0, f"{field}.keypoint_label_to_std", problem)
    rankings = get_args(Ranking)
    problem = (
        f"the mode {config.candidate_ranking_mode!r} is not supported. Use one of "
        f"{', '.join(rankings)}."
    )
    require(config.candidate_ranking_mode in rankings, f"{field}.candidate_ranking_mode", problem)
    heads = KeypointHeads(
        config.task_name,
        columns_of_ids(keypoint_class.id),
        tuple(labels.values()),
        config.per_keypoint_offset,
    )
    loss = KeypointLoss(
        heads,
        losses_builder.build_class_loss(config.loss.classification_loss),
        losses_builder.build_box_loss(config.loss.localization_loss),
        tuple(spreads.get(label, 1.0) for label in labels),
        config.offset_peak_radius,
        (
            config.task_loss_weight * config.keypoint_heatmap_loss_weight,
            config.task_loss_weight * config.keypoint_offset_loss_weight,
            config.task_loss_weight * config.keypoint_regression_loss_weight,
        ),
    )
    # Every field after `heads` has the name of a field in the config.
    option_names = [option.name for option in fields(KeypointDecoding)[1:]]
    options = {name: getattr(config, name) for name in option_names}
    return loss, KeypointDecoding(heads, **options)


def _channel_scaling(config: center_net_pb2.CenterNetFeatureExtractor) -> ChannelScaling:
    """Reads the input's channel order, means and standard deviations."""
    zeros = (0.0, 0.0, 0.0)
    ones = (1.0, 1.0, 1.0)
    if feature_type(config.type, feature_types()).origin == "timm":
        # A timm backbone normalizes its input itself.
        return ChannelScaling(to_bgr=False, means=zeros, stddevs=ones)
    means = tuple(config.channel_means) or zeros
    stddevs = tuple(config.channel_stds) or ones
    require(
        len(means) == 3 and len(stddevs) == 3 and all(stddevs),
        "feature_extractor.channel_means",
        f"channel_means is {means} and channel_stds is {stddevs}. Give three values for each, "
        "with no standard deviation of 0.",
    )
    return ChannelScaling(config.bgr_ordering, means, stddevs)


def _backbone_and_neck(config: center_net_pb2.CenterNetFeatureExtractor) -> tuple[Backbone, Neck]:
    """Builds the configured backbone, and the neck that gives feature maps of stride 4."""
    kind = feature_type(config.type, feature_types())
    backbone: Backbone
    if kind.network == "hourglass":
        sizes = hourglass.SIZES[kind.size]
        return hourglass.HourglassStem(sizes.channels[0]), hourglass.StackedHourglasses(sizes)
    if kind.network == "mobilenet":
        width = rounded_width(config.depth_multiplier, 8)
        style = penalized(mobilenet.DEFAULT_STYLE, 0)
        backbone = mobilenet.MobileNetV2(
            f"{_PREFIX}/MobilenetV2",
            3,
            style,
            width,
            min(width(1280), 1280),
            mobilenet.Level4.EARLY,
        )
        method = config.upsampling_interpolation
        problem = f"the method {method!r} is not supported. Use nearest or bilinear."
        require(method in ("nearest", "bilinear"), "upsampling_interpolation", problem)
        return backbone, TopDown(
            backbone.channels,
            (64, 32, 24, 24),
            _NECK_STYLE,
            separable=config.use_separable_conv,
            bilinear=method == "bilinear",
        )
    if kind.network == "resnet_v2":
        style = with_decay(resnet.DEFAULT_STYLE, 0.99)
        backbone = resnet.ResNetV2(_PREFIX, 3, kind.size, style)
        return backbone, Deconvolutions(backbone.channels[5], _NECK_STYLE)
    style = with_decay(default_style(kind), 0.99)
    backbone = build_backbone(kind, _PREFIX, channels=3, style=style)
    widths = (256, 128, 64, 64)
    return backbone, TopDown(
        level_channels(backbone, 2, 5), widths, _NECK_STYLE, separable=False, bilinear=False
    )


def _head(
    name: str,
    options: center_net_pb2.CenterNet.PredictionHeadParams,
    channels: tuple[int, int],
    bias: float,
    *,
    separable: bool,
) -> list[Layer]:
    """Builds one prediction head: hidden convolutions, followed by a 1x1 output convolution.

    Args:
        name: The prefix of the variables' names.
        options: The hidden layers' channel counts and kernel sizes. The default is one 3x3 layer
            with 256 channels.
        channels: The head's input and output channel counts.
        bias: The output layer's initial bias.
        separable: Whether the hidden convolutions are depthwise separable.
    """
    widths = list(options.num_filters) or [256]
    sizes = list(options.kernel_sizes) or [3]
    problem = (
        f"there are {len(widths)} num_filters, but {len(sizes)} kernel_sizes. Give one of each "
        "per layer."
    )
    require(len(widths) == len(sizes), "num_filters", problem)
    layers: list[Layer] = []
    inputs, outputs = channels
    kind = Kind.SEPARABLE if separable else Kind.FULL
    for index, (width, size) in enumerate(zip(widths, sizes, strict=True)):
        layers.append(block(f"{name}/conv_{index}", (inputs, width), size, _HEAD_STYLE, kind=kind))
        inputs = width
    return [*layers, Conv(f"{name}/output", (inputs, outputs), 1, _HEAD_STYLE, bias=bias)]
