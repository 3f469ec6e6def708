"""Applies the trainer's augmentations to one image's tensors, for previews and custom loops.

Example:
    tensors = {"image": image[tf.newaxis], "groundtruth_boxes": boxes}
    options = [(preprocessor.random_horizontal_flip, {"probability": 1.0})]
    tensors = preprocessor.preprocess(tensors, options)

Each augmentation can also be called directly, as in `random_horizontal_flip(image, boxes)`, with an
image [H, W, 3]. `builders.preprocessor_builder` makes the options from a config.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.compat.inputs.step_function import TENSOR_KEYS, StepFunction
from object_detection._src.structures.standard_fields import InputDataFields as Keys

__getattr__ = other_names(
    __name__, "This module has only the augmentations that data_augmentation_options supports."
)
Function = Callable[..., Any]
ArgumentMap = Mapping[Function, Sequence[str | None]]

# Arguments that several functions share, in upstream's order.
_OBJECTS = "boxes labels label_weights label_confidences multiclass_scores"
_CROP = {
    "min_object_covered": 1.0,
    "aspect_ratio_range": (0.75, 1.33),
    "area_range": (0.1, 1.0),
    "overlap_thresh": 0.3,
    "clip_boxes": True,
    "random_coef": 0.0,
}
_PAD_RATIOS = {"min_padded_size_ratio": (1.0, 1.0), "max_padded_size_ratio": (2.0, 2.0)}
# An SSD crop has one value of each option for each of its operations.
_SSD_OVERLAPS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_SSD_CROP = {
    "min_object_covered": _SSD_OVERLAPS,
    "aspect_ratio_range": ((0.5, 2.0),) * 7,
    "area_range": ((0.1, 1.0),) * 7,
    "overlap_thresh": _SSD_OVERLAPS,
    "clip_boxes": (True,) * 7,
    "random_coef": (0.15,) * 7,
}
_BILINEAR = tf.compat.v1.image.ResizeMethod.BILINEAR

# Flips, rotation and resizing.
random_horizontal_flip = StepFunction(
    "random_horizontal_flip",
    "image boxes masks keypoints keypoint_visibilities",
    keypoint_flip_permutation=None,
    probability=0.5,
    seed=None,
)
random_vertical_flip = StepFunction(
    "random_vertical_flip",
    "image boxes masks keypoints",
    keypoint_flip_permutation=None,
    probability=0.5,
    seed=None,
)
random_rotation90 = StepFunction(
    "random_rotation90",
    "image boxes masks keypoints",
    keypoint_rot_permutation=None,
    probability=0.5,
    seed=None,
)
random_image_scale = StepFunction(
    "random_image_scale", "image masks", min_scale_ratio=0.5, max_scale_ratio=2.0, seed=None
)
random_downscale_to_target_pixels = StepFunction(
    "random_downscale_to_target_pixels",
    "image masks",
    min_target_pixels=300_000,
    max_target_pixels=800_000,
    random_coef=0.0,
    seed=None,
)
resize_image = StepFunction(
    "resize_image",
    "image masks",
    new_height=600,
    new_width=1024,
    method=_BILINEAR,
    align_corners=False,
)
random_resize_method = StepFunction("random_resize_method", "image", target_size=None)
random_self_concat_image = StepFunction(
    "random_self_concat_image",
    f"image {_OBJECTS}",
    concat_vertical_probability=0.1,
    concat_horizontal_probability=0.1,
    seed=None,
)
autoaugment_image = StepFunction("autoaugment_image", "image boxes", policy_name="v0")

# Cropping and padding.
random_crop_image = StepFunction(
    "random_crop_image",
    f"image {_OBJECTS} masks mask_weights keypoints keypoint_visibilities",
    **_CROP,
    seed=None,
)
random_pad_image = StepFunction(
    "random_pad_image",
    "image boxes masks keypoints",
    min_image_size=None,
    max_image_size=None,
    pad_color=None,
    center_pad=False,
    seed=None,
)
random_absolute_pad_image = StepFunction(
    "random_absolute_pad_image",
    "image boxes masks keypoints",
    max_height_padding=None,
    max_width_padding=None,
    pad_color=None,
    seed=None,
)
random_crop_pad_image = StepFunction(
    "random_crop_pad_image", f"image {_OBJECTS}", **_CROP, **_PAD_RATIOS, pad_color=None, seed=None
)
random_crop_to_aspect_ratio = StepFunction(
    "random_crop_to_aspect_ratio",
    f"image {_OBJECTS} masks keypoints",
    aspect_ratio=1.0,
    overlap_thresh=0.3,
    clip_boxes=True,
    center_crop=False,
    seed=None,
)
ssd_random_crop = StepFunction(
    "ssd_random_crop", f"image {_OBJECTS} masks keypoints", **_SSD_CROP, seed=None
)
ssd_random_crop_pad = StepFunction(
    "ssd_random_crop_pad",
    f"image {_OBJECTS}",
    **{name: values[1:] for name, values in _SSD_CROP.items()},
    **{name: (ratios,) * 6 for name, ratios in _PAD_RATIOS.items()},
    pad_color=(None,) * 6,
    seed=None,
)
ssd_random_crop_fixed_aspect_ratio = StepFunction(
    "ssd_random_crop_fixed_aspect_ratio",
    f"image {_OBJECTS} masks keypoints",
    min_object_covered=_SSD_OVERLAPS,
    aspect_ratio=1.0,
    **{
        name: _SSD_CROP[name]
        for name in ("area_range", "overlap_thresh", "clip_boxes", "random_coef")
    },
    seed=None,
)
ssd_random_crop_pad_fixed_aspect_ratio = StepFunction(
    "ssd_random_crop_pad_fixed_aspect_ratio",
    f"image {_OBJECTS} masks keypoints",
    **({"min_object_covered": _SSD_OVERLAPS, "aspect_ratio": 1.0} | _SSD_CROP),
    **_PAD_RATIOS,
    seed=None,
)
random_square_crop_by_scale = StepFunction(
    "random_square_crop_by_scale",
    "image boxes labels label_weights label_confidences masks keypoints",
    max_border=128,
    scale_min=0.6,
    scale_max=1.3,
    num_scales=8,
    seed=None,
)
random_scale_crop_and_pad_to_square = StepFunction(
    "random_scale_crop_and_pad_to_square",
    "image boxes labels label_weights masks keypoints label_confidences",
    scale_min=0.1,
    scale_max=2.0,
    output_size=512,
    resize_method=_BILINEAR,
    seed=None,
)
random_zoom = StepFunction(
    "random_zoom", f"image {_OBJECTS} masks keypoints", min_scale=0.75, max_scale=1.33, seed=None
)
random_affine = StepFunction(
    "random_affine",
    f"image {_OBJECTS} masks keypoints",
    max_rotation_degrees=0.0,
    max_shear_degrees=0.0,
    probability=0.5,
    seed=None,
)

# Pixel values.
random_adjust_brightness = StepFunction(
    "random_adjust_brightness", "image", max_delta=0.2, seed=None
)
random_adjust_contrast = StepFunction(
    "random_adjust_contrast", "image", min_delta=0.8, max_delta=1.25, seed=None
)
random_adjust_saturation = StepFunction(
    "random_adjust_saturation", "image", min_delta=0.8, max_delta=1.25, seed=None
)
random_adjust_hue = StepFunction("random_adjust_hue", "image", max_delta=0.02, seed=None)
random_distort_color = StepFunction("random_distort_color", "image", color_ordering=0)
adjust_gamma = StepFunction("adjust_gamma", "image", gamma=1.0, gain=1.0)
random_pixel_value_scale = StepFunction(
    "random_pixel_value_scale", "image", minval=0.9, maxval=1.1, seed=None
)
random_rgb_to_gray = StepFunction("random_rgb_to_gray", "image", probability=0.1, seed=None)
random_jpeg_quality = StepFunction(
    "random_jpeg_quality",
    "image",
    min_jpeg_quality=0,
    max_jpeg_quality=100,
    random_coef=0.0,
    seed=None,
)
random_black_patches = StepFunction(
    "random_black_patches",
    "image",
    max_black_patches=10,
    probability=0.5,
    size_to_image_ratio=0.1,
    random_seed=None,
)
random_patch_gaussian = StepFunction(
    "random_patch_gaussian",
    "image",
    min_patch_size=1,
    max_patch_size=250,
    min_gaussian_stddev=0.0,
    max_gaussian_stddev=1.0,
    random_coef=0.0,
    seed=None,
)
normalize_image = StepFunction(
    "normalize_image",
    "image",
    original_minval=None,
    original_maxval=None,
    target_minval=None,
    target_maxval=None,
)
subtract_channel_mean = StepFunction("subtract_channel_mean", "image", means=None)

# Ground truth only.
random_jitter_boxes = StepFunction(
    "random_jitter_boxes", "boxes", ratio=0.05, jitter_mode="default", seed=None
)
drop_label_probabilistically = StepFunction(
    "drop_label_probabilistically",
    f"{_OBJECTS} masks keypoints",
    dropped_label=None,
    drop_probability=0.0,
    seed=None,
)
remap_labels = StepFunction("remap_labels", "labels", original_labels=None, new_label=None)

_STEP_FUNCTIONS = [value for value in globals().values() if isinstance(value, StepFunction)]


def get_default_func_arg_map(
    include_label_weights: bool = True,
    include_label_confidences: bool = False,
    include_multiclass_scores: bool = False,
    include_instance_masks: bool = False,
    include_instance_mask_weights: bool = False,
    include_keypoints: bool = False,
    include_keypoint_visibilities: bool = False,
    include_dense_pose: bool = False,
    include_keypoint_depths: bool = False,
) -> dict[Function, tuple[str | None, ...]]:
    """Builds a `func_arg_map` for `preprocess`, which selects the tensors that are augmented.

    The dict maps each built-in augmentation function to a tuple of `tensor_dict` keys, one for each
    tensor that the function can augment. The image, boxes and classes are always included. Each
    `include_*` flag adds another field. An excluded field has None in place of its key.
    """
    if include_dense_pose:
        raise UserError("DensePose augmentation is not supported. Leave out include_dense_pose.")
    is_included = {
        "label_weights": include_label_weights,
        "label_confidences": include_label_confidences,
        "multiclass_scores": include_multiclass_scores,
        "masks": include_instance_masks,
        "mask_weights": include_instance_mask_weights,
        "keypoints": include_keypoints,
        "keypoint_visibilities": include_keypoint_visibilities,
        "keypoint_depths": include_keypoint_depths,
        "keypoint_depth_weights": include_keypoint_depths,
    }
    keys = {name: key for name, key in TENSOR_KEYS.items() if is_included.get(name, True)}
    return {
        function: tuple(map(keys.get, _all_tensor_names(function))) for function in _STEP_FUNCTIONS
    }


@tf.autograph.experimental.do_not_convert
def preprocess(
    tensor_dict: dict[str, Any],
    preprocess_options: Iterable[tuple[Function, Mapping[str, Any]]],
    func_arg_map: ArgumentMap | None = None,
    preprocess_vars_cache: None = None,
) -> dict[str, Any]:
    """Applies augmentations in order to one image and its ground truth.

    Args:
        tensor_dict: A dict of tensors, with the keys that `InputDataFields` defines. The image is
            [1, H, W, 3] from 0 to 255, boxes are [N, 4] in normalized ymin, xmin, ymax, xmax, masks
            are [N, H, W], and keypoints are [N, K, 2] in normalized y and x.
        preprocess_options: Pairs of an augmentation function and its keyword options.
        func_arg_map: Maps each function to the `tensor_dict` keys of its tensor arguments. A custom
            function needs an entry, and must return its tensors in the order of those keys. If this
            is None, the image, boxes, classes, masks and keypoints are augmented, along with their
            weights, confidences, visibilities and depths. The multiclass scores are not.
        preprocess_vars_cache: Must be None.

    Returns:
        `tensor_dict`, in which the augmented tensors have replaced the original tensors.
    """
    if preprocess_vars_cache is not None:
        raise UserError(
            "preprocess_vars_cache is not supported. To repeat an augmentation's random choices, "
            "call tf.random.set_seed before each call of preprocess."
        )
    if func_arg_map is None:
        # The decoder's multiclass scores are flat, and not yet one row for each object.
        func_arg_map = get_default_func_arg_map(
            include_label_confidences=True,
            include_instance_masks=True,
            include_instance_mask_weights=True,
            include_keypoints=True,
            include_keypoint_visibilities=True,
            include_keypoint_depths=True,
        )
    tensors = dict(tensor_dict)
    if Keys.image in tensors:
        tensors[Keys.image] = _only_image(tf.convert_to_tensor(tensors[Keys.image]))
    for function, options in preprocess_options:
        if function not in func_arg_map:
            raise UserError(
                f"The function {function!r} is not in func_arg_map. Add it there, with the keys "
                "of its tensors."
            )
        tensors |= _apply(function, options, func_arg_map[function], tensors)
    if Keys.image in tensors:
        tensors[Keys.image] = tensors[Keys.image][tf.newaxis]
    tensor_dict.update(tensors)
    return tensor_dict


def _all_tensor_names(function: StepFunction) -> list[str]:
    """Returns the names of all tensors that can be augmented, which are the keys of `TENSOR_KEYS`.

    The names of `function`'s own tensor arguments come first.
    """
    return list(dict.fromkeys([*function.tensor_names, *TENSOR_KEYS]))


def _only_image(images: tf.Tensor) -> tf.Tensor:
    """Removes the batch axis from `images` [1, H, W, C]. Raises `UserError` for other shapes."""
    if images.shape.rank != 4 or images.shape[0] not in (1, None):
        raise UserError(
            f"The image in tensor_dict has shape {images.shape}, but must be [1, H, W, 3]. "
            "Pass one image, with a batch axis from tf.expand_dims(image, 0)."
        )
    return tf.squeeze(images, 0)


def _apply(
    function: Function,
    options: Mapping[str, Any],
    keys: Sequence[str | None],
    tensors: Mapping[str, Any],
) -> dict[str, Any]:
    """Applies one augmentation function, and returns a dict of the augmented tensors.

    `keys` selects the entries of `tensors` that the function receives, and `options` are its
    keyword options. The result uses the same keys as `tensors`.
    """
    if isinstance(function, StepFunction):
        named_keys = zip(_all_tensor_names(function), keys, strict=False)
        present = {name: key for name, key in named_keys if key and key in tensors}
        augmented = function.apply({name: tensors[key] for name, key in present.items()}, options)
        return {key: augmented[name] for name, key in present.items()}
    for key in filter(None, keys):
        if key not in tensors:
            raise UserError(
                f"The function {function!r} needs the tensor {key}, which is not in tensor_dict."
            )
    results = function(*(tensors.get(key or "") for key in keys), **options)
    if not isinstance(results, list | tuple):
        results = [results]
    return dict(zip(filter(None, keys), results, strict=False))
