"""Tensor helpers that tutorials call."""

# Not as `tf`: one tutorial replaces this module's attribute of that name.
import tensorflow

from object_detection._src.ops import boxes as box_ops


def reframe_box_masks_to_image_masks(
    box_masks: tensorflow.Tensor,
    boxes: tensorflow.Tensor,
    image_height: int,
    image_width: int,
    resize_method: str = "bilinear",
) -> tensorflow.Tensor:
    """Pastes masks that cover their boxes into masks that cover the image.

    Args:
        box_masks: [N, h, w], as a model gives them.
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
        image_height: In pixels.
        image_width: In pixels.
        resize_method: "bilinear" or "nearest". uint8 masks always take the nearest.

    Returns:
        [N, image_height, image_width], of the masks' type.

    Example:
        masks = ops.reframe_box_masks_to_image_masks(box_masks, boxes, 480, 640) > 0.5
    """
    masks = tensorflow.convert_to_tensor(box_masks)
    boxes = tensorflow.cast(tensorflow.reshape(boxes, [-1, 4]), tensorflow.float32)
    low, high = tensorflow.split(boxes, 2, axis=1)
    boxes = tensorflow.concat([low, tensorflow.maximum(high, low + 1e-4)], axis=1)
    # Seen from its box, the image is a window that reaches past the mask.
    windows = box_ops.relative_to(tensorflow.constant([0.0, 0.0, 1.0, 1.0]), boxes)
    pasted = tensorflow.image.crop_and_resize(
        masks[..., tensorflow.newaxis],
        windows,
        tensorflow.range(tensorflow.shape(boxes)[0]),
        [image_height, image_width],
        method="nearest" if masks.dtype == tensorflow.uint8 else resize_method,
    )
    return tensorflow.cast(pasted[..., 0], masks.dtype)
