"""Lists this package's own models (the presets, such as "small"), and looks up models by name.

The look-ups cover the presets and the downloadable pretrained detectors.
"""

from dataclasses import dataclass

from object_detection._src.base import files
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.zoo.published import PUBLISHED
from object_detection._src.zoo.records import HubDetector, ZooModel, bundled_config
from object_detection._src.zoo.tensorflow_zoo import ZOO


@dataclass(frozen=True, kw_only=True)
class Preset:
    """One of this package's own models, whose config is `configs/presets/NAME.config`."""

    summary: str
    repository: str  # The hub's repository of the backbone's ImageNet weights.
    revision: str  # The commit that the preset was tuned and measured with.


DEFAULT_PRESET = "small"
PRESETS = {
    "nano": Preset(
        summary="anchor-free on MobileNet v3, for a phone",
        repository="timm/mobilenetv3_large_100.ra_in1k",
        revision="96f46a1c52932f27492dff66c72378eb99b443a7",
    ),
    "small": Preset(
        summary="anchor-free on ResNet-18, for a CPU",
        repository="timm/resnet18.a1_in1k",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
    ),
    "large": Preset(
        summary="anchor-free on ResNet-50, for a GPU",
        repository="timm/resnet50.a1_in1k",
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
    ),
}
PRETRAINED: dict[str, HubDetector | ZooModel] = {**PUBLISHED, **ZOO}


def config_path(name: str) -> str:
    """Returns the path of the bundled config for a model name, such as "small" or a zoo name."""
    if name in PRESETS:
        return bundled_config(f"presets/{name}")
    if name not in PRETRAINED:
        advice = did_you_mean(name, [*PRESETS, *PRETRAINED])
        raise UserError(
            f"The model {name!r} is not known.{advice} For all names, run: object-detection models"
        )
    return PRETRAINED[name].config_path


def is_name(model: str) -> bool:
    """Returns whether `model` is the name of a downloadable pretrained detector.

    The detector may be from the Hugging Face hub or the TensorFlow model zoo. If a file or folder
    with that name exists, `model` counts as a path, and the result is False.
    """
    return model in PRETRAINED and not files.exists(model)


def takes_words(model: str) -> bool:
    """Returns whether `model` names an open-vocabulary detector, whose classes are text prompts."""
    return is_name(model) and PRETRAINED[model].classes == "words"


def pinned_revision(repository: str) -> str | None:
    """Returns the commit to download from a Hugging Face repository, or None if none is pinned."""
    records: list[Preset | HubDetector] = [*PRESETS.values(), *PUBLISHED.values()]
    return next((each.revision for each in records if each.repository == repository), None)
