"""The tensor operations of upstream's `utils.ops` that tutorials call."""

# Not imported as `tf`, because one tutorial overwrites this module's `tf` attribute.
import tensorflow

from object_detection._src.ops import boxes as box_ops


def reframe_box_masks_to_image_masks(
    box_masks: tensorflow.Tensor,
    boxes: tensorflow.Tensor,
    image_height: int,
    image_width: int,
    resize_method: str = "bilinear",
) -> tensorflow.Tensor:
    """Resizes each box-relative mask to its box, and pastes it into a mask of the whole image.

    Args:
        box_masks: [N, h, w], one mask per box, as a model outputs them.
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
        image_height: In pixels.
        image_width: In pixels.
        resize_method: "bilinear" or "nearest". uint8 masks always use "nearest".

    Returns:
        [N, image_height, image_width], with the dtype of `box_masks`.

    Example:
        masks = ops.reframe_box_masks_to_image_masks(box_masks, boxes, 480, 640) > 0.5
    """
    masks = tensorflow.convert_to_tensor(box_masks)
    boxes = tensorflow.cast(tensorflow.reshape(boxes, [-1, 4]), tensorflow.float32)
    low, high = tensorflow.split(boxes, 2, axis=1)
    boxes = tensorflow.concat([low, tensorflow.maximum(high, low + 1e-4)], axis=1)
    # In coordinates relative to a box, the image is a crop window that extends beyond the mask.
    windows = box_ops.relative_to(tensorflow.constant([0.0, 0.0, 1.0, 1.0]), boxes)
    if masks.dtype == tensorflow.uint8:
        resize_method = "nearest"
    pasted = tensorflow.image.crop_and_resize(
        masks[..., tensorflow.newaxis],
        windows,
        tensorflow.range(tensorflow.shape(boxes)[0]),
        [image_height, image_width],
        method=resize_method,
    )
    return tensorflow.cast(pasted[..., 0], masks.dtype)
