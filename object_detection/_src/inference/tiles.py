"""Detects in a large image tile by tile, and merges what neighbouring tiles saw of one object."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.tiles import tile_windows
from object_detection._src.inference import masks
from object_detection._src.inference.boxes import iou
from object_detection._src.inference.runner import ImageDetections

Detect = Callable[[NDArray[np.uint8]], ImageDetections]

_SAME_OBJECT = 0.5  # The IoU of two boxes, within what both their tiles show.
_AT_EDGE = 0.01  # Of a tile's side.
# Faint detections count only in mAP, and hundreds of tiles would each add hundreds of them.
_FAINT, _FAINT_PER_TILE, _FAINT_IN_ALL = 0.05, 20, 300


def by_tiles(detect: Detect, image: NDArray[np.uint8], tile: int) -> ImageDetections:
    """`detect` takes RGB [H, W, 3] and returns the best first, as this does. 0 is for no tiles."""
    size = np.array(image.shape[:2])
    if not tile or size.max() <= tile:
        return detect(image)
    pixels = tile_windows(image.shape, tile)
    windows, parts, is_cut = pixels / np.tile(size, 2), [], []
    for (top, left, bottom, right), window in zip(pixels, windows, strict=True):
        own = detect(np.ascontiguousarray(image[top:bottom, left:right]))
        own = _with_few_faint(own, _FAINT_PER_TILE)
        at_edge = np.abs(own.boxes - [0, 0, 1, 1]) < _AT_EDGE
        is_cut.append((at_edge & (window != [0, 0, 1, 1])).any(axis=1))
        parts.append(own.moved(window[2:] - window[:2], window[:2]))
    found, cut = _joined(parts), np.concatenate(is_cut)
    objects = [_as_one(found.select(rows), cut[rows]) for rows in _groups(parts, windows)]
    return _with_few_faint(_joined(objects or parts).tidied(), _FAINT_IN_ALL)


def _with_few_faint(found: ImageDetections, count: int) -> ImageDetections:
    return found.select(slice(max(count, int((found.scores >= _FAINT).sum()))))


def _joined(parts: list[ImageDetections]) -> ImageDetections:
    fields = zip(*parts, strict=True)
    return ImageDetections._make(None if x[0] is None else np.concatenate(x) for x in fields)


def _groups(parts: list[ImageDetections], windows: NDArray[Any]) -> Iterator[NDArray[np.int64]]:
    """Yields each object's detections, by their rows among those of all tiles."""
    starts = np.cumsum([0, *(len(part.scores) for part in parts)])
    parents = list(range(starts[-1]))

    def root(row: int) -> int:
        while parents[row] != row:
            row = parents[row]
        return row

    for first, window in enumerate(windows):
        lows, highs = (
            np.maximum(windows[:first, :2], window[:2]),
            np.minimum(windows[:first, 2:], window[2:]),
        )
        for second in np.flatnonzero((lows < highs).all(axis=1)):
            for a, b in _pairs(parts[first], parts[second], lows[second], highs[second]):
                parents[root(starts[first] + a)] = root(starts[second] + b)
    groups = collections.defaultdict(list)
    for row in range(starts[-1]):
        groups[root(row)].append(row)
    return map(np.array, groups.values())


def _pairs(
    first: ImageDetections, second: ImageDetections, low: NDArray[Any], high: NDArray[Any]
) -> Iterator[tuple[int, int]]:
    """Matches two tiles' detections one to one, by the region that both show."""
    overlaps = iou(*(x.boxes.clip(np.tile(low, 2), np.tile(high, 2)) for x in (first, second)))
    is_same = (overlaps >= _SAME_OBJECT) & (first.classes[:, np.newaxis] == second.classes)
    merits = is_same * overlaps * np.minimum(first.scores[:, np.newaxis], second.scores)
    while merits.any():
        a, b = divmod(int(merits.argmax()), merits.shape[1])
        merits[a] = merits[:, b] = 0
        yield a, b


def _as_one(views: ImageDetections, is_cut: NDArray[np.bool_]) -> ImageDetections:
    """Takes the best view that shows the whole object, or else puts its pieces together."""
    best = views.scores.max(keepdims=True)
    is_sure = views.scores >= best / 2
    if (whole := is_sure & ~is_cut).any():
        return views.select(np.argmax(views.scores * whole, keepdims=True))._replace(scores=best)
    pieces = views.select(is_sure)
    low, high = pieces.boxes[:, :2].min(axis=0), pieces.boxes[:, 2:].max(axis=0)
    one = pieces.select(slice(1))._replace(
        boxes=np.concatenate([low, high])[np.newaxis], scores=best
    )
    if pieces.masks is not None:
        within = (pieces.boxes - np.tile(low, 2)) / np.tile(high - low, 2)
        pasted = masks.paste_all(pieces.masks, within, pieces.masks.shape[1:])
        union = np.asarray(pasted).any(axis=0, keepdims=True)
        one = one._replace(masks=union.astype(np.float32))
    if pieces.keypoints is not None and pieces.keypoint_scores is not None:
        surest = pieces.keypoint_scores.argmax(axis=0), np.arange(pieces.keypoints.shape[1])
        one = one._replace(
            keypoints=pieces.keypoints[surest][np.newaxis],
            keypoint_scores=pieces.keypoint_scores[surest][np.newaxis],
        )
    return one
