"""Builds the record decoder that an input reader's settings describe."""

from object_detection._src.base.errors import UserError
from object_detection._src.models.builders.detector_builder import mistakes_in
from object_detection.data_decoders.tf_example_decoder import TfExampleDecoder
from object_detection.protos.input_reader_pb2 import InputReader

# The trainer refuses these settings, but the decoder supports them.
_DECODER_ONLY_FIELDS = ("num_additional_channels", "expand_labels_hierarchy")


def build(input_reader_config: InputReader) -> TfExampleDecoder:
    """Returns a decoder for the records of an input reader block of a pipeline config.

    Raises:
        UserError: A setting is out of range or unsupported, such as sequence examples.
    """
    reader = input_reader_config
    if not isinstance(reader, InputReader):
        raise UserError(f"input_reader_config must be an InputReader, not {type(reader).__name__}.")
    for mistake in mistakes_in(reader):
        if mistake.field not in _DECODER_ONLY_FIELDS:
            raise mistake
    return TfExampleDecoder(
        load_instance_masks=reader.load_instance_masks,
        instance_mask_type=reader.mask_type,
        label_map_proto_file=reader.label_map_path,
        use_display_name=reader.use_display_name,
        num_keypoints=reader.num_keypoints,
        num_additional_channels=reader.num_additional_channels,
        load_multiclass_scores=reader.load_multiclass_scores,
        load_context_features=reader.load_context_features,
        expand_hierarchy_labels=reader.expand_labels_hierarchy,
        load_dense_pose=reader.load_dense_pose,
        load_track_id=reader.load_track_id,
        load_keypoint_depth_features=reader.load_keypoint_depth_features,
        use_keypoint_label_map=reader.use_keypoint_label_map,
    )
