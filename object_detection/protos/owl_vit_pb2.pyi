from object_detection.protos import image_resizer_pb2 as _image_resizer_pb2
from object_detection.protos import post_processing_pb2 as _post_processing_pb2
from object_detection.protos import set_loss_pb2 as _set_loss_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class OwlVit(_message.Message):
    __slots__ = ("num_classes", "image_resizer", "feature_extractor", "frozen_stages", "embedding_size", "loss", "batch_non_max_suppression", "crop_refiner")
    class FeatureExtractor(_message.Message):
        __slots__ = ("type", "patch_size", "grid_size", "hidden_size", "num_heads", "num_layers")
        TYPE_FIELD_NUMBER: _ClassVar[int]
        PATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
        GRID_SIZE_FIELD_NUMBER: _ClassVar[int]
        HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
        NUM_HEADS_FIELD_NUMBER: _ClassVar[int]
        NUM_LAYERS_FIELD_NUMBER: _ClassVar[int]
        type: str
        patch_size: int
        grid_size: int
        hidden_size: int
        num_heads: int
        num_layers: int
        def __init__(self, type: _Optional[str] = ..., patch_size: _Optional[int] = ..., grid_size: _Optional[int] = ..., hidden_size: _Optional[int] = ..., num_heads: _Optional[int] = ..., num_layers: _Optional[int] = ...) -> None: ...
    class CropRefiner(_message.Message):
        __slots__ = ("crop_size", "max_crops", "training_crops", "learning_rate_factor", "backbone_checkpoint")
        CROP_SIZE_FIELD_NUMBER: _ClassVar[int]
        MAX_CROPS_FIELD_NUMBER: _ClassVar[int]
        TRAINING_CROPS_FIELD_NUMBER: _ClassVar[int]
        LEARNING_RATE_FACTOR_FIELD_NUMBER: _ClassVar[int]
        BACKBONE_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
        crop_size: int
        max_crops: int
        training_crops: int
        learning_rate_factor: float
        backbone_checkpoint: str
        def __init__(self, crop_size: _Optional[int] = ..., max_crops: _Optional[int] = ..., training_crops: _Optional[int] = ..., learning_rate_factor: _Optional[float] = ..., backbone_checkpoint: _Optional[str] = ...) -> None: ...
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    IMAGE_RESIZER_FIELD_NUMBER: _ClassVar[int]
    FEATURE_EXTRACTOR_FIELD_NUMBER: _ClassVar[int]
    FROZEN_STAGES_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_SIZE_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    BATCH_NON_MAX_SUPPRESSION_FIELD_NUMBER: _ClassVar[int]
    CROP_REFINER_FIELD_NUMBER: _ClassVar[int]
    num_classes: int
    image_resizer: _image_resizer_pb2.ImageResizer
    feature_extractor: OwlVit.FeatureExtractor
    frozen_stages: int
    embedding_size: int
    loss: _set_loss_pb2.SetLoss
    batch_non_max_suppression: _post_processing_pb2.BatchNonMaxSuppression
    crop_refiner: OwlVit.CropRefiner
    def __init__(self, num_classes: _Optional[int] = ..., image_resizer: _Optional[_Union[_image_resizer_pb2.ImageResizer, _Mapping]] = ..., feature_extractor: _Optional[_Union[OwlVit.FeatureExtractor, _Mapping]] = ..., frozen_stages: _Optional[int] = ..., embedding_size: _Optional[int] = ..., loss: _Optional[_Union[_set_loss_pb2.SetLoss, _Mapping]] = ..., batch_non_max_suppression: _Optional[_Union[_post_processing_pb2.BatchNonMaxSuppression, _Mapping]] = ..., crop_refiner: _Optional[_Union[OwlVit.CropRefiner, _Mapping]] = ...) -> None: ...
