from object_detection.protos import image_resizer_pb2 as _image_resizer_pb2
from object_detection.protos import post_processing_pb2 as _post_processing_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AnchorFree(_message.Message):
    __slots__ = ("num_classes", "image_resizer", "feature_extractor", "num_layers_before_predictor", "cells_per_object", "classification_weight", "localization_weight", "batch_non_max_suppression")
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
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    IMAGE_RESIZER_FIELD_NUMBER: _ClassVar[int]
    FEATURE_EXTRACTOR_FIELD_NUMBER: _ClassVar[int]
    NUM_LAYERS_BEFORE_PREDICTOR_FIELD_NUMBER: _ClassVar[int]
    CELLS_PER_OBJECT_FIELD_NUMBER: _ClassVar[int]
    CLASSIFICATION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LOCALIZATION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    BATCH_NON_MAX_SUPPRESSION_FIELD_NUMBER: _ClassVar[int]
    num_classes: int
    image_resizer: _image_resizer_pb2.ImageResizer
    feature_extractor: AnchorFree.FeatureExtractor
    num_layers_before_predictor: int
    cells_per_object: int
    classification_weight: float
    localization_weight: float
    batch_non_max_suppression: _post_processing_pb2.BatchNonMaxSuppression
    def __init__(self, num_classes: _Optional[int] = ..., image_resizer: _Optional[_Union[_image_resizer_pb2.ImageResizer, _Mapping]] = ..., feature_extractor: _Optional[_Union[AnchorFree.FeatureExtractor, _Mapping]] = ..., num_layers_before_predictor: _Optional[int] = ..., cells_per_object: _Optional[int] = ..., classification_weight: _Optional[float] = ..., localization_weight: _Optional[float] = ..., batch_non_max_suppression: _Optional[_Union[_post_processing_pb2.BatchNonMaxSuppression, _Mapping]] = ...) -> None: ...
