"""Converts a `Hyperparams` message to a `Style`, which holds a layer's hyperparameters."""

from object_detection._src.base.errors import SettingError
from object_detection._src.config.settings import enum_name
from object_detection.protos import hyperparams_pb2
from slim import style
from slim.style import Activation, KernelStyle, NormStyle, Style

_FANS: dict[str, style.Fan] = {"FAN_IN": "in", "FAN_OUT": "out", "FAN_AVG": "average"}
# The scale factor and fan mode of each of Keras's variance scaling initializers.
_KERAS_INITIALIZERS: dict[str, tuple[float, style.Fan]] = {
    "glorot": (1.0, "average"),
    "he": (2.0, "in"),
    "lecun": (1.0, "in"),
}


def build_style(config: hyperparams_pb2.Hyperparams, *, freeze_batch_norm: bool) -> Style:
    """Returns the configured initializer, regularizer, activation and batch norm as a `Style`.

    With `freeze_batch_norm`, batch norm uses its moving statistics in training too.
    """
    regularizer = config.regularizer
    l1 = 0.0
    if regularizer.HasField("l1_regularizer"):
        l1 = regularizer.l1_regularizer.weight
    l2 = 0.0
    if regularizer.HasField("l2_regularizer"):
        l2 = regularizer.l2_regularizer.weight
    kernel = KernelStyle(_initializer(config.initializer), l1=l1, l2=l2)
    norm = None
    synchronized = config.HasField("sync_batch_norm")
    if config.HasField("batch_norm") or synchronized:
        batch_norm = config.sync_batch_norm if synchronized else config.batch_norm
        norm = NormStyle(
            decay=batch_norm.decay,
            epsilon=batch_norm.epsilon,
            center=batch_norm.center,
            scale=batch_norm.scale,
            frozen=freeze_batch_norm or not batch_norm.train,
            synchronized=synchronized,
        )
    activation = Activation[enum_name(config, "activation")]
    return Style(kernel, kernel, kernel, activation, norm, force_bias=config.force_use_bias)


def _initializer(config: hyperparams_pb2.Initializer) -> style.Initializer:
    """Returns the configured kernel initializer, or Glorot uniform if none is set."""
    match config.WhichOneof("initializer_oneof"):
        case "truncated_normal_initializer":
            truncated = config.truncated_normal_initializer
            return style.truncated_normal(truncated.stddev, truncated.mean)
        case "random_normal_initializer":
            normal = config.random_normal_initializer
            return style.normal(normal.stddev, normal.mean)
        case "variance_scaling_initializer":
            scaling = config.variance_scaling_initializer
            fan = _FANS[enum_name(scaling, "mode")]
            return style.variance_scaling(scaling.factor, fan, uniform=scaling.uniform)
        case "keras_initializer_by_name":
            name, _, distribution = config.keras_initializer_by_name.partition("_")
            if name not in _KERAS_INITIALIZERS or distribution not in ("normal", "uniform"):
                raise SettingError(
                    "initializer.keras_initializer_by_name",
                    f"the initializer {config.keras_initializer_by_name!r} is not known. Use "
                    "glorot, he or lecun, followed by _normal or _uniform.",
                )
            factor, fan = _KERAS_INITIALIZERS[name]
            return style.variance_scaling(factor, fan, uniform=distribution == "uniform")
    return style.GLOROT.initializer
