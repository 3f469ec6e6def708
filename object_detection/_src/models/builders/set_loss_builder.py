"""Builds the set prediction loss of DETR-style detectors, and validates their settings."""

from object_detection._src.config.settings import require
from object_detection._src.loader.resizer_builder import build_resizer
from object_detection._src.models.parts.set_loss import SetLoss
from object_detection.protos import set_loss_pb2
from object_detection.protos.image_resizer_pb2 import ImageResizer


def build_set_loss(config: set_loss_pb2.SetLoss) -> SetLoss:
    return SetLoss(
        class_weight=config.classification_weight,
        l1_weight=config.l1_weight,
        giou_weight=config.giou_weight,
    )


def one_input_size(config: ImageResizer, multiple: int, model: str) -> tuple[int, int]:
    """Returns the resizer's fixed output size as (height, width).

    Args:
        config: The image resizer's settings.
        multiple: The number that must divide both the height and the width.
        model: The model's name, for the error message.

    Raises:
        SettingError: If the output size varies, or a side is not a multiple of `multiple`.
    """
    size = build_resizer(config).output_size
    require(
        size and size[0] % multiple == 0 and size[1] % multiple == 0,
        "image_resizer",
        f"{model} needs a fixed input size, whose height and width are multiples of {multiple}. "
        "Use fixed_shape_resizer.",
    )
    assert size is not None
    return size


def check_heads(hidden_size: int, num_heads: int) -> None:
    """Raises a `SettingError` unless `hidden_size` is a multiple of both 4 and `num_heads`."""
    require(
        hidden_size % num_heads == 0 and hidden_size % 4 == 0,
        "hidden_size",
        f"the value is {hidden_size}, but must be a multiple of 4 and of num_heads, which is "
        f"{num_heads}.",
    )


def check_frozen_stages(frozen_stages: int, num_stages: int) -> None:
    """Raises a `SettingError` if the config freezes more stages than the model has."""
    require(
        frozen_stages <= num_stages,
        "frozen_stages",
        f"the value is {frozen_stages}, but this model has only {num_stages} stages. Lower the "
        "value.",
    )
