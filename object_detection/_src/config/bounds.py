"""The valid ranges of numeric config fields, looked up by field name."""

import math
import re
from collections.abc import Iterator
from typing import Any

from object_detection._src.base import limits
from object_detection._src.base.errors import SettingError
from object_detection._src.config.augmentations import MAX_ROTATION_DEGREES, MAX_SHEAR_DEGREES
from object_detection._src.config.settings import Setting, settings_in
from object_detection._src.config.text_proto import is_repeated

_TINY = 1e-30  # As a lower bound, this means "greater than 0".
_MAX_SIDE = math.isqrt(limits.IMAGE_PIXELS)

# Pattern, minimum and maximum. The first pattern that is found in a field's "Message.name" applies.
_BOUNDS: list[tuple[str, float, float]] = [
    (r"\.num_classes$", 1, limits.CLASSES),
    (r"TrainConfig\.batch_size|EvalConfig\.batch_size|sample_1_of_n_examples", 1, 2**20),
    (
        r"\.(height|width|[a-z]+_dimension|size_threshold|(pad_to_)?multiple|output_size)$",
        1,
        _MAX_SIDE,
    ),
    (r"\.new_(height|width)$|\.target_(height|width)$", 1, _MAX_SIDE),
    (r"_num_conv_layers$|\.num_iterations$|_atrous_rate$|\.maxpool_stride$", 1, 64),
    (r"\.mask_(height|width)$|_crop_size$|\.num_filters$|_predictor_depth$", 1, 8192),
    (r"_minibatch_size$|\.second_stage_batch_size$|_max_proposals$|_box_predictions$", 1, 2**20),
    (r"_balance_fraction$|_overlap_iou$|_nms_iou_threshold$", 0, 1),
    (r"kernel_sizes?$|\.num_layers$|\.scales_per_octave$|\.num_scales$", 1, 64),
    (r"\.num_layers_before_predictor$|_level$", 0, 16),
    (r"FeatureExtractor\.frozen_stages$", 0, 5),
    (r"\.frozen_stages$", 0, 65),
    (r"\.num_(heads|points|encoder_layers|decoder_layers)$|\.(patch|grid)_size$", 1, 64),
    (r"\.(hidden|feedforward|embedding)_size$|\.num_queries$", 1, 8192),
    (r"\.stored_views$|\.num_denoising$", 0, 1000),
    (r"\.(cells|queries)_per_object$|\.(max|training)_crops$", 1, 1000),
    (r"\.crop_size$", 16, 512),
    (r"\.tile_size$", 0, _MAX_SIDE),
    (r"\.keypoint_sigmas$", _TINY, 1),
    (r"_rate_factor$", 0, math.inf),
    (r"\.additional_layer_depth$", 1, 8192),
    (r"[._]depth$", 0, 8192),
    (r"\.depth_multiplier$", _TINY, 16),
    (r"NonMaxSuppression\.max_", 1, 100_000),
    (r"decay_steps$|_target_pixels$|_patch_size$", 1, math.inf),
    (r"\.max_rotation_degrees$", 0, MAX_ROTATION_DEGREES),
    (r"\.max_shear_degrees$", 0, MAX_SHEAR_DEGREES),
    (r"_jpeg_quality$", 0, 100),
    (r"keep_probability$|\.m(in|ax)_area$|size_to_image_ratio$", _TINY, 1),
    (r"probability$|random_coef$|overlap_thresh$|object_covered$|\.iou_threshold$", 0, 1),
    (r"[._]decay$|momentum_optimizer_value$|ClassificationLoss\.alpha$|Hue\.max_delta$", 0, 1),
    (r"interpolated_scale_aspect_ratio$", 0, math.inf),
    (r"aspect_ratios?$|[._]scales?$|scale_(min|max|ratio)$|base_sizes$|_stride$", _TINY, math.inf),
    (r"\.epsilon$|SmoothL1LocalizationLoss\.delta$|base_anchor_|decay_factor$", _TINY, math.inf),
    (r"learning_rate(_base)?$|weights?$|stddev$|_norm$|\.gamma$|_sigma$|\.factor$", 0, math.inf),
    (r"HardExampleMiner\.|_padding$|max_black_patches$|max_border$|_delta$|\.ratio$", 0, math.inf),
]
# Substitutions that turn the field name of a range's minimum into the field name of its maximum.
_UPPER_ENDS = (
    (r"^min_(?!depth$)", "max_"),
    (r"(^|_)min(val)?$", r"\1max\2"),
    (r"^unmatched_threshold$", "matched_threshold"),
)


def out_of_bounds(message: Any, prefix: str = "") -> Iterator[SettingError]:
    """Yields an error for each number in a config message that is outside its valid range.

    Nested messages are checked too. A minimum that exceeds its maximum, such as `min_area` above
    `max_area`, is also an error. `prefix` is put before each field's path in the errors.
    """
    for setting in settings_in(message, prefix):
        if setting.descriptor.message_type is not None:
            continue
        values = setting.value if is_repeated(setting.descriptor) else [setting.value]
        numbers = [value for value in values if type(value) in (int, float)]
        problems = (_range_problem(setting, value) for value in numbers)
        problem = next(filter(None, problems), None) or _inverted_range_problem(setting)
        if problem:
            yield SettingError(setting.path, problem)


def _range_problem(setting: Setting, value: float) -> str | None:
    """Returns a message if `value` is not finite or is outside the field's range, or else None."""
    if not math.isfinite(value):
        return f"the value is {value}. It must be a finite number."
    for pattern, low, high in _BOUNDS:
        if re.search(pattern, setting.key):
            if low <= value <= high:
                return None
            wanted = f"at least {low:,}"
            if low == _TINY:
                wanted = "above 0"
            if high < math.inf:
                wanted += f" and at most {high:,}"
            return f"the value {value:g} is out of range. It must be {wanted}."
    return None


def _inverted_range_problem(setting: Setting) -> str | None:
    """Returns an error message if `setting` is in a min/max pair whose min exceeds its max.

    An example is `min_area` above `max_area`. Returns None if there is no such error. If the config
    sets both fields of the pair, None is also returned for the max field, so that the error is
    reported only once.
    """
    owner = setting.owner
    fields = owner.DESCRIPTOR.fields_by_name
    for lower in fields:
        uppers = (re.sub(pattern, other, lower) for pattern, other in _UPPER_ENDS)
        upper = next((name for name in uppers if name != lower and name in fields), None)
        if upper is None or is_repeated(fields[lower]):
            continue
        low = getattr(owner, lower)
        high = getattr(owner, upper)
        blamed = lower if owner.HasField(lower) else upper
        if setting.descriptor.name == blamed and low > high and (high or owner.HasField(upper)):
            return (
                f"{lower} ({low:g}) must not be above {upper} ({high:g}). Swap or change the two "
                "values."
            )
    return None
