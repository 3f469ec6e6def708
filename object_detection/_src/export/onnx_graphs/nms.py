"""Builds per-class NMS from ONNX's own ops, for a batch of any size and without a loop."""

from typing import Any

from object_detection._src.export.onnx_graphs.editing import onnx
from object_detection._src.ops.nms import NonMaxSuppression

SOURCES = "sources"  # The tensor int64 [B, M] with each detection's index among the A candidates.

# ONNX's NMS op lists the picks of all images together. Their scores are scattered back into a table
# [B, C * A] of zeros, in which TopK finds each image's best. The padding gives TopK enough columns.
_NMS = """
nms (float[{batch}, A, 4] boxes, float[{batch}, A, C] scores) => (
    float[{batch}, {total}, 4] detection_boxes, float[{batch}, {total}] detection_scores,
    float[{batch}, {total}] detection_classes, float[{batch}] num_detections
) <
    int64[1] per_class = {{{per_class}}}, int64[1] total = {{{total}}},
    float[1] iou = {{{iou:.9f}}}, float[1] min_score = {{{min_score:.9f}}},
    int64[1] last = {{-1}}, int64 one = {{1}}, int64[2] row_per_image = {{0, -1}},
    int64[4] more_columns = {{0, 0, 0, {total}}}, int64[3] four_edges = {{1, 1, 4}},
    float low = {{0.0}}, float high = {{1.0}}
> {{
    by_class = Transpose <perm = [0, 2, 1]> (scores)
    picks = NonMaxSuppression (boxes, by_class, per_class, iou, min_score)
    picked_scores = GatherND (by_class, picks)
    table_shape = Shape (by_class)
    zeros = ConstantOfShape (table_shape)
    kept_scores = ScatterND (zeros, picks, picked_scores)
    table = Reshape (kept_scores, row_per_image)
    padded_table = Pad (table, more_columns)
    detection_scores, columns = TopK (padded_table, total)
    is_filled = Greater (detection_scores, low)
    filled = Cast <to = 1> (is_filled)
    num_detections = ReduceSum <keepdims = 0> (filled, last)

    num_candidates = Gather (table_shape, last)
    class_indices = Div (columns, num_candidates)
    class_ids = Add (class_indices, one)
    classes = Cast <to = 1> (class_ids)
    detection_classes = Mul (classes, filled)

    sources = Mod (columns, num_candidates)
    source_rows = Unsqueeze (sources, last)
    source_edges = Expand (source_rows, four_edges)
    best_boxes = GatherElements <axis = 1> (boxes, source_edges)
    clipped_boxes = Clip (best_boxes, low, high)
    filled_rows = Unsqueeze (filled, last)
    detection_boxes = Mul (clipped_boxes, filled_rows)
}}
"""


def nms_graph(nms: NonMaxSuppression, batch: int | str) -> Any:
    """Returns an ONNX graph that applies NMS to "boxes" [B, A, 4] and "scores" [B, A, C].

    The outputs have upstream's names, and are padded with zeros to M = `nms.max_total` rows.

    Args:
        nms: The thresholds and limits.
        batch: The batch size, or its name if it is dynamic.
    """
    text = _NMS.format(
        batch=batch,
        total=nms.max_total,
        per_class=nms.max_per_class,
        iou=nms.iou_threshold,
        min_score=nms.score_threshold,
    )
    return onnx.parser.parse_graph(text)
