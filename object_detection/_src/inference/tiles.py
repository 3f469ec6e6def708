"""Detects in a large image tile by tile, and merges what neighbouring tiles saw of one object."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.groups import connected_groups
from object_detection._src.base.tiles import tile_windows
from object_detection._src.inference import masks
from object_detection._src.inference.overlaps import overlapping
from object_detection._src.inference.runner import ImageDetections

Detect = Callable[[NDArray[np.uint8]], ImageDetections]

_AT_EDGE = 0.01  # Of a tile's side.
# Faint detections count only in mAP, and hundreds of tiles would each add hundreds of them.
_FAINT, _FAINT_PER_TILE, _FAINT_IN_ALL = 0.05, 20, 300


def by_tiles(detect: Detect, image: NDArray[np.uint8], tile: int) -> ImageDetections:
    """Returns the detections in an RGB image [H, W, 3], best first.

    Args:
        detect: Takes a tile, or the whole image, and returns its detections, best first.
        image: The whole image.
        tile: A tile's side in pixels, or 0 for no tiles.
    """
    size = np.array(image.shape[:2])
    if not tile or size.max() <= tile:
        return detect(image)
    pixels = tile_windows(image.shape, tile)
    windows = pixels / np.tile(size, 2)
    parts = []
    cuts = []
    for (top, left, bottom, right), window in zip(pixels, windows, strict=True):
        own = detect(np.ascontiguousarray(image[top:bottom, left:right]))
        own = _with_few_faint(own, _FAINT_PER_TILE)
        at_edge = np.abs(own.boxes - [0, 0, 1, 1]) < _AT_EDGE
        cuts.append((at_edge & (window != [0, 0, 1, 1])).any(axis=1))
        parts.append(own.moved(window[2:] - window[:2], window[:2]))
    groups = _groups(parts, windows)
    found = _joined(parts)
    parts.clear()  # Masks are large, so no more than two copies of them are held.
    found = _merged(found, np.concatenate(cuts), groups)
    found = found.tidied()
    return _with_few_faint(found, _FAINT_IN_ALL)


def _with_few_faint(found: ImageDetections, count: int) -> ImageDetections:
    """Keeps the faint detections only as far as they are among the best `count`."""
    kept = max(count, int((found.scores >= _FAINT).sum()))
    # By indices, because a slice would keep the dropped masks in memory.
    return found.select(np.arange(len(found.scores))[:kept])


def _joined(parts: list[ImageDetections]) -> ImageDetections:
    fields = zip(*parts, strict=True)
    return ImageDetections._make(None if x[0] is None else np.concatenate(x) for x in fields)


def _groups(parts: list[ImageDetections], windows: NDArray[Any]) -> list[list[int]]:
    """Returns each object's detections, by their rows among those of all tiles."""
    starts = np.cumsum([0, *(len(part.scores) for part in parts)])
    links = []
    for first, window in enumerate(windows):
        lows = np.maximum(windows[:first, :2], window[:2])
        highs = np.minimum(windows[:first, 2:], window[2:])
        for second in np.flatnonzero((lows < highs).all(axis=1)):
            for a, b in _pairs(parts[first], parts[second], lows[second], highs[second]):
                links.append((starts[first] + a, starts[second] + b))
    return connected_groups(starts[-1], links)


def _pairs(
    first: ImageDetections, second: ImageDetections, low: NDArray[Any], high: NDArray[Any]
) -> Iterator[tuple[int, int]]:
    """Matches two tiles' detections one to one, and yields the rows of each pair.

    A pair has one class, and an IoU of a half or more within the region that both tiles show,
    whose corners are `low` and `high`.
    """
    first_rows, first_boxes = _within(first.boxes, low, high)
    second_rows, second_boxes = _within(second.boxes, low, high)
    overlaps = overlapping(first_boxes, second_boxes)
    rows = first_rows[overlaps.first]
    columns = second_rows[overlaps.second]
    is_same_class = first.classes[rows] == second.classes[columns]
    merits = is_same_class * overlaps.iou * np.minimum(first.scores[rows], second.scores[columns])
    paired_rows, paired_columns = set(), set()
    for pair in np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)]:
        row, column = int(rows[pair]), int(columns[pair])
        if row not in paired_rows and column not in paired_columns:
            paired_rows.add(row)
            paired_columns.add(column)
            yield row, column


def _within(
    boxes: NDArray[Any], low: NDArray[Any], high: NDArray[Any]
) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Returns the rows of the boxes that reach into a region, and those boxes clipped to it."""
    clipped = boxes.clip(np.tile(low, 2), np.tile(high, 2))
    rows = np.flatnonzero((clipped[:, 2:] > clipped[:, :2]).all(axis=1))
    return rows, clipped[rows]


def _merged(
    found: ImageDetections, is_cut: NDArray[np.bool_], groups: list[list[int]]
) -> ImageDetections:
    """Returns one detection for each group of rows."""
    merged = found.select(np.array([rows[0] for rows in groups], int))
    for index, rows in enumerate(groups):
        if len(rows) == 1:
            continue
        one = _as_one(found.select(np.array(rows)), is_cut[rows])
        for field, value in zip(merged, one, strict=True):
            if field is not None and value is not None:
                field[index] = value[0]
    return merged


def _as_one(views: ImageDetections, is_cut: NDArray[np.bool_]) -> ImageDetections:
    """Returns the best detection of a tile that sees the whole object, or else joins the pieces."""
    best = views.scores.max(keepdims=True)
    is_sure = views.scores >= best / 2
    is_whole = is_sure & ~is_cut
    if is_whole.any():
        return views.select(np.argmax(views.scores * is_whole, keepdims=True))._replace(scores=best)
    pieces = views.select(is_sure)
    low = pieces.boxes[:, :2].min(axis=0)
    high = pieces.boxes[:, 2:].max(axis=0)
    one = pieces.select(slice(1))._replace(
        boxes=np.concatenate([low, high])[np.newaxis], scores=best
    )
    if pieces.masks is not None:
        within = (pieces.boxes - np.tile(low, 2)) / np.tile(high - low, 2)
        pasted = masks.paste_all(pieces.masks, within, pieces.masks.shape[1:])
        one = one._replace(masks=np.asarray(pasted, np.float32).max(axis=0, keepdims=True))
    if pieces.keypoints is not None and pieces.keypoint_scores is not None:
        surest = pieces.keypoint_scores.argmax(axis=0), np.arange(pieces.keypoints.shape[1])
        one = one._replace(
            keypoints=pieces.keypoints[surest][np.newaxis],
            keypoint_scores=pieces.keypoint_scores[surest][np.newaxis],
        )
    return one
