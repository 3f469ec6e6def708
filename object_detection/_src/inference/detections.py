"""What a detector found in one image."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.inference.drawing import Mark, as_panel, encoded, marked


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects that were found in one image, best first. A notebook shows it as a picture.

    Attributes:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the upright image.
        scores: [N], from 0 to 1.
        classes: [N]: label-map ids, from 1.
        names: Each object's class name, or its id as text if the model has no label map.
        masks: [N, H, W], or None if the model has none.
        image: [H, W, 3]: the upright RGB image.

    Example:
        found = detector.predict("photo.jpg")
        pixels = found.boxes * (found.image.shape[:2] * 2)
        found.draw().save("found.jpg")
    """

    boxes: NDArray[np.float32]
    scores: NDArray[np.float32]
    classes: NDArray[np.int64]
    names: list[str]
    masks: NDArray[np.bool_] | None = field(repr=False)
    image: NDArray[np.uint8] = field(repr=False)

    def __len__(self) -> int:
        return len(self.scores)

    def draw(self) -> Image.Image:
        """Returns the image at its own size, with the detections on it."""
        return marked(Image.fromarray(self.image), self._marks())

    def _repr_png_(self) -> bytes:
        return encoded(marked(as_panel(self.image), self._marks()))

    def _marks(self) -> list[Mark]:
        captions = [
            f"{name} {score:.0%}" for name, score in zip(self.names, self.scores, strict=True)
        ]
        masks = [None] * len(self) if self.masks is None else self.masks
        return list(map(Mark, self.boxes, self.classes, captions, masks))
