"""The keys of the dicts that upstream's callers pass and receive."""


class InputDataFields:
    """The keys of an image's dict of inputs and ground truth."""

    image = "image"
    source_id = "source_id"
    filename = "filename"
    key = "key"
    original_image_spatial_shape = "original_image_spatial_shape"
    num_groundtruth_boxes = "num_groundtruth_boxes"
    groundtruth_boxes = "groundtruth_boxes"
    groundtruth_classes = "groundtruth_classes"
    groundtruth_weights = "groundtruth_weights"
    groundtruth_is_crowd = "groundtruth_is_crowd"
    groundtruth_area = "groundtruth_area"
    groundtruth_difficult = "groundtruth_difficult"
    groundtruth_instance_masks = "groundtruth_instance_masks"


class DetectionResultFields:
    """The keys of a dict of detections."""

    detection_boxes = "detection_boxes"
    detection_scores = "detection_scores"
    detection_classes = "detection_classes"
    detection_masks = "detection_masks"
    detection_keypoints = "detection_keypoints"
    detection_keypoint_scores = "detection_keypoint_scores"
    num_detections = "num_detections"
    detection_multiclass_scores = "detection_multiclass_scores"
    detection_anchor_indices = "detection_anchor_indices"
    raw_detection_boxes = "raw_detection_boxes"
    raw_detection_scores = "raw_detection_scores"
