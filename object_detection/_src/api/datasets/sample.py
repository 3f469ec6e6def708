"""Defines `Sample`, one image of a `Dataset` with its labels."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.errors import UserError
from object_detection._src.data.images.codec import BadImageError, decode_upright
from object_detection._src.data.ingest.labelled_data import LabelledData
from object_detection._src.data.ingest.pictures import read_image_bytes
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.records.record_images import keypoints_of, masks_of
from object_detection._src.inference import drawing
from object_detection._src.structures.masks import CroppedMask, CroppedMasks


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """One image of a `Dataset` with its labelled objects, in the array formats of `Detections`.

    A notebook displays the labels drawn on the image. Crowds and ignored regions are not included.

    Attributes:
        path: The image's path within its data set, or a name for an image in memory.
        splits: The splits that the image is in, such as ("train",).
        names: Each object's class name.
        image: [H, W, 3]: the RGB image, with its EXIF orientation applied.
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the height and width of `image`.
        keypoints: [N, K, 2]: y, x, as fractions of the image, or NaN where a keypoint is not
            labelled. None if the data set has no keypoints.
        keypoint_names: The names of the K keypoints.
    """

    path: str
    splits: tuple[str, ...]
    names: list[str]
    image: NDArray[np.uint8] = field(repr=False)
    boxes: NDArray[np.float64] = field(repr=False)
    keypoints: NDArray[np.float64] | None = field(repr=False)
    keypoint_names: Sequence[str] = field(repr=False)
    _cropped_masks: CroppedMasks | None = field(repr=False)
    _marks: Sequence[drawing.Mark] = field(repr=False)

    @property
    def xyxy(self) -> NDArray[np.float64]:
        """The boxes [N, 4] as xmin, ymin, xmax, ymax, in pixels of `image`."""
        height, width = self.image.shape[:2]
        return self.boxes[:, [1, 0, 3, 2]] * np.array([width, height, width, height])

    @functools.cached_property
    def masks(self) -> NDArray[np.bool_] | None:
        """The masks [N, H, W], or None if no object has one. An object without a mask has zeros."""
        if self._cropped_masks is None:
            return None
        return np.asarray(self._cropped_masks)

    def draw(self) -> Image.Image:
        """Returns a copy of the image, at its original size, with the labels drawn on it."""
        return drawing.marked(Image.fromarray(self.image), self._marks)

    def _repr_png_(self) -> bytes:
        """Returns the drawing as a PNG, for display in a notebook."""
        return drawing.encoded(drawing.marked(drawing.as_panel(self.image), self._marks))


def loaded_sample(checked: CheckedSample, data: LabelledData) -> Sample:
    """Decodes one image of `data`, and returns it with its objects."""
    checked = checked.without_crowds()
    try:
        image = decode_upright(read_image_bytes(checked.entry, checked.folder))
    except BadImageError as error:
        raise UserError(
            f"The image {checked.path} can no longer be read: {error.detail}. Restore the file, "
            "or create the `Dataset` again."
        ) from None
    ids = [data.ids[shape.name] for shape in checked.shapes]
    masks = _masks(checked)
    keypoints = None
    keypoint_names: Sequence[str] = ()
    edges = []
    if data.skeleton:
        keypoint_names = data.skeleton.names
        keypoints = keypoints_of(checked, keypoint_names)
        index_of = keypoint_names.index
        edges = [(index_of(start), index_of(end)) for start, end in data.skeleton.edges]
    marks = []
    for row, box in enumerate(checked.boxes):
        mark = drawing.Mark(box, ids[row], data.names[ids[row]])
        if masks is not None:
            mark = mark._replace(mask=masks[row])
        if keypoints is not None:
            mark = mark._replace(keypoints=keypoints[row], edges=edges)
        marks.append(mark)
    return Sample(
        path=checked.path,
        splits=tuple(sorted(checked.entry.splits)),
        names=[data.names[id_] for id_ in ids],
        image=np.require(image, requirements="W"),
        boxes=checked.boxes,
        keypoints=keypoints,
        keypoint_names=keypoint_names,
        _cropped_masks=masks,
        _marks=marks,
    )


def _masks(checked: CheckedSample) -> CroppedMasks | None:
    """Returns a mask for each of an image's objects, or None if no object has a mask.

    If only some objects have masks, the others get all-zero masks.
    """
    if all(shape.outline is None for shape in checked.shapes):
        return None
    size = checked.picture.size
    masks = list(masks_of(checked))
    for row, shape in enumerate(checked.shapes):
        if shape.outline is None:
            masks[row] = CroppedMask.empty(size)
    return CroppedMasks(masks, size)
