from object_detection.protos import image_resizer_pb2 as _image_resizer_pb2
from object_detection.protos import post_processing_pb2 as _post_processing_pb2
from object_detection.protos import set_loss_pb2 as _set_loss_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DFine(_message.Message):
    __slots__ = ("num_classes", "image_resizer", "feature_extractor", "encoder", "decoder", "num_heads", "num_queries", "num_denoising", "loss", "edge_weight", "distillation_weight", "batch_non_max_suppression")
    class FeatureExtractor(_message.Message):
        __slots__ = ("type", "freeze_batchnorm", "frozen_stages")
        TYPE_FIELD_NUMBER: _ClassVar[int]
        FREEZE_BATCHNORM_FIELD_NUMBER: _ClassVar[int]
        FROZEN_STAGES_FIELD_NUMBER: _ClassVar[int]
        type: str
        freeze_batchnorm: bool
        frozen_stages: int
        def __init__(self, type: _Optional[str] = ..., freeze_batchnorm: bool = ..., frozen_stages: _Optional[int] = ...) -> None: ...
    class Encoder(_message.Message):
        __slots__ = ("hidden_size", "feedforward_size", "num_filters", "num_layers")
        HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
        FEEDFORWARD_SIZE_FIELD_NUMBER: _ClassVar[int]
        NUM_FILTERS_FIELD_NUMBER: _ClassVar[int]
        NUM_LAYERS_FIELD_NUMBER: _ClassVar[int]
        hidden_size: int
        feedforward_size: int
        num_filters: int
        num_layers: int
        def __init__(self, hidden_size: _Optional[int] = ..., feedforward_size: _Optional[int] = ..., num_filters: _Optional[int] = ..., num_layers: _Optional[int] = ...) -> None: ...
    class Decoder(_message.Message):
        __slots__ = ("hidden_size", "feedforward_size", "num_layers", "num_points")
        HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
        FEEDFORWARD_SIZE_FIELD_NUMBER: _ClassVar[int]
        NUM_LAYERS_FIELD_NUMBER: _ClassVar[int]
        NUM_POINTS_FIELD_NUMBER: _ClassVar[int]
        hidden_size: int
        feedforward_size: int
        num_layers: int
        num_points: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, hidden_size: _Optional[int] = ..., feedforward_size: _Optional[int] = ..., num_layers: _Optional[int] = ..., num_points: _Optional[_Iterable[int]] = ...) -> None: ...
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    IMAGE_RESIZER_FIELD_NUMBER: _ClassVar[int]
    FEATURE_EXTRACTOR_FIELD_NUMBER: _ClassVar[int]
    ENCODER_FIELD_NUMBER: _ClassVar[int]
    DECODER_FIELD_NUMBER: _ClassVar[int]
    NUM_HEADS_FIELD_NUMBER: _ClassVar[int]
    NUM_QUERIES_FIELD_NUMBER: _ClassVar[int]
    NUM_DENOISING_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    EDGE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    DISTILLATION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    BATCH_NON_MAX_SUPPRESSION_FIELD_NUMBER: _ClassVar[int]
    num_classes: int
    image_resizer: _image_resizer_pb2.ImageResizer
    feature_extractor: DFine.FeatureExtractor
    encoder: DFine.Encoder
    decoder: DFine.Decoder
    num_heads: int
    num_queries: int
    num_denoising: int
    loss: _set_loss_pb2.SetLoss
    edge_weight: float
    distillation_weight: float
    batch_non_max_suppression: _post_processing_pb2.BatchNonMaxSuppression
    def __init__(self, num_classes: _Optional[int] = ..., image_resizer: _Optional[_Union[_image_resizer_pb2.ImageResizer, _Mapping]] = ..., feature_extractor: _Optional[_Union[DFine.FeatureExtractor, _Mapping]] = ..., encoder: _Optional[_Union[DFine.Encoder, _Mapping]] = ..., decoder: _Optional[_Union[DFine.Decoder, _Mapping]] = ..., num_heads: _Optional[int] = ..., num_queries: _Optional[int] = ..., num_denoising: _Optional[int] = ..., loss: _Optional[_Union[_set_loss_pb2.SetLoss, _Mapping]] = ..., edge_weight: _Optional[float] = ..., distillation_weight: _Optional[float] = ..., batch_non_max_suppression: _Optional[_Union[_post_processing_pb2.BatchNonMaxSuppression, _Mapping]] = ...) -> None: ...
