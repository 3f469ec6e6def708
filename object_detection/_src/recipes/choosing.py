"""Chooses a model for `--model auto`. docs/performance.md has the measurements behind the rules."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.anchor_free import presets as anchor_free
from object_detection._src.models.detr import presets as detr
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.input_size import side_for_objects
from object_detection._src.models.owl_vit import presets as owl_vit
from object_detection._src.recipes.options import Preparation, Settings
from object_detection._src.recipes.plain_settings import overridden_fields
from object_detection._src.zoo.configs import DEFAULT_PRESET
from object_detection._src.zoo.published import PUBLISHED

AUTO = "auto"
_OWL_VIT = "owlvit-base"
_DETR = "detr-resnet-50"
_D_FINE = "dfine-small"
# Millions of parameters, and the GFLOP of a forward pass for each megapixel of the input.
_COSTS = {
    "small": (12, 90),
    "large": (26, 230),
    _OWL_VIT: (92, 190),
    _DETR: (42, 190),
    _D_FINE: (10, 60),
}
CHOICES = tuple(_COSTS)

# OWL-ViT has one query for each patch of 32 pixels.
_MIN_OWL_VIT_SIDE = 320
_MIN_OBJECT_PIXELS = 16
_PATCHES_PER_OBJECT = 3
# With this many objects and epochs, a fully trained network classifies better than a frozen one.
_AMPLE_OBJECTS = 1000
_AMPLE_EPOCHS = 8


class ModelChoice(NamedTuple):
    """The name of a chosen model, and the reason for the choice, which is shown to the user."""

    name: str
    reason: str


def with_implied_model(options: Preparation, settings: Settings) -> Preparation:
    """Returns `options`, with `model` filled in if the user gave no model, backbone or weights.

    The first of these cases that applies decides the model:

    - If `config_override` sets an architecture's block, such as `model.detr`, the first detector of
      that architecture in `PUBLISHED` is used. If `PUBLISHED` has none, the default model is used.
    - If `settings` give a learning rate, an optimizer or a checkpoint, the default model is used.
    - Otherwise `model` becomes "auto", which means that a model is chosen later to suit the data.

    Raises:
        UserError: If the user set `model` to "auto" and also gave weights or a backbone.
    """
    if options.get("model") == AUTO and options.get("weights"):
        raise UserError(
            f"{flag('model', AUTO)} chooses its own weights, so it cannot be combined with "
            f"{flag('weights')}. Remove one of the two."
        )
    if options.get("model") == AUTO and options.get("backbone"):
        raise UserError(
            f"{flag('model', AUTO)} chooses its own backbone, so it cannot be combined with "
            f"{flag('backbone')}. Remove one of the two."
        )
    if options.get("model") or options.get("weights") or options.get("backbone"):
        return options
    overridden = overridden_fields(settings)
    family = overridden.model.WhichOneof("model")
    training = overridden.train_config
    has_own_rate = settings.get("learning_rate") or training.HasField("optimizer")
    model = AUTO
    if family:
        names = (name for name, published in PUBLISHED.items() if published.family == family)
        model = next(names, DEFAULT_PRESET)
    elif has_own_rate or training.HasField("fine_tune_checkpoint"):
        model = DEFAULT_PRESET
    return {**options, "model": model}


def choose_model(
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
    *,
    task: str,
    tile: int,
    fetches_weights: bool = False,
) -> ModelChoice:
    """Returns the model that is expected to be most accurate for the data and the budget.

    If a model's pretrained weights fail to download or fail their test, the next best model is
    chosen instead.

    Args:
        images: The training images, or their tiles.
        budget: The training time and the hardware that are available.
        findings: Receives a warning for each model whose weights cannot be used.
        task: "boxes", "masks" or "keypoints".
        tile: The tile size, or 0 for whole images.
        fetches_weights: Whether to download the chosen model's weights now. The weights of the
            D-FINE detector are downloaded even if this is false, because D-FINE is chosen only
            after its weights have passed a test on a synthetic image.
    """
    *better, last = candidates(images, budget, task=task, tile=tile)
    for choice in better:
        try:
            if fetches_weights or choice.name == _D_FINE:
                _fetch_and_test_weights(choice.name)
            return choice
        except UserError as error:
            findings.warn(
                f"The model {choice.name} cannot be used, so another model is chosen. {error}"
            )
    return last


def candidates(
    images: Sequence[CheckedSample], budget: Budget, *, task: str, tile: int
) -> Iterator[ModelChoice]:
    """Yields the models that suit the data, best first.

    The last is always "small" or "large", this package's own anchor-free models, as a fallback.
    """
    preset = "large" if budget.has_gpu else "small"
    if task != "boxes":
        yield ModelChoice(preset, f"only the models nano, small and large can learn {task}")
        return
    if budget.has_gpu and _is_multiple(budget.input_size, 32):
        yield ModelChoice(
            _D_FINE, "it is pretrained on COCO, and a GPU can fine-tune all of its layers"
        )
    if tile:
        yield ModelChoice(preset, "it is fast enough to run on every tile of a large image")
        return
    # DETR places large boxes best, but it has no refiner to tell similar classes apart.
    has_one_class = len(_class_counts(images)) == 1
    if has_one_class and not (budget.has_gpu or budget.input_size) and detr.suits(images, budget):
        yield ModelChoice(
            _DETR, "it is pretrained on COCO, and suits data with a single class of large objects"
        )
    reason = _reason_against_owl_vit(images, budget)
    if reason:
        yield ModelChoice(preset, reason)
    else:
        yield ModelChoice(_OWL_VIT, "it is pretrained for detection, and needs few labels")
        yield ModelChoice(preset, f"the weights of {_OWL_VIT} are not available")


def describe_cost(name: str, input_size: tuple[int, int], budget: Budget) -> str:
    """Returns a message with a model's parameter count and, on a CPU, its latency per image.

    `name` must be a model that `choose_model` can return.
    """
    millions, gflop_per_megapixel = _COSTS[name]
    text = f"{name} has {millions} million parameters ({4 * millions} MB)"
    if not budget.has_gpu:
        seconds = gflop_per_megapixel * math.prod(input_size) / 1e6 / budget.cpu_gflops
        text += f", and takes about {seconds:.1g} s per image on this CPU"
    return f"{text}. {flag('model', 'nano')} is the smallest and fastest"


def _reason_against_owl_vit(images: Sequence[CheckedSample], budget: Budget) -> str | None:
    """Returns why OWL-ViT does not suit this data or budget, or None if it does suit them."""
    size = owl_vit.fitted_size(images, budget)
    side = math.sqrt(math.prod(size))
    if side < _MIN_OWL_VIT_SIDE or not _is_multiple(size, owl_vit.PATCH_SIZE):
        return (
            f"{_OWL_VIT} needs an input size that is at least {_MIN_OWL_VIT_SIDE} pixels and a "
            "multiple of 32"
        )
    if side_for_objects(images, {0.5: _MIN_OBJECT_PIXELS}) > side:
        return f"the objects are too small for the coarse feature map of {_OWL_VIT}"
    most_objects = max(len(image.shapes) for image in images)
    if most_objects * _PATCHES_PER_OBJECT > (side / owl_vit.PATCH_SIZE) ** 2:
        return f"an image has {most_objects:,} objects, which is too many for {_OWL_VIT}"
    if not budget.has_gpu and owl_vit.affordable_side(len(images), budget) < 0.9 * side:
        return f"the time budget is too short for {_OWL_VIT} to process every image on this machine"
    class_counts = _class_counts(images)
    has_labels = len(class_counts) > 1 and class_counts.total() >= _AMPLE_OBJECTS
    has_time = budget.has_gpu or anchor_free.affordable_epochs(images, budget) >= _AMPLE_EPOCHS
    if has_labels and has_time and anchor_free.objects_are_large_enough(images):
        return "there are enough labels and enough time to train all of its layers"
    return None


def _class_counts(images: Sequence[CheckedSample]) -> collections.Counter[str]:
    return collections.Counter(shape.name for image in images for shape in image.shapes)


def _is_multiple(size: tuple[int, int] | None, stride: int) -> bool:
    """Returns whether both sides of `size` are multiples of `stride`. True if `size` is None."""
    return size is None or all(side % stride == 0 for side in size)


def _fetch_and_test_weights(name: str) -> None:
    """Downloads a pretrained detector's weights, and tests them if they are for COCO's classes.

    The test is that the detector finds a stop sign in a synthetic image. This function imports
    TensorFlow.
    """
    from object_detection._src.loading.named_weights import check_named_weights
    from object_detection._src.models.downloads import fetch_checkpoint

    prefix = fetch_checkpoint(name)
    assert prefix is not None
    check_named_weights(name, prefix)
