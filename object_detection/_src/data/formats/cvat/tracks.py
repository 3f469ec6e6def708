"""Converts the tracks of "CVAT for video" XML to the <image> elements of "CVAT for images".

A track is one object, with a shape (such as a box) in each of its keyframes. Between keyframes, the
shape is interpolated linearly. A shape marked `outside` hides the object until the next keyframe.
"""

import bisect
import collections
import copy
import os
import re
from collections.abc import Iterator, Sequence

from lxml import etree

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document, Element
from object_detection._src.data.folders.folder import Folder, cached_per_folder
from object_detection._src.data.formats.annotations import is_set
from object_detection._src.data.formats.numbers import number

_MOVING_ATTRIBUTES = ("xtl", "ytl", "xbr", "ybr", "cx", "cy", "rx", "ry")
_CVAT_NAME = re.compile(r"frame_(\d{6,12})")
_NUMBERED_NAME = re.compile(r"(.*?)(\d{1,12})")
_NOT_INTERPOLATED = (
    "Some video frames are left out, because a track cannot be interpolated between keyframes that "
    "have different numbers of points. Export the task from CVAT again, which writes a shape for "
    "every frame."
)
_NO_IMAGE = "Some annotated frames of the video have no image file, so they are left out."

# A track's keyframes before and after a frame, and the frame's position between them, from 0 to 1.
Span = tuple[Element, Element, float]


def frames_of(document: Document, warnings: list[str]) -> Iterator[Element]:
    """Yields an <image> element for each frame of the video that has an image file.

    Args:
        document: A CVAT XML file with <track> elements.
        warnings: Collects the warnings about frames that are left out.

    Raises:
        UserError: The file is about several videos, or none of its frames has an image.
    """
    path = document.path
    root = document.xml
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1 or len(root.findall("meta//task")) > 1:
        raise UserError(
            f"{path} has the tracks of several videos. Export each task by itself, or export the "
            'project as "CVAT for images".'
        )
    shapes_by_track = [_shapes_by_frame(track, path) for track in tracks]
    annotated = {
        frame
        for shapes in shapes_by_track
        for frame, shape in shapes.items()
        if not is_set(shape.get("outside"))
    }
    images = _frame_images(document, _frame_range(document, max(annotated, default=0)))
    if annotated - images.keys():
        warnings.append(_NO_IMAGE)
    frames = sorted(images)
    # CVAT writes the frames between keyframes too, so a track's last shape is then its end.
    has_all_frames = root.find("track/*[@keyframe='0']") is not None
    spans = collections.defaultdict(list)
    for track, shapes in zip(tracks, shapes_by_track, strict=True):
        for frame, span in _spans(shapes, frames, holds_last=not has_all_frames):
            spans[frame].append((track, span))
    attributes = {
        "subset": tracks[0].get("subset") or root.findtext("meta/*/subset") or "",
        "height": root.findtext("meta//original_size/height") or "",
        "width": root.findtext("meta//original_size/width") or "",
    }
    for frame in frames:
        image = etree.Element("image", attributes, name=images[frame])
        for track, span in spans[frame]:
            shape = _interpolated(span, f"{path}: track {track.get('id')}, frame {frame}")
            if shape is None:
                warnings.append(_NOT_INTERPOLATED)
                break
            shape.set("label", track.get("label", ""))
            shape.set("group_id", track.get("group_id") or shape.get("group_id", ""))
            shape.extend(map(copy.deepcopy, track.findall("attribute")))
            image.append(shape)
        else:
            yield image


def _shapes_by_frame(track: Element, path: str) -> dict[int, Element]:
    """Returns a track's shapes by frame number."""
    place = f"{path}: track {track.get('id')}: a frame"
    elements = (each for each in track if each.tag not in ("attribute", "track"))
    shapes = {int(number(shape.get("frame"), place)): shape for shape in elements}
    # Older versions of CVAT write each keypoint of a skeleton as a track within the skeleton's.
    for keypoint_track in track.findall("track"):
        for frame, points in _shapes_by_frame(keypoint_track, path).items():
            if frame in shapes:
                points.set("label", keypoint_track.get("label", ""))
                shapes[frame].append(points)
    return shapes


def _frame_range(document: Document, last_annotated: int) -> range:
    """Returns the numbers of the video frames that were set up for labelling in CVAT.

    All of these frames count as labelled, even those without objects. The range comes from the
    file's <meta> element. If it ends before the frame `last_annotated`, it is extended up to there.
    """
    root = document.xml

    def setting(name: str, default: int) -> int:
        text = (root.findtext(f"meta//{name}") or "").strip().removeprefix("step=")
        return int(number(text or default, f"{document.path}: {name}"))

    start = setting("start_frame", 0)
    step = max(setting("frame_filter", 1), 1)
    last = setting("stop_frame", start + (setting("size", 0) - 1) * step)
    return range(start, max(last, last_annotated) + 1, step)


def _frame_images(document: Document, frames: range) -> dict[int, str]:
    """Returns the name of each frame's image, by frame number, for the frames that have one.

    CVAT names the images frame_000000 and so on. Other tools use other names, and FFmpeg counts
    from 1. So if a folder has exactly one image per frame, numbered consecutively, its images are
    matched to the frames in order.
    """
    folder = document.folder
    inside = f"{names.key(os.path.dirname(document.path))}/"
    series = [
        paths
        for (directory, _), paths in _numbered_images(folder).items()
        if f"{directory}/".startswith(inside) or names.name(directory) == names.stem(document.path)
    ]
    is_video = document.xml.find("meta//original_size") is not None
    if is_video and len(series) == 1:
        numbers = sorted(series[0])
        is_complete = len(numbers) == len(frames) == numbers[-1] - numbers[0] + 1
        if is_complete and numbers[0] - frames.start in (0, 1):
            paths = (folder.relative(series[0][each]) for each in numbers)
            return dict(zip(frames, paths, strict=True))
    matches = filter(None, map(_CVAT_NAME.fullmatch, folder.by_stem))
    images = {int(match[1]): match[0] for match in matches if int(match[1]) in frames}
    if not images:
        raise UserError(
            f"{document.path} has the tracks of a video, but there are no images of its frames, "
            f'such as frame_{frames.start:06d}.png. Export the task with "Save images", or run: '
            "ffmpeg -i VIDEO -vsync passthrough -start_number 0 images/frame_%06d.png"
        )
    return images


@cached_per_folder
def _numbered_images(folder: Folder) -> dict[tuple[str, str], dict[int, str]]:
    """Groups the images whose names end in a number, such as clip_12.png, into series.

    The result maps (directory, name prefix such as "clip_") to the series' paths by number.
    """
    series: dict[tuple[str, str], dict[int, str]] = collections.defaultdict(dict)
    for path in folder.images:
        match = _NUMBERED_NAME.fullmatch(names.stem(path))
        if match:
            series[names.key(os.path.dirname(path)), match[1]][int(match[2])] = path
    return series


def _spans(
    shapes: dict[int, Element], frames: Sequence[int], *, holds_last: bool
) -> Iterator[tuple[int, Span]]:
    """Yields (frame number, `Span`) for each frame in which a tracked object is visible.

    The `Span` is what interpolation needs: the object's shapes in the keyframes before and after
    the frame, and the frame's position between those keyframes, from 0 to 1.

    Args:
        shapes: The track's shapes by frame number.
        frames: The frames of interest, in ascending order.
        holds_last: Whether the last shape stays in place until the end of the video.
    """
    numbers = sorted(shapes)
    for start, stop in zip(numbers, [*numbers[1:], None], strict=False):
        before = shapes[start]
        if is_set(before.get("outside")):
            continue
        first = bisect.bisect_left(frames, start)
        if stop is not None:
            for frame in frames[first : bisect.bisect_left(frames, stop)]:
                yield frame, (before, shapes[stop], (frame - start) / (stop - start))
        elif holds_last:
            yield from ((frame, (before, before, 0)) for frame in frames[first:])
        elif start in frames[first : first + 1]:
            yield start, (before, before, 0)


def _interpolated(span: Span, place: str) -> Element | None:
    """Interpolates a track's shape, such as a box or a polygon, between two keyframes.

    `span` holds the two keyframes' shapes, and the fraction of the way from the first to the
    second. Returns None if the two shapes have different numbers of points. Masks are not
    interpolated: the first keyframe's mask is returned.
    """
    before, after, fraction = span
    shape = copy.deepcopy(before)
    if not fraction:
        return shape

    def between(start: str | None, stop: str | None) -> str:
        first = number(start, place)
        return f"{first + fraction * (number(stop, place) - first):.6f}"

    later_points = {points.get("label"): points for points in after.findall("points")}
    moves = [(shape, after)]
    for points in shape.findall("points"):  # The keypoints of a skeleton.
        moves.append((points, later_points.get(points.get("label"), points)))
    for part, target in moves:
        for key in _MOVING_ATTRIBUTES:
            if key in part.attrib:
                part.set(key, between(part.get(key), target.get(key)))
        if "points" in part.attrib:
            starts = re.split("[,;]", part.get("points", ""))
            stops = re.split("[,;]", target.get("points", ""))
            if len(starts) != len(stops):
                return None
            part.set("points", ",".join(map(between, starts, stops)))
    degrees = number(before.get("rotation") or 0, place)
    shortest_turn = (number(after.get("rotation") or 0, place) - degrees + 180) % 360 - 180
    shape.set("rotation", f"{degrees + fraction * shortest_turn:.6f}")
    return shape
