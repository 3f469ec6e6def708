"""Builds a single augmentation function from the config's `data_augmentation_options` list."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from object_detection._src.config.settings import chosen, enum_name, require
from object_detection._src.loader.augment import (
    affine,
    annotations,
    auto_augment,
    color,
    geometry,
    windows,
)
from object_detection._src.loader.augment.compose import compose, on_floats, one_of, random_apply
from object_detection._src.loader.augment.windows import CropRule, Pair
from object_detection._src.loader.resizers import METHODS, FixedShape, Resizer
from object_detection._src.loader.sample import Augmentation, Random, Sample
from object_detection.protos.preprocessor_pb2 import PreprocessingStep

# Each of the SSD paper's crops requires one of these minimum overlaps with an object.
_SSD_OVERLAPS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_SSD_ASPECT_RATIOS = (0.5, 2.0)
_RESOLUTION_DEPENDENT_STEPS = (
    "autoaugment_image",
    "random_absolute_pad_image",
    "random_image_scale",
    "random_jpeg_quality",
    "random_pad_image",
    "random_patch_gaussian",
    "random_pixel_value_scale",
    "random_square_crop_by_scale",
)
_COLOR_STEPS = (
    "random_adjust_brightness",
    "random_adjust_contrast",
    "random_adjust_saturation",
    "random_adjust_hue",
    "random_distort_color",
)


def build_augmentation(steps: Sequence[PreprocessingStep]) -> Augmentation:
    """Returns an augmentation that applies the configured steps in order."""
    built = []
    for index, step in enumerate(steps):
        name, options = chosen(step, f"data_augmentation_options[{index}]")
        built.append(BUILDERS[name](options))
    return compose(built)


def split_at_resizing(
    steps: Sequence[PreprocessingStep], resizer: Resizer
) -> tuple[Sequence[PreprocessingStep], Sequence[PreprocessingStep]]:
    """Splits the augmentation steps into those to run before resizing and those to run after.

    With a `FixedShape` resizer that outputs RGB, the colour augmentations at the end of the list
    run after resizing, when all images have the same size. With any other resizer, all steps run
    before resizing, because colour augmentations need three channels and would also tint any
    padding.
    """
    count = len(steps)
    if isinstance(resizer, FixedShape) and not resizer.grayscale:
        while count and _step_name(steps[count - 1]) in _COLOR_STEPS:
            count -= 1
    return steps[:count], steps[count:]


def mosaic_probability(steps: Sequence[PreprocessingStep]) -> float:
    """Returns the highest probability of any `random_mosaic` step, or 0 if there is none."""
    mosaics = (step.random_mosaic for step in steps if step.HasField("random_mosaic"))
    return max((mosaic.probability for mosaic in mosaics), default=0.0)


def most_images_joined(steps: Sequence[PreprocessingStep]) -> int:
    """Returns the largest number of images that the steps can combine into one training image."""
    joining = ("random_mosaic", "random_self_concat_image")
    return 4 ** sum(_step_name(step) in joining for step in steps)


def keeps_pixel_range(steps: Sequence[PreprocessingStep]) -> bool:
    """Returns whether pixel values stay between 0 and 255 through all of the steps."""
    rescaling = ("normalize_image", "subtract_channel_mean")
    return not any(_step_name(step) in rescaling for step in steps)


def works_at_any_scale(steps: Sequence[PreprocessingStep]) -> bool:
    """Returns whether all augmentation steps are independent of the image's resolution.

    If they are, images can be decoded at a reduced size.
    """
    return not any(_step_name(step) in _RESOLUTION_DEPENDENT_STEPS for step in steps)


def _step_name(step: PreprocessingStep) -> str | None:
    return step.WhichOneof("preprocessing_step")


def _repeated_field(options: Any, field: str, count: int, default: tuple[float, ...] = ()) -> Any:
    """Returns the values of a repeated proto field, or `default` if the field is empty.

    Raises an error unless the field is empty or has exactly `count` values.
    """
    values = tuple(getattr(options, field))
    require(
        len(values) in (0, count), field, f"the field has {len(values)} values, but needs {count}."
    )
    return values or default


def _flip_or_rotation(probability: float, step: Augmentation, order: Sequence[int]) -> Augmentation:
    """Returns an augmentation that applies the flip or rotation `step` with `probability`.

    Whenever `step` is applied, the keypoints are also permuted by `order`.
    """
    permute = partial(geometry.permute_keypoints, order=list(order))
    return random_apply(probability, compose([step, permute]))


def _crop_rule(options: Any, aspect_ratios: Pair | None = None) -> CropRule:
    """Builds a `CropRule` from a crop's options. `aspect_ratios` overrides the options' range."""
    rule = CropRule(
        min_object_covered=options.min_object_covered,
        aspect_ratios=aspect_ratios or (options.min_aspect_ratio, options.max_aspect_ratio),
        areas=(options.min_area, options.max_area),
        min_visible=options.overlap_thresh,
        clip=options.clip_boxes,
        skip_probability=options.random_coef,
    )
    problem = "each operation needs an area range and an aspect ratio range, with values above 0."
    require(min(*rule.aspect_ratios, *rule.areas) > 0, "operations", problem)
    return rule


def _ssd_rules(options: Any, aspect_ratios: Pair | None = None) -> list[CropRule]:
    """Returns a `CropRule` for each of `options.operations`, or SSD's defaults if it has none."""
    if options.operations:
        return [_crop_rule(operation, aspect_ratios) for operation in options.operations]
    return [
        CropRule(
            min_object_covered=overlap,
            aspect_ratios=aspect_ratios or _SSD_ASPECT_RATIOS,
            areas=(0.1, 1.0),
            min_visible=overlap,
            clip=True,
            skip_probability=0.15,
        )
        for overlap in _SSD_OVERLAPS
    ]


def _pad_ratios(options: Any) -> dict[str, Any]:
    """Returns the bounds on a padded image's size, as keyword arguments of the padding steps."""
    return {
        "min_ratios": _repeated_field(options, "min_padded_size_ratio", 2, (1.0, 1.0)),
        "max_ratios": _repeated_field(options, "max_padded_size_ratio", 2, (2.0, 2.0)),
    }


def _pad_image(options: Any) -> Augmentation:
    """Builds `random_pad_image`. Without a maximum size, the limit is twice the image's size."""
    min_size = (options.min_image_height, options.min_image_width)
    max_size = (options.max_image_height, options.max_image_width)
    fill = _repeated_field(options, "pad_color", 3)

    def apply(sample: Sample, random: Random) -> Sample:
        if all(max_size):
            return windows.pad(sample, random, min_size=min_size, max_size=max_size, color=fill)
        return windows.pad(sample, random, min_size=min_size, max_size=2 * sample.size, color=fill)

    return apply


def _crop_pad(options: Any, fill: Sequence[float]) -> Augmentation:
    """Builds a random crop followed by random padding in the colour `fill`."""
    rules = [_crop_rule(options)]
    return partial(windows.crop_and_pad, rules=rules, **_pad_ratios(options), color=fill)


def _ssd_crop_pad(options: Any) -> Augmentation:
    if options.operations:
        return one_of(
            [
                _crop_pad(op, (op.pad_color_r, op.pad_color_g, op.pad_color_b))
                for op in options.operations
            ]
        )
    rules = _ssd_rules(options)[1:]  # Upstream leaves out the crop that asks for no overlap.
    return partial(
        windows.crop_and_pad, rules=rules, min_ratios=(1.0, 1.0), max_ratios=(2.0, 2.0), color=()
    )


def _ssd_crop_fixed(options: Any) -> Augmentation:
    """Builds `ssd_random_crop_fixed_aspect_ratio`."""
    ratio = options.aspect_ratio
    crop = partial(windows.crop, rules=_ssd_rules(options, (ratio, ratio)))
    # If the first crop is skipped, the image still has its own aspect ratio.
    crop_to_ratio = partial(windows.crop_to_aspect_ratio, ratio=ratio, min_visible=0.3, clip=True)
    return compose([crop, crop_to_ratio])


def _ssd_crop_pad_fixed(options: Any) -> Augmentation:
    """Builds `ssd_random_crop_pad_fixed_aspect_ratio`."""
    pad = partial(windows.pad_to_aspect_ratio, ratio=options.aspect_ratio, **_pad_ratios(options))
    return compose([partial(windows.crop, rules=_ssd_rules(options)), pad])


def _distort_color(options: Any) -> Augmentation:
    require(options.color_ordering in (0, 1), "color_ordering", "the value must be 0 or 1.")
    brightness = partial(color.brightness, max_delta=32 / 255)
    contrast = partial(color.contrast, low=0.5, high=1.5)
    saturation = partial(color.saturation, low=0.5, high=1.5)
    hue = partial(color.hue, max_delta=0.2)
    if options.color_ordering:
        return compose([brightness, contrast, saturation, hue])
    return compose([brightness, saturation, hue, contrast])


def _jitter_boxes(options: Any) -> Augmentation:
    mode = enum_name(options, "jitter_mode")
    min_growth = -options.ratio
    max_growth = options.ratio
    if "EXPAND" in mode:
        min_growth = 0.0
    if "SHRINK" in mode:
        max_growth = 0.0
    draws: Literal[1, 2, 4]
    if mode.endswith("XY"):
        draws = 1
    elif "SYMMETRIC" in mode:
        draws = 2
    else:
        draws = 4
    return partial(annotations.jitter_boxes, growth=(min_growth, max_growth), draws=draws)


def _affine(options: Any) -> Augmentation:
    max_rotation = options.max_rotation_degrees
    max_shear = options.max_shear_degrees
    problem = "set max_rotation_degrees, max_shear_degrees or both to a value above 0."
    require(max_rotation or max_shear, "random_affine", problem)
    step = partial(affine.rotate_and_shear, max_rotation=max_rotation, max_shear=max_shear)
    return random_apply(options.probability, step)


def _auto_augment(options: Any) -> Augmentation:
    problem = f'the policy {options.policy_name!r} is not supported. Use "v0".'
    require(options.policy_name == "v0", "autoaugment_image.policy_name", problem)
    return auto_augment.policy_v0()


def _normalize(options: Any) -> Augmentation:
    span = options.original_maxval - options.original_minval
    require(span, "normalize_image", "set original_minval and original_maxval, such as 0 and 255.")
    scale = (options.target_maxval - options.target_minval) / span
    shift = options.target_minval - options.original_minval * scale
    return partial(color.affine, scale=scale, shift=[shift])


def _resize(field: str, size: tuple[int, int], methods: Sequence[Any]) -> Augmentation:
    """Builds an augmentation that resizes to `size`, with a random one of `methods`.

    `field` is the config field to name in error messages.
    """
    require(all(size), field, "set both the height and the width to values above 0.")
    return one_of([partial(geometry.resize, size=size, method=method) for method in methods])


# For each step's name in the config, a function from the step's options to its augmentation.
BUILDERS: dict[str, Callable[[Any], Augmentation]] = {
    "random_horizontal_flip": lambda o: _flip_or_rotation(
        o.probability, geometry.flip_horizontally, o.keypoint_flip_permutation
    ),
    "random_vertical_flip": lambda o: _flip_or_rotation(
        o.probability, geometry.flip_vertically, o.keypoint_flip_permutation
    ),
    "random_rotation90": lambda o: _flip_or_rotation(
        o.probability, geometry.rotate_90, o.keypoint_rot_permutation
    ),
    "random_affine": _affine,
    "random_image_scale": lambda o: partial(
        geometry.scale, low=o.min_scale_ratio, high=o.max_scale_ratio
    ),
    "random_downscale_to_target_pixels": lambda o: on_floats(
        random_apply(
            1 - o.random_coef,
            partial(geometry.downscale, low=o.min_target_pixels, high=o.max_target_pixels),
        )
    ),
    "resize_image": lambda o: _resize(
        "resize_image", (o.new_height, o.new_width), [enum_name(o, "method")]
    ),
    "random_resize_method": lambda o: _resize(
        "random_resize_method", (o.target_height, o.target_width), METHODS
    ),
    "random_self_concat_image": lambda o: compose(
        [
            random_apply(o.concat_vertical_probability, partial(geometry.repeat, axis=0)),
            random_apply(o.concat_horizontal_probability, partial(geometry.repeat, axis=1)),
        ]
    ),
    "random_crop_image": lambda o: partial(windows.crop, rules=[_crop_rule(o)]),
    "ssd_random_crop": lambda o: partial(windows.crop, rules=_ssd_rules(o)),
    "ssd_random_crop_pad": _ssd_crop_pad,
    "ssd_random_crop_fixed_aspect_ratio": _ssd_crop_fixed,
    "ssd_random_crop_pad_fixed_aspect_ratio": _ssd_crop_pad_fixed,
    "random_crop_pad_image": lambda o: _crop_pad(o, _repeated_field(o, "pad_color", 3)),
    "random_crop_to_aspect_ratio": lambda o: partial(
        windows.crop_to_aspect_ratio,
        ratio=o.aspect_ratio,
        min_visible=o.overlap_thresh,
        clip=o.clip_boxes,
    ),
    "random_pad_image": _pad_image,
    "random_absolute_pad_image": lambda o: partial(
        windows.pad_by_pixels,
        max_padding=(o.max_height_padding, o.max_width_padding),
        color=_repeated_field(o, "pad_color", 3),
    ),
    "random_square_crop_by_scale": lambda o: partial(
        windows.square_by_scale,
        scales=np.linspace(o.scale_min, o.scale_max, o.num_scales).tolist(),
        max_border=o.max_border,
    ),
    "random_scale_crop_and_pad_to_square": lambda o: partial(
        windows.scale_to_square, side=o.output_size, low=o.scale_min, high=o.scale_max
    ),
    "random_zoom": lambda o: partial(windows.zoom, low=o.min_scale, high=o.max_scale),
    # A mosaic needs other records, so `TrainingBatches` makes it. See `mosaic_probability`.
    "random_mosaic": lambda o: compose([]),
    "random_adjust_brightness": lambda o: partial(color.brightness, max_delta=o.max_delta),
    "random_adjust_contrast": lambda o: partial(color.contrast, low=o.min_delta, high=o.max_delta),
    "random_adjust_saturation": lambda o: partial(
        color.saturation, low=o.min_delta, high=o.max_delta
    ),
    "random_adjust_hue": lambda o: partial(color.hue, max_delta=o.max_delta),
    "random_distort_color": _distort_color,
    "adjust_gamma": lambda o: partial(color.gamma, exponent=o.gamma, gain=o.gain),
    "random_pixel_value_scale": lambda o: partial(color.pixel_scale, low=o.minval, high=o.maxval),
    "random_rgb_to_gray": lambda o: random_apply(o.probability, color.gray),
    "random_jpeg_quality": lambda o: random_apply(
        1 - o.random_coef,
        partial(color.jpeg_quality, low=o.min_jpeg_quality, high=o.max_jpeg_quality),
    ),
    "random_black_patches": lambda o: partial(
        color.black_patches,
        count=o.max_black_patches,
        probability=o.probability,
        relative_side=o.size_to_image_ratio,
    ),
    "random_patch_gaussian": lambda o: on_floats(
        random_apply(
            1 - o.random_coef,
            partial(
                color.gaussian_patch,
                sides=(o.min_patch_size, o.max_patch_size),
                stddevs=(o.min_gaussian_stddev, o.max_gaussian_stddev),
            ),
        )
    ),
    "normalize_image": _normalize,
    "subtract_channel_mean": lambda o: partial(
        color.affine, scale=1.0, shift=[-mean for mean in _repeated_field(o, "means", 3, (0.0,))]
    ),
    "autoaugment_image": _auto_augment,
    "random_jitter_boxes": _jitter_boxes,
    "drop_label_probabilistically": lambda o: partial(
        annotations.drop_class, label=o.label, probability=o.drop_probability
    ),
    "remap_labels": lambda o: partial(
        annotations.merge_classes, labels=list(o.original_labels), into=o.new_label
    ),
}
