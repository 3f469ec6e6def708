from object_detection.protos import image_resizer_pb2 as _image_resizer_pb2
from object_detection.protos import post_processing_pb2 as _post_processing_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AnchorFree(_message.Message):
    __slots__ = ("num_classes", "image_resizer", "feature_extractor", "num_layers_before_predictor", "cells_per_object", "classification_weight", "localization_weight", "batch_non_max_suppression", "mask_head", "keypoint_head")
    class FeatureExtractor(_message.Message):
        __slots__ = ("type", "frozen_stages", "min_level", "max_level", "num_filters")
        TYPE_FIELD_NUMBER: _ClassVar[int]
        FROZEN_STAGES_FIELD_NUMBER: _ClassVar[int]
        MIN_LEVEL_FIELD_NUMBER: _ClassVar[int]
        MAX_LEVEL_FIELD_NUMBER: _ClassVar[int]
        NUM_FILTERS_FIELD_NUMBER: _ClassVar[int]
        type: str
        frozen_stages: int
        min_level: int
        max_level: int
        num_filters: int
        def __init__(self, type: _Optional[str] = ..., frozen_stages: _Optional[int] = ..., min_level: _Optional[int] = ..., max_level: _Optional[int] = ..., num_filters: _Optional[int] = ...) -> None: ...
    class MaskHead(_message.Message):
        __slots__ = ("num_filters", "mask_height", "mask_width", "loss_weight")
        NUM_FILTERS_FIELD_NUMBER: _ClassVar[int]
        MASK_HEIGHT_FIELD_NUMBER: _ClassVar[int]
        MASK_WIDTH_FIELD_NUMBER: _ClassVar[int]
        LOSS_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        num_filters: int
        mask_height: int
        mask_width: int
        loss_weight: float
        def __init__(self, num_filters: _Optional[int] = ..., mask_height: _Optional[int] = ..., mask_width: _Optional[int] = ..., loss_weight: _Optional[float] = ...) -> None: ...
    class KeypointHead(_message.Message):
        __slots__ = ("names", "offset_weight", "visibility_weight")
        NAMES_FIELD_NUMBER: _ClassVar[int]
        OFFSET_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        VISIBILITY_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        names: _containers.RepeatedScalarFieldContainer[str]
        offset_weight: float
        visibility_weight: float
        def __init__(self, names: _Optional[_Iterable[str]] = ..., offset_weight: _Optional[float] = ..., visibility_weight: _Optional[float] = ...) -> None: ...
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    IMAGE_RESIZER_FIELD_NUMBER: _ClassVar[int]
    FEATURE_EXTRACTOR_FIELD_NUMBER: _ClassVar[int]
    NUM_LAYERS_BEFORE_PREDICTOR_FIELD_NUMBER: _ClassVar[int]
    CELLS_PER_OBJECT_FIELD_NUMBER: _ClassVar[int]
    CLASSIFICATION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LOCALIZATION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    BATCH_NON_MAX_SUPPRESSION_FIELD_NUMBER: _ClassVar[int]
    MASK_HEAD_FIELD_NUMBER: _ClassVar[int]
    KEYPOINT_HEAD_FIELD_NUMBER: _ClassVar[int]
    num_classes: int
    image_resizer: _image_resizer_pb2.ImageResizer
    feature_extractor: AnchorFree.FeatureExtractor
    num_layers_before_predictor: int
    cells_per_object: int
    classification_weight: float
    localization_weight: float
    batch_non_max_suppression: _post_processing_pb2.BatchNonMaxSuppression
    mask_head: AnchorFree.MaskHead
    keypoint_head: AnchorFree.KeypointHead
    def __init__(self, num_classes: _Optional[int] = ..., image_resizer: _Optional[_Union[_image_resizer_pb2.ImageResizer, _Mapping]] = ..., feature_extractor: _Optional[_Union[AnchorFree.FeatureExtractor, _Mapping]] = ..., num_layers_before_predictor: _Optional[int] = ..., cells_per_object: _Optional[int] = ..., classification_weight: _Optional[float] = ..., localization_weight: _Optional[float] = ..., batch_non_max_suppression: _Optional[_Union[_post_processing_pb2.BatchNonMaxSuppression, _Mapping]] = ..., mask_head: _Optional[_Union[AnchorFree.MaskHead, _Mapping]] = ..., keypoint_head: _Optional[_Union[AnchorFree.KeypointHead, _Mapping]] = ...) -> None: ...
