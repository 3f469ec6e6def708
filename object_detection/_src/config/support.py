"""The config fields that do not take effect, so that none of them is ignored in silence."""

from collections.abc import Iterator
from typing import Any

from object_detection._src.config.settings import Setting, settings_in

_KEYPOINTS = "keypoints are not supported"
_QUANTIZATION = "quantization-aware training is not supported, so the model is trained in float32"
_BOXES_ONLY = "CenterNet is trained for boxes only. Mask R-CNN has masks"

# A different model would come out if these were ignored. Each has what to do instead.
_REFUSED = {
    "Use ssd, faster_rcnn, center_net or anchor_free.": "DetectionModel.experimental_model",
    "It makes a Context R-CNN. Remove it for a Faster R-CNN.": "FasterRcnn.context_config",
    "Use faster_rcnn_box_coder.": "BoxCoder.mean_stddev_box_coder BoxCoder.square_box_coder "
    "BoxCoder.keypoint_box_coder",
    "Use argmax_matcher.": "Matcher.bipartite_matcher",
    "Use iou_similarity.": "RegionSimilarityCalculator.thresholded_iou_similarity",
    "It makes an R-FCN. Use mask_rcnn_box_predictor for a Faster R-CNN.": """
        BoxPredictor.rfcn_box_predictor""",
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
    "Remove it.": """
        ConvolutionalBoxPredictor.box_code_size WeightSharedConvolutionalBoxPredictor.box_code_size
        Ssd.explicit_background_class Ssd.use_confidences_as_targets Ssd.mask_head_config
        PostProcessing.calibration_config MaskRCNNBoxPredictor.box_code_size
        FasterRcnn.hard_example_miner CenterNet.ObjectCenterParams.use_labeled_classes
        CenterNet.ObjectCenterParams.keypoint_weights_for_center
        TrainConfig.merge_multiple_label_boxes TrainConfig.use_multiclass_scores
        InputReader.num_additional_channels InputReader.expand_labels_hierarchy
        PreprocessingStep.scale_boxes_to_pixel_coordinates
        PreprocessingStep.convert_class_logits_to_softmax""",
}

# The model is still right without these. Each has the reason why it has no effect.
_IGNORED = {
    _QUANTIZATION: "TrainEvalPipelineConfig.graph_rewriter",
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
    "it chose between ways of computing the same result": """
        ArgMaxMatcher.use_matmul_gather Ssd.inplace_batchnorm_update
        BatchNonMaxSuppression.use_static_shapes BatchNonMaxSuppression.use_partitioned_nms
        BatchNonMaxSuppression.use_combined_nms BatchNonMaxSuppression.use_hard_nms
        BatchNonMaxSuppression.use_cpu_nms TrainConfig.run_fine_tune_checkpoint_dummy_computation
        WeightedL2LocalizationLoss.anchorwise_output
        WeightedSmoothL1LocalizationLoss.anchorwise_output
        WeightedSigmoidClassificationLoss.anchorwise_output
        SigmoidFocalClassificationLoss.anchorwise_output
        WeightedSoftmaxClassificationLoss.anchorwise_output
        BootstrappedSigmoidClassificationLoss.anchorwise_output
        FasterRcnn.inplace_batchnorm_update FasterRcnn.use_matmul_gather_in_matcher
        FasterRcnn.use_static_balanced_label_sampler FasterRcnn.use_static_shapes
        FasterRcnn.use_static_shapes_for_eval FasterRcnn.use_partitioned_nms_in_first_stage
        FasterRcnn.use_combined_nms_in_first_stage FasterRcnn.resize_masks
        CenterNet.compute_heatmap_sparse
        BidirectionalFeaturePyramidNetworks.use_native_resize_op""",
    "a checkpoint's generation is read from the file": "TrainConfig.fine_tune_checkpoint_version",
    _KEYPOINTS: """
        InputReader.num_keypoints InputReader.keypoint_type_weight
        InputReader.use_keypoint_label_map
        InputReader.load_keypoint_depth_features InputReader.load_dense_pose
        EvalConfig.keypoint_edge EvalConfig.parameterized_metric
        RandomHorizontalFlip.keypoint_flip_permutation RandomVerticalFlip.keypoint_flip_permutation
        RandomRotation90.keypoint_rot_permutation MaskRCNNBoxPredictor.predict_keypoints
        CenterNet.keypoint_estimation_task CenterNet.keypoint_label_map_path""",
    _BOXES_ONLY: """
        CenterNet.mask_estimation_task CenterNet.densepose_estimation_task
        CenterNet.track_estimation_task CenterNet.temporal_offset_task
        CenterNet.deepmac_mask_estimation""",
    "metrics_set chooses the mask metrics": "EvalConfig.eval_instance_masks",
    "no supported model or metric reads it": """
        InputReader.load_multiclass_scores InputReader.load_context_features
        InputReader.load_context_image_ids InputReader.load_track_id InputReader.frame_index
        InputReader.include_source_id Hyperparams.op Ssd.implicit_example_weight
        Loss.equalization_loss
        Loss.min_num_negative_samples Loss.desired_negative_sampling_ratio
        SsdFeatureExtractor.spaghettinet_arch_name SsdFeatureExtractor.use_hardswish
        SsdFeatureExtractor.replace_preprocessor_with_placeholder
        Ssd.return_raw_detections_during_predict FasterRcnn.return_raw_detections_during_predict
        FasterRcnn.output_final_box_features FasterRcnn.output_final_box_rpn_features
        CenterNet.output_prediction_dict
        EvalConfig.recall_lower_bound EvalConfig.recall_upper_bound EvalConfig.ignore_groundtruth
        EvalConfig.force_no_resize EvalConfig.use_dummy_loss_in_eval
        EvalConfig.skip_predictions_for_unlabeled_class
        EvalConfig.image_classes_field_map_empty_to_ones""",
    "summaries hold losses, metrics and side-by-side pictures only": """
        TrainConfig.summarize_gradients TrainConfig.retain_original_images EvalConfig.save_graph
        EvalConfig.retain_original_images EvalConfig.retain_original_image_additional_channels
        EvalConfig.visualize_groundtruth_boxes EvalConfig.groundtruth_box_visualization_color""",
}

REFUSED = {key: advice for advice, keys in _REFUSED.items() for key in keys.split()}
IGNORED = {key: reason for reason, keys in _IGNORED.items() for key in keys.split()}
# Ignoring the rest changes speed at most, so one line for all of them is enough.
CHANGES_RESULTS = {_KEYPOINTS, _BOXES_ONLY, _QUANTIZATION}


def listed_settings(message: Any, table: dict[str, str], prefix: str = "") -> Iterator[Setting]:
    """Yields the settings in a table that a message changes, without those inside them."""
    outer = None
    for setting in settings_in(message, prefix):
        if outer and setting.path.startswith((f"{outer}.", f"{outer}[")):
            continue
        if setting.key in table and not setting.is_default:
            outer = setting.path
            yield setting
