"""Converts arrays to COCO's formats and scores them with pycocotools, at upstream's import path."""

from object_detection._src.compat.evaluation.coco_export import (
    ExportDetectionsToCOCO,
    ExportGroundtruthToCOCO,
    ExportKeypointsToCOCO,
    ExportSegmentsToCOCO,
    ExportSingleImageDetectionBoxesToCoco,
    ExportSingleImageDetectionMasksToCoco,
    ExportSingleImageGroundtruthToCoco,
)
from object_detection._src.compat.evaluation.coco_wrappers import COCOEvalWrapper, COCOWrapper

__all__ = [
    "COCOEvalWrapper",
    "COCOWrapper",
    "ExportDetectionsToCOCO",
    "ExportGroundtruthToCOCO",
    "ExportKeypointsToCOCO",
    "ExportSegmentsToCOCO",
    "ExportSingleImageDetectionBoxesToCoco",
    "ExportSingleImageDetectionMasksToCoco",
    "ExportSingleImageGroundtruthToCoco",
]
