from object_detection.protos import anchor_free_pb2 as _anchor_free_pb2
from object_detection.protos import center_net_pb2 as _center_net_pb2
from object_detection.protos import d_fine_pb2 as _d_fine_pb2
from object_detection.protos import detr_pb2 as _detr_pb2
from object_detection.protos import faster_rcnn_pb2 as _faster_rcnn_pb2
from object_detection.protos import owl_vit_pb2 as _owl_vit_pb2
from object_detection.protos import ssd_pb2 as _ssd_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DetectionModel(_message.Message):
    __slots__ = ("faster_rcnn", "ssd", "experimental_model", "center_net", "anchor_free", "detr", "owl_vit", "d_fine")
    FASTER_RCNN_FIELD_NUMBER: _ClassVar[int]
    SSD_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENTAL_MODEL_FIELD_NUMBER: _ClassVar[int]
    CENTER_NET_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FREE_FIELD_NUMBER: _ClassVar[int]
    DETR_FIELD_NUMBER: _ClassVar[int]
    OWL_VIT_FIELD_NUMBER: _ClassVar[int]
    D_FINE_FIELD_NUMBER: _ClassVar[int]
    faster_rcnn: _faster_rcnn_pb2.FasterRcnn
    ssd: _ssd_pb2.Ssd
    experimental_model: ExperimentalModel
    center_net: _center_net_pb2.CenterNet
    anchor_free: _anchor_free_pb2.AnchorFree
    detr: _detr_pb2.Detr
    owl_vit: _owl_vit_pb2.OwlVit
    d_fine: _d_fine_pb2.DFine
    def __init__(self, faster_rcnn: _Optional[_Union[_faster_rcnn_pb2.FasterRcnn, _Mapping]] = ..., ssd: _Optional[_Union[_ssd_pb2.Ssd, _Mapping]] = ..., experimental_model: _Optional[_Union[ExperimentalModel, _Mapping]] = ..., center_net: _Optional[_Union[_center_net_pb2.CenterNet, _Mapping]] = ..., anchor_free: _Optional[_Union[_anchor_free_pb2.AnchorFree, _Mapping]] = ..., detr: _Optional[_Union[_detr_pb2.Detr, _Mapping]] = ..., owl_vit: _Optional[_Union[_owl_vit_pb2.OwlVit, _Mapping]] = ..., d_fine: _Optional[_Union[_d_fine_pb2.DFine, _Mapping]] = ...) -> None: ...

class ExperimentalModel(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...
