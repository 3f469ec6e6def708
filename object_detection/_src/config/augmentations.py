"""Groups of `data_augmentation_options` that presets, switches and checks all speak of."""

FLIPS = "random_horizontal_flip", "random_vertical_flip"
# Each step with its options. Hue is left alone, because it may be what tells classes apart.
COLOR = {
    "random_adjust_brightness": {"max_delta": 0.15},
    "random_adjust_contrast": {"min_delta": 0.8, "max_delta": 1.25},
    "random_adjust_saturation": {"min_delta": 0.5, "max_delta": 1.5},
}
