"""Detects objects in a large image tile by tile, and merges the detections across tiles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.groups import connected_groups
from object_detection._src.inference import masks
from object_detection._src.inference.runner import tidied
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.overlaps import overlapping
from object_detection._src.structures.tiles import tile_windows

# Takes RGB images or tiles [H, W, 3], and yields the detections in each, by descending score.
DetectEach = Callable[[Iterable[NDArray[np.uint8]]], Iterable[Instances]]

_EDGE_MARGIN = 0.01  # A box touches a tile's edge if it is within this fraction of the side.
# Low-scoring detections matter only for mAP. They are limited, because hundreds of tiles would
# each add hundreds of them.
_LOW_SCORE = 0.05
_LOW_SCORES_PER_TILE = 20
_LOW_SCORES_PER_IMAGE = 300


class _Pairs(NamedTuple):
    """Pairs of detections from two tiles, as indices into the detections of all tiles."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    iou: NDArray[Any]  # Within the region that both tiles cover.


def by_tiles(
    detect_each: DetectEach, images: Iterable[NDArray[np.uint8]], tile: int
) -> Iterable[Instances]:
    """Runs a detector on overlapping tiles of each image, and yields each image's merged results.

    The merged detections are sorted by descending score.

    Args:
        detect_each: Runs the model on an image's tiles, or on the images if there are no tiles.
        images: The whole images, each as RGB [H, W, 3].
        tile: A tile's side in pixels, or 0 for no tiles.
    """
    if not tile:
        return detect_each(images)
    return (_detect_in_tiles(detect_each, image, tile) for image in images)


def _detect_in_tiles(detect_each: DetectEach, image: NDArray[np.uint8], tile: int) -> Instances:
    """Detects objects in the overlapping tiles of one image, and merges the results."""
    size = np.array(image.shape[:2])
    if size.max() <= tile:
        (found,) = detect_each([image])
        return found
    pixel_windows = tile_windows(image.shape, tile)
    windows = pixel_windows / np.tile(size, 2)
    tiles = (
        np.ascontiguousarray(image[top:bottom, left:right])
        for top, left, bottom, right in pixel_windows
    )
    per_tile = []
    is_cut_per_tile = []
    for all_in_tile, window in zip(detect_each(tiles), windows, strict=True):
        in_tile = _limit_low_scores(all_in_tile, _LOW_SCORES_PER_TILE)
        at_edge = np.abs(in_tile.boxes - [0, 0, 1, 1]) < _EDGE_MARGIN
        is_inner_edge = window != [0, 0, 1, 1]  # The image's own border cuts no object.
        is_cut_per_tile.append((at_edge & is_inner_edge).any(axis=1))
        per_tile.append(in_tile.rescaled(window[2:] - window[:2], window[:2]))
    pairs_by_overlap = list(_pairs_in_overlaps(per_tile, windows))
    found = Instances.concatenate(per_tile)
    per_tile.clear()  # Masks are large, so no more than two copies of them are held.
    is_cut = np.concatenate(is_cut_per_tile)
    links = [link for pairs in pairs_by_overlap for link in _match_one_to_one(found, pairs)]
    groups = connected_groups(len(found), links)
    is_misread = _is_piece_of_another_class(found, is_cut, pairs_by_overlap)
    groups = [rows for rows in groups if not (is_cut[rows].all() and is_misread[rows].any())]
    found = _merge_groups(found, is_cut, groups)
    found = tidied(found)
    return _limit_low_scores(found, _LOW_SCORES_PER_IMAGE)


def _limit_low_scores(found: Instances, count: int) -> Instances:
    """Keeps the `count` best detections, and any others that score at least `_LOW_SCORE`.

    `found` must be sorted by descending score.
    """
    kept = max(count, int((found.scores >= _LOW_SCORE).sum()))
    return found.select(slice(kept))


def _pairs_in_overlaps(parts: list[Instances], windows: NDArray[Any]) -> Iterator[_Pairs]:
    """Yields, for each pair of overlapping tiles, the detection pairs that may be the same object.

    Two detections form such a pair if their IoU is at least 0.5, after both are clipped to the
    region that the two tiles share.

    Args:
        parts: Each tile's detections, with boxes as fractions of the whole image.
        windows: [T, 4]: each tile's ymin, xmin, ymax, xmax, as fractions of the whole image.
    """
    starts = np.cumsum([0, *(len(part) for part in parts)])
    for first, window in enumerate(windows):
        lows = np.maximum(windows[:first, :2], window[:2])
        highs = np.minimum(windows[:first, 2:], window[2:])
        for second in np.flatnonzero((lows < highs).all(axis=1)):
            region = lows[second], highs[second]
            first_rows, first_boxes = _clip_to_region(parts[first].boxes, *region)
            second_rows, second_boxes = _clip_to_region(parts[second].boxes, *region)
            overlaps = overlapping(first_boxes, second_boxes)
            yield _Pairs(
                first=starts[first] + first_rows[overlaps.first],
                second=starts[second] + second_rows[overlaps.second],
                iou=overlaps.iou,
            )


def _match_one_to_one(found: Instances, pairs: _Pairs) -> Iterator[tuple[int, int]]:
    """Greedily matches two tiles' same-class detections one to one, and yields the index pairs."""
    is_same_class = found.classes[pairs.first] == found.classes[pairs.second]
    lower_scores = np.minimum(found.scores[pairs.first], found.scores[pairs.second])
    match_quality = is_same_class * pairs.iou * lower_scores
    matched: set[int] = set()
    for pair in np.argsort(-match_quality, kind="stable")[: np.count_nonzero(match_quality)]:
        rows = int(pairs.first[pair]), int(pairs.second[pair])
        if matched.isdisjoint(rows):
            matched.update(rows)
            yield rows


def _is_piece_of_another_class(
    found: Instances, is_cut: NDArray[np.bool_], pairs_by_overlap: list[_Pairs]
) -> NDArray[np.bool_]:
    """Returns [N]: whether each detection is a misclassified part of an object at a tile's edge.

    A detection counts as such a part if its tile's edge cuts it off (`is_cut` [N]), and another
    tile detects the whole object with another class and a higher score. `pairs_by_overlap` has, for
    each two overlapping tiles, the pairs of detections that may show the same object.
    """
    result = np.zeros(len(found), bool)
    for pairs in pairs_by_overlap:
        for piece, whole in ((pairs.first, pairs.second), (pairs.second, pairs.first)):
            is_other_class = found.classes[piece] != found.classes[whole]
            is_weaker = found.scores[piece] < found.scores[whole]
            result[piece[is_cut[piece] & ~is_cut[whole] & is_other_class & is_weaker]] = True
    return result


def _clip_to_region(
    boxes: NDArray[Any], low: NDArray[Any], high: NDArray[Any]
) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Returns the indices of the boxes that intersect a region, and those boxes clipped to it."""
    clipped = boxes.clip(np.tile(low, 2), np.tile(high, 2))
    rows = np.flatnonzero((clipped[:, 2:] > clipped[:, :2]).all(axis=1))
    return rows, clipped[rows]


def _merge_groups(
    found: Instances, is_cut: NDArray[np.bool_], groups: list[list[int]]
) -> Instances:
    """Merges each group of detections into one detection.

    Args:
        found: The detections of all tiles.
        is_cut: [N]: whether each detection touches an edge of its tile that is not also the image's
            border, so that the object may be cut off.
        groups: For each object, the indices of its detections.
    """
    merged = found.select(np.array([rows[0] for rows in groups], int))
    for index, rows in enumerate(groups):
        if len(rows) == 1:
            continue
        detection = _merge_views(found.select(np.array(rows)), is_cut[rows])
        for name, values in detection.as_dict().items():
            getattr(merged, name)[index] = values[0]
    return merged


def _merge_views(views: Instances, is_cut: NDArray[np.bool_]) -> Instances:
    """Merges several tiles' detections of one object into one detection with their best score.

    `views` are those detections, and `is_cut` says which of them are cut off by a tile's edge.
    Detections below half of the best score are ignored. If some of the rest are not cut off, the
    highest-scoring of these is used. Otherwise their partial boxes, masks and keypoints are merged.
    """
    best_score = views.scores.max(keepdims=True)
    is_confident = views.scores >= best_score / 2
    is_whole = is_confident & ~is_cut
    if is_whole.any():
        best_whole = np.argmax(views.scores * is_whole, keepdims=True)
        return replace(views.select(best_whole), scores=best_score)
    pieces = views.select(is_confident)
    low = pieces.boxes[:, :2].min(axis=0)
    high = pieces.boxes[:, 2:].max(axis=0)
    merged = replace(
        pieces.select(slice(1)), boxes=np.concatenate([low, high])[np.newaxis], scores=best_score
    )
    if pieces.box_masks is not None:
        relative_boxes = (pieces.boxes - np.tile(low, 2)) / np.tile(high - low, 2)
        pasted = masks.paste_all(pieces.box_masks, relative_boxes, pieces.box_masks.shape[1:])
        merged = replace(
            merged, box_masks=np.asarray(pasted, np.float32).max(axis=0, keepdims=True)
        )
    if pieces.keypoints is not None and pieces.keypoint_scores is not None:
        # Each keypoint is taken from the piece in which it scores highest.
        best_keypoints = (
            pieces.keypoint_scores.argmax(axis=0),
            np.arange(pieces.keypoints.shape[1]),
        )
        merged = replace(
            merged,
            keypoints=pieces.keypoints[best_keypoints][np.newaxis],
            keypoint_scores=pieces.keypoint_scores[best_keypoints][np.newaxis],
        )
    return merged
