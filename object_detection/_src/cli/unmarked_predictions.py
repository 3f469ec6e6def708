"""Recognizes what 0.2.0's `predict` wrote, which has no marker, so that it can be replaced.

A folder qualifies by a `predictions.json` in exactly our layout. A picture or a video in it must
also be encoded as ours are. If the results list nothing in it, it must be our copy of its input,
byte for byte.
"""

import collections
import functools
import io
import json
import tempfile
from collections.abc import Sequence

from PIL import Image

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.ownership import claims_in, path_of
from object_detection._src.cli.predict_inputs import InputFile, usual_drawing
from object_detection._src.inference import video
from object_detection._src.inference.drawing import encoded
from object_detection._src.inference.image_files import read_image

RESULTS = "predictions.json"
_COLUMNS = ["image_id", "file_name", "category_id", "category_name", "bbox", "score"]
_OPTIONAL_COLUMNS = ("frame", "segmentation")
_PICTURE_TRAITS = ("size", "mode", "info", "quantization")
_OUR_CODEC, _SOUND_TRACK = b"mp4v", b"soun" + bytes(12)  # As an MP4's index names them.


def drawing_bytes(picture: Image.Image, path: str) -> bytes:
    return encoded(picture, "PNG" if path.lower().endswith(".png") else "JPEG")


class UnmarkedPredictions:
    """Recognizes by their content the files that 0.2.0's `predict` wrote, with no marker."""

    def __init__(self, out: str, sources: Sequence[InputFile]) -> None:
        self._out, self._results = out, files.join(out, RESULTS)
        # By a drawing's path. Of a.bmp and a.png, 0.2.0 drew whichever came first as a.png.
        self._inputs: dict[str, list[str]] = collections.defaultdict(list)
        for source in sources:
            for name in {source.drawing, usual_drawing(source.file_name)}:
                self._inputs[path_of(out, name)].append(source.path)

    def is_ours(self, path: str) -> bool:
        if self._with_detections is None:
            return False
        if path == self._results:  # Anyone may write "[]", so its pictures must speak for it.
            return bool(self._with_detections) or any(map(self._is_drawing, self._inputs))
        return self._is_drawing(path)

    @functools.cached_property
    def _with_detections(self) -> set[str] | None:
        """The drawings that the results list, or None unless those are ours and unmarked."""
        if RESULTS in (claims_in(self._out) or {}):
            return None
        try:
            rows = json.loads(content := files.read(self._results))
            layouts = ([key for key in row if key not in _OPTIONAL_COLUMNS] for row in rows)
            if json.dumps(list(rows)).encode() != content or any(x != _COLUMNS for x in layouts):
                return None
            return {path_of(self._out, usual_drawing(row["file_name"])) for row in rows}
        except (OSError, ValueError, TypeError):
            return None

    def _is_drawing(self, path: str) -> bool:
        is_drawn_from = _is_video_of if video.is_video(path) else _is_picture_of
        has_detections = path in (self._with_detections or ())
        try:
            return any(
                is_drawn_from(path, original, has_detections=has_detections)
                for original in self._inputs.get(path, ())
            )
        except (OSError, UserError, Image.DecompressionBombError):
            return False


def _is_picture_of(path: str, original: str, *, has_detections: bool) -> bool:
    content = files.read(path)
    undrawn = drawing_bytes(Image.fromarray(read_image(original)), path)
    if not has_detections:
        return content == undrawn
    ours, there = Image.open(io.BytesIO(undrawn)), Image.open(io.BytesIO(content))
    return all(getattr(ours, name, None) == getattr(there, name, None) for name in _PICTURE_TRAITS)


def _is_video_of(path: str, original: str, *, has_detections: bool) -> bool:
    content = files.read(path)
    is_encoded_as_ours = _OUR_CODEC in content and _SOUND_TRACK not in content
    if has_detections or not is_encoded_as_ours:
        return is_encoded_as_ours
    with tempfile.TemporaryDirectory() as scratch, video.opened(original) as clip:
        with clip.writer(undrawn := files.join(scratch, "undrawn.mp4")) as write:
            for frame in clip.frames():
                write(frame)
        return content == files.read(undrawn)
