"""`Hyperparams` to a layer style."""

from object_detection._src.base.errors import SettingError
from object_detection._src.config.settings import enum_name
from object_detection.protos import hyperparams_pb2
from slim import style
from slim.style import Activation, KernelStyle, NormStyle, Style

_FANS: dict[str, style.Fan] = {"FAN_IN": "in", "FAN_OUT": "out", "FAN_AVG": "average"}
# Keras's named initializers: the variance's factor and its fan.
_NAMED: dict[str, tuple[float, style.Fan]] = {
    "glorot": (1.0, "average"),
    "he": (2.0, "in"),
    "lecun": (1.0, "in"),
}


def build_style(config: hyperparams_pb2.Hyperparams, *, freeze_batch_norm: bool) -> Style:
    penalty = config.regularizer
    kernel = KernelStyle(
        _initializer(config.initializer),
        l1=penalty.l1_regularizer.weight if penalty.HasField("l1_regularizer") else 0.0,
        l2=penalty.l2_regularizer.weight if penalty.HasField("l2_regularizer") else 0.0,
    )
    norm = None
    synchronized = config.HasField("sync_batch_norm")
    if config.HasField("batch_norm") or synchronized:
        given = config.sync_batch_norm if synchronized else config.batch_norm
        norm = NormStyle(
            decay=given.decay,
            epsilon=given.epsilon,
            center=given.center,
            scale=given.scale,
            frozen=freeze_batch_norm or not given.train,
            synchronized=synchronized,
        )
    activation = Activation[enum_name(config, "activation")]
    return Style(kernel, kernel, kernel, activation, norm, force_bias=config.force_use_bias)


def _initializer(config: hyperparams_pb2.Initializer) -> style.Initializer:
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
            family, _, shape = config.keras_initializer_by_name.partition("_")
            if family not in _NAMED or shape not in ("normal", "uniform"):
                raise SettingError(
                    "initializer.keras_initializer_by_name",
                    f"{config.keras_initializer_by_name!r} is not known. Use glorot, he or lecun, "
                    "followed by _normal or _uniform.",
                )
            return style.variance_scaling(*_NAMED[family], uniform=shape == "uniform")
    return style.GLOROT.initializer
