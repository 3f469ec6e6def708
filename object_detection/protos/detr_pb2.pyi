from object_detection.protos import image_resizer_pb2 as _image_resizer_pb2
from object_detection.protos import post_processing_pb2 as _post_processing_pb2
from object_detection.protos import set_loss_pb2 as _set_loss_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Detr(_message.Message):
    __slots__ = ("num_classes", "image_resizer", "feature_extractor", "frozen_stages", "num_queries", "hidden_size", "num_heads", "feedforward_size", "num_encoder_layers", "num_decoder_layers", "dropout_keep_probability", "loss", "batch_non_max_suppression")
    class FeatureExtractor(_message.Message):
        __slots__ = ("type", "freeze_batchnorm")
        TYPE_FIELD_NUMBER: _ClassVar[int]
        FREEZE_BATCHNORM_FIELD_NUMBER: _ClassVar[int]
        type: str
        freeze_batchnorm: bool
        def __init__(self, type: _Optional[str] = ..., freeze_batchnorm: bool = ...) -> None: ...
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    IMAGE_RESIZER_FIELD_NUMBER: _ClassVar[int]
    FEATURE_EXTRACTOR_FIELD_NUMBER: _ClassVar[int]
    FROZEN_STAGES_FIELD_NUMBER: _ClassVar[int]
    NUM_QUERIES_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_HEADS_FIELD_NUMBER: _ClassVar[int]
    FEEDFORWARD_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_ENCODER_LAYERS_FIELD_NUMBER: _ClassVar[int]
    NUM_DECODER_LAYERS_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_KEEP_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    BATCH_NON_MAX_SUPPRESSION_FIELD_NUMBER: _ClassVar[int]
    num_classes: int
    image_resizer: _image_resizer_pb2.ImageResizer
    feature_extractor: Detr.FeatureExtractor
    frozen_stages: int
    num_queries: int
    hidden_size: int
    num_heads: int
    feedforward_size: int
    num_encoder_layers: int
    num_decoder_layers: int
    dropout_keep_probability: float
    loss: _set_loss_pb2.SetLoss
    batch_non_max_suppression: _post_processing_pb2.BatchNonMaxSuppression
    def __init__(self, num_classes: _Optional[int] = ..., image_resizer: _Optional[_Union[_image_resizer_pb2.ImageResizer, _Mapping]] = ..., feature_extractor: _Optional[_Union[Detr.FeatureExtractor, _Mapping]] = ..., frozen_stages: _Optional[int] = ..., num_queries: _Optional[int] = ..., hidden_size: _Optional[int] = ..., num_heads: _Optional[int] = ..., feedforward_size: _Optional[int] = ..., num_encoder_layers: _Optional[int] = ..., num_decoder_layers: _Optional[int] = ..., dropout_keep_probability: _Optional[float] = ..., loss: _Optional[_Union[_set_loss_pb2.SetLoss, _Mapping]] = ..., batch_non_max_suppression: _Optional[_Union[_post_processing_pb2.BatchNonMaxSuppression, _Mapping]] = ...) -> None: ...
