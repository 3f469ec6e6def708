from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class SetLoss(_message.Message):
    __slots__ = ("classification_weight", "l1_weight", "giou_weight", "queries_per_object")
    CLASSIFICATION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    L1_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    GIOU_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_PER_OBJECT_FIELD_NUMBER: _ClassVar[int]
    classification_weight: float
    l1_weight: float
    giou_weight: float
    queries_per_object: int
    def __init__(self, classification_weight: _Optional[float] = ..., l1_weight: _Optional[float] = ..., giou_weight: _Optional[float] = ..., queries_per_object: _Optional[int] = ...) -> None: ...
