"""Lists the config fields that this package rejects or ignores, so that users can be told.

The lists here apply to every model architecture. `models.families.field_support` adds the fields
that are specific to one architecture.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from object_detection._src.config.settings import Setting, settings_in

KEYPOINTS = "this keypoint option is not supported"
NO_KEYPOINTS = (
    "the model has no keypoints (only CenterNet and the anchor-free detector support them)"
)
SAME_RESULT = "the setting only selects between implementations that give the same result"
UNREAD = "no supported model or metric reads the setting"
_EIGHT_BITS = "quantization is always 8-bit and asymmetric, as in TFLite's uint8 models"

# Fields that are errors, because ignoring them would give a different model. Keyed by the advice.
_REFUSED = {
    "Use faster_rcnn_box_coder.": "BoxCoder.mean_stddev_box_coder BoxCoder.square_box_coder "
    "BoxCoder.keypoint_box_coder",
    "Use argmax_matcher.": "Matcher.bipartite_matcher",
    "Use iou_similarity.": "RegionSimilarityCalculator.thresholded_iou_similarity",
    "Use batch_norm.": "Hyperparams.group_norm",
    "Use weighted_smooth_l1.": "LocalizationLoss.weighted_iou LocalizationLoss.weighted_giou",
    "Use weighted_sigmoid_focal.": "ClassificationLoss.weighted_logits_softmax "
    "ClassificationLoss.weighted_dice_classification_loss Loss.random_example_sampler "
    "Loss.expected_loss_weights",
    "Use post_processing.score_converter.": "ConvolutionalBoxPredictor.apply_sigmoid_to_scores "
    "WeightSharedConvolutionalBoxPredictor.score_converter",
    "Use tf_record_input_reader, with tf.train.Example records.": "InputReader.input_type "
    "InputReader.external_input_reader",
    "Use the resizer's convert_to_grayscale.": "PreprocessingStep.rgb_to_gray",
    "Remove the setting.": """
        ConvolutionalBoxPredictor.box_code_size WeightSharedConvolutionalBoxPredictor.box_code_size
        PostProcessing.calibration_config MaskRCNNBoxPredictor.box_code_size
        RfcnBoxPredictor.box_code_size
        TrainConfig.use_multiclass_scores
        InputReader.num_additional_channels InputReader.expand_labels_hierarchy
        PreprocessingStep.scale_boxes_to_pixel_coordinates
        PreprocessingStep.convert_class_logits_to_softmax""",
}

# Fields that can be ignored and still give a correct model. Keyed by why they have no effect.
_IGNORED = {
    _EIGHT_BITS: "Quantization.weight_bits Quantization.activation_bits Quantization.symmetric",
    "training is always synchronous": """
        TrainConfig.sync_replicas TrainConfig.replicas_to_aggregate TrainConfig.startup_delay_steps
        EvalConfig.eval_master""",
    "records are read by index and fully shuffled, without queues or buffers": """
        InputReader.shuffle_buffer_size InputReader.filenames_shuffle_buffer_size
        InputReader.num_readers InputReader.num_parallel_batches InputReader.num_prefetch_batches
        InputReader.queue_capacity InputReader.min_after_dequeue InputReader.read_block_length
        InputReader.prefetch_size InputReader.num_parallel_map_calls
        TrainConfig.batch_queue_capacity TrainConfig.num_batch_queue_threads
        TrainConfig.prefetch_queue_capacity""",
    "all boxes of an image are always used": """
        InputReader.max_number_of_boxes TrainConfig.max_number_of_boxes
        TrainConfig.unpad_groundtruth_tensors""",
    SAME_RESULT: """
        ArgMaxMatcher.use_matmul_gather
        BatchNonMaxSuppression.use_static_shapes BatchNonMaxSuppression.use_partitioned_nms
        BatchNonMaxSuppression.use_combined_nms BatchNonMaxSuppression.use_hard_nms
        BatchNonMaxSuppression.use_cpu_nms TrainConfig.run_fine_tune_checkpoint_dummy_computation
        WeightedL2LocalizationLoss.anchorwise_output
        WeightedSmoothL1LocalizationLoss.anchorwise_output
        WeightedSigmoidClassificationLoss.anchorwise_output
        SigmoidFocalClassificationLoss.anchorwise_output
        WeightedSoftmaxClassificationLoss.anchorwise_output
        BootstrappedSigmoidClassificationLoss.anchorwise_output
        BidirectionalFeaturePyramidNetworks.use_native_resize_op""",
    "TF1 or TF2 is detected from the checkpoint": "TrainConfig.fine_tune_checkpoint_version",
    KEYPOINTS: """
        InputReader.keypoint_type_weight InputReader.use_keypoint_label_map
        InputReader.load_keypoint_depth_features InputReader.load_dense_pose
        MaskRCNNBoxPredictor.predict_keypoints""",
    NO_KEYPOINTS: """
        InputReader.num_keypoints EvalConfig.keypoint_edge EvalConfig.keypoint_sigmas
        EvalConfig.parameterized_metric
        RandomHorizontalFlip.keypoint_flip_permutation RandomVerticalFlip.keypoint_flip_permutation
        RandomRotation90.keypoint_rot_permutation""",
    "metrics_set chooses the mask metrics": "EvalConfig.eval_instance_masks",
    UNREAD: """
        InputReader.load_multiclass_scores InputReader.load_context_features
        InputReader.load_context_image_ids InputReader.load_track_id InputReader.frame_index
        InputReader.include_source_id Hyperparams.op
        Loss.equalization_loss
        Loss.min_num_negative_samples Loss.desired_negative_sampling_ratio
        EvalConfig.recall_lower_bound EvalConfig.recall_upper_bound EvalConfig.ignore_groundtruth
        EvalConfig.force_no_resize EvalConfig.use_dummy_loss_in_eval
        EvalConfig.skip_predictions_for_unlabeled_class
        EvalConfig.image_classes_field_map_empty_to_ones""",
    "summaries hold losses, metrics and side-by-side pictures only": """
        TrainConfig.summarize_gradients TrainConfig.retain_original_images EvalConfig.save_graph
        EvalConfig.retain_original_images EvalConfig.retain_original_image_additional_channels
        EvalConfig.visualize_groundtruth_boxes EvalConfig.groundtruth_box_visualization_color""",
}


@dataclass(frozen=True)
class FieldSupport:
    """The config fields that this package rejects or ignores, with an explanation for each.

    A field's key is its message type and name, such as "TrainConfig.sync_replicas".
    """

    refused: dict[str, str] = field(default_factory=dict)  # The values say what to do instead.
    ignored: dict[str, str] = field(default_factory=dict)  # The values say why it has no effect.
    # The reasons in `ignored` that get a warning. The other ignored fields affect speed at most,
    # and are listed together in one note.
    changes_results: frozenset[str] = frozenset()

    def __or__(self, other: "FieldSupport") -> "FieldSupport":
        return FieldSupport(
            refused=self.refused | other.refused,
            ignored=self.ignored | other.ignored,
            changes_results=self.changes_results | other.changes_results,
        )


def by_field(table: Mapping[str, str]) -> dict[str, str]:
    """Converts {explanation: "key1 key2"} to {"key1": explanation, "key2": explanation}.

    Each key names a config field, such as "TrainConfig.sync_replicas".
    """
    return {key: message for message, keys in table.items() for key in keys.split()}


SHARED = FieldSupport(
    refused=by_field(_REFUSED),
    ignored=by_field(_IGNORED),
    changes_results=frozenset({KEYPOINTS, NO_KEYPOINTS, _EIGHT_BITS}),
)


def listed_settings(message: Any, table: dict[str, str], prefix: str = "") -> Iterator[Setting]:
    """Yields the fields of a config message that are listed in `table` and not at their default.

    The keys of `table` have the form "MessageType.field_name". If a whole block is yielded, the
    fields inside it are not. `prefix` is put before each field's path.
    """
    outer = None
    for setting in settings_in(message, prefix):
        if outer and setting.path.startswith((f"{outer}.", f"{outer}[")):
            continue
        if setting.key in table and not setting.is_default:
            outer = setting.path
            yield setting
