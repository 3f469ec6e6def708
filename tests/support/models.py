"""Small `model` blocks for any feature extractor type."""

import re

from object_detection._src.models.families import feature_types
from tests.support.project import TINY_CONFIG

_TINY = TINY_CONFIG.read_text()
_RESIZER = "image_resizer { fixed_shape_resizer { height: 64 width: 64 } }"
MASKS = """model { faster_rcnn { number_of_stages: 3 second_stage_box_predictor {
  mask_rcnn_box_predictor { predict_instance_masks: true mask_prediction_conv_depth: 16 } } } }
  train_input_reader { load_instance_masks: true mask_type: PNG_MASKS }
  eval_input_reader { load_instance_masks: true mask_type: PNG_MASKS }
  eval_config { metrics_set: ["coco_detection_metrics", "coco_mask_metrics"] }"""

VARYING_SIZES = """model { faster_rcnn { image_resizer { keep_aspect_ratio_resizer {
  min_dimension: 64 max_dimension: 96 } } } }"""
REFINED = """model { owl_vit { loss { queries_per_object: 2 }
  crop_refiner { crop_size: 32 max_crops: 4 training_crops: 2 } } }"""
MINER = "model { ssd { loss { hard_example_miner { max_negatives_per_positive: 3 } } } }"
# A small type of each family, with what gives its step the most kinds of op.
FAMILIES = {
    "ssd": ("ssd_mobilenet_v1_fpn", MINER),
    "faster_rcnn": ("faster_rcnn_inception_v2", MASKS),
    "center_net": ("hourglass_10", ""),
    "anchor_free": ("anchor_free_resnet18_timm", ""),
    "detr": ("detr_resnet18_timm", ""),
    "owl_vit": ("owl_vit_clip", REFINED),
    "d_fine": ("d_fine_hgnet_v2_b0", ""),
}


def config_for(name):
    """Returns the tiny config's text, with a model of this type."""
    kind = feature_types()[name]
    model = globals()[f"_{kind.family}"]
    return model(name, kind) + _TINY[_TINY.index("train_config") :]


def _ssd(name, kind):
    text = _TINY[: _TINY.index("train_config")].replace("ssd_mobilenet_v1_fpn", name)
    if kind.network == "efficientnet":
        return text.replace("fpn { min", "bifpn { num_iterations: 2 num_filters: 16 min")
    if kind.pyramid:
        return text
    if name == "ssd_inception_v3":
        text = text.replace(": 64", ": 96")
    text = re.sub("fpn {.*", "num_layers: 3", text).replace("weight_shared_", "")
    return re.sub("multiscale_.*", "ssd_anchor_generator { num_layers: 3 aspect_ratios: 1 }", text)


def _faster_rcnn(name, kind):
    anchors = "grid_anchor_generator { height: 32 width: 32 scales: [0.7, 1] aspect_ratios: 1 }"
    if kind.pyramid:
        anchors = """multiscale_anchor_generator {
          min_level: 3 max_level: 4 aspect_ratios: 1 anchor_scale: 2 normalize_coordinates: false
        }"""
    return f"""model {{ faster_rcnn {{
      num_classes: 2 {_RESIZER}
      feature_extractor {{
        type: "{name}" batch_norm_trainable: true
        fpn {{ min_level: 3 max_level: 4 additional_layer_depth: 16 }}
      }}
      first_stage_anchor_generator {{ {anchors} }}
      first_stage_box_predictor_depth: 32 first_stage_max_proposals: 8 clip_anchors_to_image: true
      initial_crop_size: 4 maxpool_kernel_size: 1 maxpool_stride: 1 second_stage_batch_size: 8
      second_stage_box_predictor {{ mask_rcnn_box_predictor {{}} }}
      second_stage_post_processing {{
        batch_non_max_suppression {{ iou_threshold: 0.4 max_total_detections: 10 }}
        score_converter: SOFTMAX
      }}
    }} }}"""


def _center_net(name, kind):
    return f"""model {{ center_net {{
      num_classes: 2 {_RESIZER}
      feature_extractor {{ type: "{name}" depth_multiplier: 0.25 }}
      object_detection_task {{ localization_loss {{ l1_localization_loss {{}} }} }}
      object_center_params {{
        classification_loss {{ penalty_reduced_logistic_focal_loss {{ alpha: 2 beta: 4 }} }}
      }}
    }} }}"""


def _anchor_free(name, kind):
    return f"""model {{ anchor_free {{
      num_classes: 2 {_RESIZER}
      feature_extractor {{ type: "{name}" num_filters: 32 }}
      batch_non_max_suppression {{ iou_threshold: 0.5 }}
    }} }}"""


def _detr(name, kind):
    return f"""model {{ detr {{
      num_classes: 2 {_RESIZER}
      feature_extractor {{ type: "{name}" freeze_batchnorm: false }}
      num_queries: 8 hidden_size: 32 num_heads: 2 feedforward_size: 64
      num_encoder_layers: 1 num_decoder_layers: 2
    }} }}"""


def _owl_vit(name, kind):
    return f"""model {{ owl_vit {{
      num_classes: 2 {_RESIZER}
      feature_extractor {{
        type: "{name}" patch_size: 16 grid_size: 3 hidden_size: 32 num_heads: 2 num_layers: 2
      }}
      embedding_size: 16
    }} }}"""


def _d_fine(name, kind):
    return f"""model {{ d_fine {{
      num_classes: 2 {_RESIZER}
      feature_extractor {{ type: "{name}" freeze_batchnorm: false }}
      encoder {{ hidden_size: 32 feedforward_size: 32 num_filters: 16 num_layers: 1 }}
      decoder {{ hidden_size: 32 feedforward_size: 32 num_layers: 2 num_points: [2, 2] }}
      num_heads: 2 num_queries: 12 num_denoising: 6
    }} }}"""
