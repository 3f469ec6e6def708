"""An editor for drawing boxes in Google Colab. The module can also be imported outside Colab."""

import base64
import importlib
import importlib.resources
import json
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from object_detection._src.base.errors import UserError
from object_detection._src.inference.drawing import encoded
from object_detection._src.inference.image_files import ImageLike, read_image


def annotate(
    imgs: Sequence[ImageLike],
    box_storage_pointer: list[Any],
    callbackId: str | None = None,  # noqa: N803
) -> None:
    """Shows images in Colab, for the user to draw boxes on.

    Args:
        imgs: The images, in any form that `read_image` takes.
        box_storage_pointer: A list that is filled when the user clicks Submit. It then holds an
            array [N, 4] for each image, in normalized ymin, xmin, ymax, xmax.
        callbackId: The name of the callback to register with Colab. The default is a random name.

    Example:
        boxes = []
        colab_utils.annotate(images, box_storage_pointer=boxes)
    """
    try:
        output = importlib.import_module("google.colab.output")
        display = importlib.import_module("IPython.display")
    except ImportError:
        raise UserError(
            "This editor needs Colab. Elsewhere, write the boxes into the list yourself, or label "
            "the images with a tool such as CVAT and give its export to object_detection.fit."
        ) from None

    def store_boxes(boxes_by_image: list[list[list[float]]]) -> None:
        box_storage_pointer[:] = [
            np.array(boxes, np.float32).reshape(-1, 4) for boxes in boxes_by_image
        ]

    name = callbackId or uuid.uuid4().hex
    output.register_callback(name, store_boxes)
    jpegs = (encoded(Image.fromarray(read_image(image)), "JPEG") for image in imgs)
    sources = [f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs]
    editor = (
        importlib.resources.files("object_detection.utils").joinpath("box_editor.js").read_text()
    )
    display.display(
        display.Javascript(f"{editor}\neditBoxes({json.dumps(sources)}, {json.dumps(name)});")
    )
