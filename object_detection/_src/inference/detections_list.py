"""Defines the list of `Detections` that a notebook displays as pictures."""

import base64
import html
from typing import SupportsIndex, overload

from object_detection._src.inference import drawing
from object_detection._src.inference.detections import Detections, thumbnail

_MAX_PICTURES = 12  # Each picture is stored in the notebook's file.
_PICTURE_SIDE = 320  # In pixels.


class DetectionsList(list[Detections]):
    """The detections in several images. It is a list, which a notebook displays as pictures."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Detections: ...
    @overload
    def __getitem__(self, index: slice) -> "DetectionsList": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Detections | DetectionsList":
        if isinstance(index, slice):
            return DetectionsList(super().__getitem__(index))
        return super().__getitem__(index)

    def _repr_html_(self) -> str | None:
        """Returns an HTML grid of the first images with their boxes, or None to display as text."""
        shown = self[:_MAX_PICTURES]
        if not shown or not all(isinstance(each, Detections) for each in shown):
            return None
        figures = "".join(map(_figure, shown))
        grid = f'<div style="display:flex;flex-wrap:wrap;gap:8px">{figures}</div>'
        if len(shown) == len(self):
            return grid
        return (
            f"{grid}<p>The first {len(shown)} of {len(self):,} images. For more, take a slice such "
            f"as <code>[{len(shown)}:{2 * len(shown)}]</code>.</p>"
        )


def _figure(found: Detections) -> str:
    """Returns an HTML figure of one image with its detections, and their summary as the caption."""
    jpeg = base64.b64encode(drawing.encoded(thumbnail(found, _PICTURE_SIDE), "JPEG")).decode()
    caption = html.escape(repr(found).removeprefix("<").removesuffix(">"))
    return (
        f'<figure style="margin:0;width:{_PICTURE_SIDE}px">'
        f'<img src="data:image/jpeg;base64,{jpeg}" alt="">'
        f'<figcaption style="overflow-wrap:anywhere">{caption}</figcaption></figure>'
    )
