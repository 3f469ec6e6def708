"""Generates object_detection/configs: a fine-tuning config for each model zoo detector.

Each `model` block matches the published weights. The training settings suit one device and a small
data set. The TF1 configs are also copied to object_detection/samples/configs, which is their path
in upstream.
"""

import re
import shutil
from pathlib import Path

from google.protobuf import text_format

import object_detection
from object_detection._src.zoo.records import ZooModel
from object_detection._src.zoo.tensorflow_zoo import ZOO
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_STEPS = 10_000
_TRUNCATED = "truncated_normal_initializer { stddev: 0.03 }"
_NORMAL = "random_normal_initializer { stddev: 0.01 }"
_NARROW = "initializer { truncated_normal_initializer { stddev: 0.01 } }"
_SSD_ANCHORS = "ssd_anchor_generator { aspect_ratios: [1, 2, 0.5, 3, 0.3333] }"
_FPN_ANCHORS = "multiscale_anchor_generator {{ aspect_ratios: [1, 2, 0.5] scales_per_octave: {} }}"
# Each EfficientDet's channels, BiFPN sweeps and head layers.
_EFFICIENTDETS = (
    *((64, 3, 3), (88, 4, 3), (112, 5, 3), (160, 6, 4)),
    *((224, 7, 4), (288, 7, 4), (384, 8, 5), (384, 8, 5)),
)


def _only_if(condition: bool, text: str) -> str:
    """Returns the config text `text` if `condition` holds, and otherwise an empty string."""
    return text if condition else ""


def _fixed(side: int) -> str:
    return f"image_resizer {{ fixed_shape_resizer {{ height: {side} width: {side} }} }}"


def _keep_aspect(short: int, long: int, *, pad: bool = True) -> str:
    padding = _only_if(pad, "pad_to_max_dimension: true")
    sizes = f"min_dimension: {short} max_dimension: {long} {padding}"
    return f"image_resizer {{ keep_aspect_ratio_resizer {{ {sizes} }} }}"


def _style(initializer: str, decay: float | None, l2: float = 4e-5, *, swish: bool = False) -> str:
    norm = f"batch_norm {{ decay: {decay} scale: true }}" if decay else ""
    return f"""conv_hyperparams {{
        activation: {"SWISH force_use_bias: true" if swish else "RELU_6"} {norm}
        initializer {{ {initializer} }} regularizer {{ l2_regularizer {{ weight: {l2} }} }} }}"""


def _focal(options: str) -> str:
    return f"""encode_background_as_zeros: true normalize_loc_loss_by_codesize: true
        loss {{ classification_loss {{ weighted_sigmoid_focal {{ {options} }} }} }}"""


def _ssd(parts: str, anchors: str, *, coder: str = "", iou: float = 0.6) -> str:
    return f"""ssd {{ num_classes: 90 {parts} anchor_generator {{ {anchors} }}
        box_coder {{ faster_rcnn_box_coder {{ {coder} }} }}
        matcher {{ argmax_matcher {{ force_match_for_each_row: true }} }}
        similarity_calculator {{ iou_similarity {{}} }}
        loss {{ localization_loss {{ weighted_smooth_l1 {{}} }} }}
        post_processing {{ score_converter: SIGMOID
            batch_non_max_suppression {{ score_threshold: 1e-8 iou_threshold: {iou} }} }} }}"""


def _plain_ssd(name: str, keras: bool) -> str:
    network = re.sub(r"ssd(lite)?_(\w+_v\d).*", r"\2", name)
    is_inception = network == "inception_v2"
    is_tf1_v2 = network == "mobilenet_v2" and not keras
    decay = 0.97 if keras else 0.9997
    extractor = "override_base_feature_extractor_hyperparams: true " * (keras or is_inception)
    extractor += "use_depthwise: true" * is_tf1_v2
    predictor = "kernel_size: 3 " * (is_inception or is_tf1_v2) + "use_depthwise: true " * (
        "lite" in name
    )
    predictor += _style(_NORMAL if keras else _TRUNCATED, None if is_inception else decay)
    loss = f"""loss {{ classification_loss {{ weighted_sigmoid {{}} }} hard_example_miner {{
        num_hard_examples: 3000 iou_threshold: 0.99 loss_type: CLASSIFICATION
        max_negatives_per_positive: 3 min_negatives_per_image: {3 * is_tf1_v2} }} }}"""
    if keras:
        predictor = f"{predictor} class_prediction_bias_init: -4.6"
        loss = _focal("alpha: 0.75")
    return _ssd(
        f"""{_fixed(300)} {loss}
        feature_extractor {{ type: "ssd_{network}{_only_if(keras, "_keras")}" {extractor}
            {_style(_TRUNCATED, decay)} }}
        box_predictor {{ convolutional_box_predictor {{ use_dropout: false {predictor} }} }}""",
        _SSD_ANCHORS,
    )


def _pyramid_ssd(name: str, side: int, keras: bool) -> str:
    is_lite = "fpnlite" in name
    is_resnet = "resnet" in name
    depth = 128 if is_lite else 256
    l2 = 4e-4 if is_resnet else 4e-5
    return _ssd(
        f"""{_fixed(side)} {_focal("alpha: 0.25")}
        feature_extractor {{ type: "{name.partition("_fpn")[0]}_fpn{_only_if(keras, "_keras")}"
            override_base_feature_extractor_hyperparams: true
            {_only_if(is_lite, "use_depthwise: true")}
            fpn {{ additional_layer_depth: {depth} }}
            {_style(_TRUNCATED if is_resnet else _NORMAL, 0.997, l2)} }}
        box_predictor {{ weight_shared_convolutional_box_predictor {{
            depth: {depth} num_layers_before_predictor: 4 class_prediction_bias_init: -4.6
            {_only_if(is_lite, "share_prediction_tower: true use_depthwise: true")}
            {_style(_NORMAL, 0.997, l2)} }} }}""",
        _FPN_ANCHORS.format(2),
    )


def _efficientdet(size: int, side: int) -> str:
    channels, sweeps, layers = _EFFICIENTDETS[size]
    method = "sum" if size > 5 else "fast_attention"
    return _ssd(
        f"""{_keep_aspect(side, side)} {_focal("alpha: 0.25 gamma: 1.5")}
        add_background_class: false
        feature_extractor {{ type: "ssd_efficientnet-b{min(size, 6)}_bifpn_keras"
            bifpn {{ num_filters: {channels} num_iterations: {sweeps} combine_method: "{method}" }}
            {_style(_TRUNCATED, 0.99, swish=True)} }}
        box_predictor {{ weight_shared_convolutional_box_predictor {{
            depth: {channels} num_layers_before_predictor: {layers} use_depthwise: true
            class_prediction_bias_init: -4.6 {_style(_NORMAL, 0.99, swish=True)} }} }}""",
        _FPN_ANCHORS.format(3),
        coder="y_scale: 1 x_scale: 1 height_scale: 1 width_scale: 1",  # As in the downloads.
        iou=0.5,
    )


def _faster_rcnn(name: str, side: int, keras: bool) -> str:
    network = re.sub(r"\w+?_rcnn_(inception_v2|resnet\d+).*", r"\1", name)
    stride = 8 if "atrous" in name else 16
    for_tpu = "tpu" in name
    has_masks = "mask" in name
    resizer = _keep_aspect(*((800, 1365) if has_masks else (600, 1024)), pad=False)
    if keras:
        resizer = _fixed(side) if side == 1024 else _keep_aspect(side, 640 if for_tpu else 1333)
    masks = "predict_instance_masks: true mask_prediction_conv_depth: 0"
    masks += f" conv_hyperparams {{ {_NARROW} }}"
    masks += " mask_height: 33 mask_width: 33 mask_prediction_num_conv_layers: 4" * (stride == 8)
    return f"""faster_rcnn {{ num_classes: 90 {resizer}
        {_only_if(has_masks, "number_of_stages: 3 second_stage_mask_prediction_loss_weight: 4")}
        {_only_if(for_tpu, "use_matmul_crop_and_resize: true clip_anchors_to_image: true")}
        feature_extractor {{ type: "faster_rcnn_{network}{_only_if(keras, "_keras")}"
            first_stage_features_stride: {stride} batch_norm_trainable: {for_tpu} }}
        first_stage_anchor_generator {{ grid_anchor_generator {{ scales: [0.25, 0.5, 1, 2]
            aspect_ratios: [0.5, 1, 2] height_stride: {stride} width_stride: {stride} }} }}
        first_stage_box_predictor_conv_hyperparams {{ {_NARROW} }}
        first_stage_atrous_rate: {16 // stride} first_stage_localization_loss_weight: 2
        initial_crop_size: 14 maxpool_kernel_size: 2 maxpool_stride: 2
        second_stage_box_predictor {{ mask_rcnn_box_predictor {{ {masks * has_masks}
            share_box_across_classes: {for_tpu} fc_hyperparams {{ initializer {{
                variance_scaling_initializer {{ factor: 1 uniform: true mode: FAN_AVG }} }} }} }} }}
        second_stage_post_processing {{ score_converter: SOFTMAX batch_non_max_suppression {{
            max_total_detections: {100 if "gpu" in name else 300} }} }}
        second_stage_localization_loss_weight: 2 }}"""


def _center_net(name: str, side: int) -> str:
    extractor = 'type: "mobilenet_v2_fpn_sep_conv" use_separable_conv: true } use_depthwise: true'
    if resnet := re.search(r"resnet(\d+)_(v\d)(_fpn)?", name):
        extractor = f'type: "resnet_{resnet[2]}_{resnet[1]}{resnet[3] or ""}" }}'
    return f"""center_net {{ num_classes: 90 {_keep_aspect(side, side)}
        feature_extractor {{ {extractor}
        object_detection_task {{ localization_loss {{ l1_localization_loss {{}} }} }}
        object_center_params {{ classification_loss {{
            penalty_reduced_logistic_focal_loss {{ alpha: 2 beta: 4 }} }} }} }}"""


def _model(model: ZooModel) -> str:
    generation, name = model.config.split("/")
    size = re.search(r"_(\d+)x\d+_", name)
    side = int(size[1]) if size else 0
    keras = generation == "tf2"
    if "rcnn" in name:
        return _faster_rcnn(name, side, keras)
    if "centernet" in name:
        return _center_net(name, side)
    if efficientdet := re.search(r"efficientdet_d(\d)", name):
        return _efficientdet(int(efficientdet[1]), side)
    return _pyramid_ssd(name, side, keras) if "_fpn" in name else _plain_ssd(name, keras)


def _recipe(model: ZooModel) -> str:
    name = model.name
    batch = 1 if "rcnn" in name and "tpu" not in name else 8
    optimizer, rate = ("adam", 2.5e-4) if "centernet" in name else ("momentum", 6.25e-4 * batch)
    crop = "" if "rcnn" in name else "data_augmentation_options { ssd_random_crop {} }"
    has_masks = "mask" in name
    masks = _only_if(has_masks, "load_instance_masks: true mask_type: PNG_MASKS")
    readers = "".join(
        f"""{block}_input_reader {{ label_map_path: "PATH_TO_BE_CONFIGURED/label_map.pbtxt" {masks}
            tf_record_input_reader {{ input_path: "PATH_TO_BE_CONFIGURED/{split}.record" }} }}"""
        for block, split in (("train", "train"), ("eval", "val"))
    )
    return f"""{readers}
        train_config {{ batch_size: {batch} num_steps: {_STEPS} gradient_clipping_by_norm: 10
            fine_tune_checkpoint: "{name}" fine_tune_checkpoint_type: "detection"
            data_augmentation_options {{ random_horizontal_flip {{}} }} {crop}
            optimizer {{ use_moving_average: false {optimizer}_optimizer {{ learning_rate {{
                cosine_decay_learning_rate {{ learning_rate_base: {rate} total_steps: {_STEPS}
                    warmup_learning_rate: {rate / 10} warmup_steps: {_STEPS // 20} }} }} }} }} }}
        eval_config {{ metrics_set: "coco_detection_metrics"
            {_only_if(has_masks, 'metrics_set: "coco_mask_metrics"')} }}"""


def config_text(model: ZooModel) -> str:
    text = f"model {{ {_model(model)} }} {_recipe(model)}"
    config = text_format.Merge(text, TrainEvalPipelineConfig())
    heading = f"# Fine-tunes {model.name}.\n# Set num_classes, and each PATH_TO_BE_CONFIGURED.\n"
    return heading + text_format.MessageToString(config, use_short_repeated_primitives=True)


if __name__ == "__main__":
    for zoo_model in ZOO.values():
        path = Path(zoo_model.config_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(config_text(zoo_model))
    # Copies and not a link, which Git for Windows checks out as a text file.
    package = Path(object_detection.__file__).parent
    shutil.copytree(package / "configs/tf1", package / "samples/configs", dirs_exist_ok=True)
