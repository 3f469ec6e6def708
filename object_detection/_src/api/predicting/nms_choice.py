"""Applies a user's NMS options to a model, and warns about those that the model cannot follow."""

import logging
import numbers
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.config.thresholds import SAME_BOX_IOU, Thresholds
from object_detection._src.inference.fixed_size_runner import FixedSizeRunner
from object_detection._src.inference.nms_settings import NmsChanges, OwnNms, own_nms
from object_detection._src.inference.runner import Runner

logger = logging.getLogger(__name__)

_USUAL_IOU = 0.6  # For class-agnostic NMS, if the model has no IoU threshold of its own.
# The model's limit is set to this multiple of `max_detections`, as duplicates are dropped later.
_HEADROOM = 2
# Upper limits on the detections in one image or tile. The limit with masks is lower, because a
# model computes a mask for every detection, whatever its score.
_MAX_BOXES = 20_000
_MAX_MASKS = 1_000

# The warnings already given about each model, so that a loop over images does not repeat them.
_given_warnings: weakref.WeakKeyDictionary[Runner, set[str]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class NmsChoice:
    """A user's NMS options (see `SelectionOptions`). None keeps the model's own setting.

    Raises:
        UserError: If a value is out of range.
    """

    iou: float | None = None
    agnostic_nms: bool | None = None
    max_detections: int | None = None

    def __post_init__(self) -> None:
        iou = self.iou
        if iou is not None and not (_is_number(iou, numbers.Real) and 0 <= iou <= 1):
            raise UserError(f"{flag('iou')} is {iou!r}. It must be a number from 0 to 1.")
        limit = self.max_detections
        if limit is not None and not (_is_number(limit, numbers.Integral) and limit >= 1):
            raise UserError(
                f"{flag('max_detections')} is {limit!r}. It must be a whole number, 1 or more."
            )

    @property
    def same_class_iou(self) -> float:
        """The IoU threshold of the extra per-class NMS on the model's output. 1.0 disables it."""
        if self.iou is None:
            return 1.0
        return self.iou

    @property
    def is_per_class(self) -> bool:
        """Whether the user has asked that no box suppress a box of another class."""
        return self.agnostic_nms is False

    def other_class_iou(self, card: ModelCard) -> float:
        """Returns the IoU threshold of NMS between boxes of different classes. 1.0 disables it."""
        if self.agnostic_nms is None and card.is_single_label:
            return max(SAME_BOX_IOU, self.iou or 0)
        if not self.agnostic_nms:
            return 1.0
        if self.iou is not None:
            return self.iou
        own = own_nms(card)
        if own is not None and own.iou_threshold < 1:
            return own.iou_threshold
        return _USUAL_IOU

    def overriding(self, thresholds: Thresholds) -> Thresholds:
        """Returns the pseudo-labelling `thresholds`, with IoU limits from these NMS options."""
        if self.iou is not None:
            any_class_iou = max(self.iou, thresholds.any_class_iou)
            thresholds = replace(thresholds, same_class_iou=self.iou, any_class_iou=any_class_iou)
        if self.is_per_class:
            thresholds = replace(thresholds, any_class_iou=1.0)
        return thresholds


def runner_for(
    runner: Runner, model_path: str, choice: NmsChoice, class_ids: Sequence[int] | None
) -> Runner:
    """Returns the model with its built-in NMS reconfigured for the user's options and classes.

    If the model cannot follow an option, a warning is logged, once for each loaded model.

    Args:
        runner: The loaded model. It is returned if its NMS need not or cannot be changed.
        model_path: The model's path or name, for warnings.
        choice: The user's NMS options.
        class_ids: The classes to keep, or None for all.
    """
    own = own_nms(runner.card)
    if own is None or _has_converted_nms(runner, model_path):
        _warn_once(runner, model_path, _unknown_nms_warnings(choice))
        return runner
    _warn_once(runner, model_path, _network_warnings(runner, own, choice))
    changes = _changes_for(runner, own, choice, class_ids)
    if changes == NmsChanges():
        return runner
    changed = runner.with_nms(changes)
    if changed is None:
        _warn_once(runner, model_path, _built_in_nms_warnings(runner, own, choice))
        return runner
    return changed


def _has_converted_nms(runner: Runner, model_path: str) -> bool:
    """Returns whether the model is a TFLite or ONNX file with a separate `pipeline.config`.

    The NMS settings of such a model are unknown, because the tool that wrote the file may not have
    followed the config. For example, the original Object Detection API's TFLite export scripts take
    the maximum number of detections from a command-line flag.
    """
    pipeline = runner.card.pipeline
    is_config_beside = pipeline is not None and pipeline.path != model_path
    return isinstance(runner, FixedSizeRunner) and is_config_beside


def _warn_once(runner: Runner, model_path: str, warnings: Iterator[str]) -> None:
    """Logs each warning with `model_path` as a prefix, at most once for each loaded model."""
    for warning in warnings:
        given = _given_warnings.setdefault(runner, set())
        if warning not in given:
            given.add(warning)
            logger.warning("%s %s", model_path, warning)


def _is_number(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _changes_for(
    runner: Runner, own: OwnNms, choice: NmsChoice, class_ids: Sequence[int] | None
) -> NmsChanges:
    """Returns the changes to the model's built-in NMS that `choice` and `class_ids` require.

    Unnecessary changes are left out, because any change makes TensorFlow retrace the model.
    """
    iou_threshold = None
    if choice.iou is not None:
        iou_threshold = float(choice.iou)
    limit = None
    if choice.max_detections is not None:
        needed = min(_HEADROOM * int(choice.max_detections), _capacity(runner, own))
        if own.num_candidates and own.has_one_class_per_candidate:
            needed = min(needed, own.num_candidates)
        if needed > own.max_per_class:
            limit = max(needed, own.max_total)
    wanted_ids = None
    # Unwanted classes are dropped afterwards anyway, but they must not use up the limit first.
    is_selective = class_ids is not None and set(class_ids) != set(runner.card.names)
    if class_ids is not None and is_selective and (own.can_reach_limit or own.is_agnostic):
        wanted_ids = tuple(sorted(set(class_ids)))
    is_per_class = own.is_agnostic and choice.is_per_class
    return NmsChanges(iou_threshold, limit, wanted_ids, is_per_class)


def _capacity(runner: Runner, own: OwnNms) -> int:
    """Returns the upper limit on the model's number of detections in one image or tile."""
    if runner.has_masks:
        return max(_MAX_MASKS, own.max_total)
    return max(_MAX_BOXES, own.max_total)


def _network_warnings(runner: Runner, own: OwnNms, choice: NmsChoice) -> Iterator[str]:
    """Yields a warning for each NMS option that the model's architecture cannot fully honour.

    An example is a `max_detections` above the number of boxes that the network outputs. Each
    warning starts with a verb, as in "finds at most 100 objects ...", because the caller puts the
    model's name in front of it.
    """
    refiner = f"has a crop refiner, which removes duplicates at an IoU of {own.network_iou:g}"
    if choice.iou is not None and choice.iou > own.network_iou:
        yield f"{refiner}, so {flag('iou', choice.iou)} has little effect."
    if choice.is_per_class and own.network_iou < 1:
        yield f"{refiner} whatever their class, even with {flag('agnostic_nms', False)}."
    most = _capacity(runner, own)
    if own.num_candidates:
        most = min(most, own.num_candidates)
    if choice.max_detections is not None and choice.max_detections > most:
        yield (
            f"finds at most {most:,} objects in an image or a tile, even with "
            f"{flag('max_detections', choice.max_detections)}. To find more, cut the images into "
            f"smaller tiles with {flag('tile')}."
        )


def _built_in_nms_warnings(runner: Runner, own: OwnNms, choice: NmsChoice) -> Iterator[str]:
    """Yields a warning for each option that conflicts with an exported model's fixed NMS.

    Each warning starts with a verb, as in "has NMS built in ...", because the caller puts the
    model's name in front of it.
    """
    advice = "Predict with the run folder or checkpoint that this file was exported from"
    is_one_stage_file = isinstance(runner, FixedSizeRunner)
    if is_one_stage_file and not (runner.has_masks or runner.num_keypoints):
        advice += f", or export it with {flag('nms', False)}"
    if choice.iou is not None and choice.iou > own.iou_threshold:
        yield (
            f"has NMS built in at an IoU of {own.iou_threshold:g}, so {flag('iou', choice.iou)} "
            f"cannot restore the boxes that this NMS removes. {advice}."
        )
    if choice.max_detections is not None and choice.max_detections > own.max_per_class:
        limit = f"{own.max_total:,} detections"
        if own.max_per_class < own.max_total:
            limit += f", and {own.max_per_class:,} of one class,"
        yield (
            f"has a built-in limit of {limit} in an image or a tile, which "
            f"{flag('max_detections', choice.max_detections)} cannot raise. {advice}."
        )
    # A one-stage ONNX or TFLite file is written with per-class NMS, whatever its config says.
    if choice.is_per_class and own.is_agnostic and not is_one_stage_file:
        yield (
            f"has class-agnostic NMS built in, which {flag('agnostic_nms', False)} cannot turn "
            f"off. {advice}."
        )


def _unknown_nms_warnings(choice: NmsChoice) -> Iterator[str]:
    """Yields warnings about `iou` and `max_detections`, for a model with unknown NMS settings.

    Each of the two options gets a warning if the user set it. A warning starts with a verb, as in
    "has NMS built in ...", because the caller puts the model's name in front of it.
    """
    for name in ("iou", "max_detections"):
        if getattr(choice, name) is not None:
            yield (
                f"has NMS built in, with unknown settings, so {flag(name)} can drop boxes but "
                "cannot add any."
            )
