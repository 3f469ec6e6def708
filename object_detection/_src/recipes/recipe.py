"""Generates a run's config, and applies the user's settings. No function changes its input config.

The config is built in six stages, and a later stage overrides an earlier one. If the user gives
labelled images instead of a config, `generated_config` performs stages 1 to 3:

1. Start from the model's bundled config, with its backbone replaced if `backbone` is set. If
   `weights` names an earlier run, start from that run's config instead.
2. Adapt the config to the data, the machine and the time budget. Code that is specific to the
   architecture chooses the input size and the frozen layers, and may change the learning rate. Then
   the batch size and the number of steps are chosen, and the learning rate is scaled with the batch
   size.
3. Adapt the config to the labels. Add a mask or keypoint head if one is needed. Turn off flips if
   mirroring would change an object's class. Set the tile size, and raise the maximum number of
   detections per image if the images have many objects.

`with_settings` performs stages 4 to 6. The config may be a generated one, the user's own, or that
of a resumed run:

4. Apply `config_override`.
5. Apply the hyperparameter options. `batch_size` scales the learning rate again, and
   `learning_rate` then sets the peak of the learning rate schedule.
6. Apply `num_steps`, and stretch or shrink the schedule to that number of steps.

`epochs` and `time_budget` change the schedule's length in the same way. They are applied when the
run starts, because they need the number of records and the training speed. Nothing after stage 5
changes the peak learning rate.
"""

import copy
import dataclasses
from collections.abc import Mapping, Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.augmentations import has_flips
from object_detection._src.config.model_block import block_of, fixed_input_size
from object_detection._src.config.pipeline import Pipeline, override_config
from object_detection._src.config.run_length import set_length
from object_detection._src.data.ingest.mirroring import classes_changed_by_mirror
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.detection_limits import raise_detection_limits
from object_detection._src.recipes import fitting, tasks
from object_detection._src.recipes.choosing import AUTO, choose_model, describe_cost
from object_detection._src.recipes.earlier_run import EarlierRun
from object_detection._src.recipes.options import Preparation, Settings, weights_of
from object_detection._src.recipes.plain_settings import apply_settings, remove_flips
from object_detection._src.structures.skeleton import Skeleton
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataSummary:
    """The facts about the user's labelled images that are needed to generate a config.

    Attributes:
        images: The training images, with their crowd boxes and other ignored regions removed. If
            `tile` is set, these are the tiles that the images were cut into.
        names: The class names by id.
        task: What is learnt from the labels: "boxes", "masks" or "keypoints".
        tile: The side of the tiles in pixels, or 0 for whole images.
        skeleton: The keypoints' names and edges, if the task is "keypoints".
        category_ids: The COCO category id of each class, where it differs from the class id.
        most_objects: The largest number of objects in one image or tile of any split.
        num_old_images: The number of training records that are added from an earlier run's data.
    """

    images: Sequence[CheckedSample]
    names: Mapping[int, str]
    task: str
    tile: int = 0
    skeleton: Skeleton | None = None
    category_ids: Mapping[int, int] = dataclasses.field(default_factory=dict)
    most_objects: int = 0
    num_old_images: int = 0


def generated_config(
    data: DataSummary,
    options: Preparation,
    earlier: EarlierRun | None,
    budget: Budget,
    findings: Findings,
    *,
    fetches_weights: bool = False,
) -> TrainEvalPipelineConfig:
    """Returns a config that suits the labelled images, the training time and the hardware.

    The config has no input readers yet.

    Args:
        data: The facts about the labelled images.
        options: The user's choices. If `model` is not set, the model of `earlier` is used, or the
            default model if `earlier` is None.
        earlier: The earlier run to fine-tune from, if the `weights` option names one.
        budget: The training time, the hardware and its measured speed.
        findings: Receives notes on the choices.
        fetches_weights: Applies only if `model` is "auto". If true, the chosen model's weights are
            downloaded now, so that another model can be chosen if the download fails.
    """
    if earlier and _has_same_model(earlier, options):
        config = _fitted_earlier_config(data, options, earlier, budget, findings)
    else:
        weights = earlier.prefix if earlier else weights_of(options)
        config = _fitted_preset(
            data, options, weights, budget, findings, fetches_weights=fetches_weights
        )
    _stop_harmful_flips(config, data.names, findings)
    tasks.set_task(config, data.task, data.skeleton, findings)
    if data.tile or config.eval_config.tile_size:
        config.eval_config.tile_size = data.tile
    config.eval_config.ClearField("category_ids")
    config.eval_config.category_ids.update(data.category_ids)
    raise_detection_limits(config, data.most_objects)
    return config


def with_settings(pipeline: Pipeline, settings: Settings, findings: Findings) -> Pipeline:
    """Returns a copy of `pipeline` with `config_override` and the other `settings` applied.

    Raises:
        UserError: If the override has a mistake.
    """
    config = copy.deepcopy(pipeline.config)
    override_places = override_config(config, settings.get("config_override"), findings)
    findings.raise_errors()
    apply_settings(settings, config, findings)
    num_steps = settings.get("num_steps")
    if num_steps:
        set_length(config.train_config, num_steps)
    return dataclasses.replace(pipeline, config=config, places=pipeline.places | override_places)


def starting_config(options: Preparation, earlier: EarlierRun | None) -> TrainEvalPipelineConfig:
    """Returns the earlier run's config or the model's bundled config, not yet adapted to the data.

    For the model "auto", the result is the default model's config.
    """
    if earlier and _has_same_model(earlier, options):
        return earlier.starting_config()
    return _preset(options)


def needed_tile(data: DataSummary, options: Preparation, settings: Settings, budget: Budget) -> int:
    """Returns a tile size to train with, or 0 if the images need not be cut into tiles.

    Tiles are needed if most objects would be too small to detect after whole images are resized to
    the model's input size. That input size is the one that a new run without tiles would get.
    """
    config = _fitted_preset(data, options, weights_of(options), budget, Findings())
    on_whole_images = with_settings(Pipeline(config, ""), settings, Findings())
    return fitting.needed_tile(on_whole_images.config, data.images)


def _preset(options: Preparation) -> TrainEvalPipelineConfig:
    """Returns the bundled config of the model that the `model` option names.

    If the option is "auto" or is not set, the result is the default model's config.
    """
    name = options.get("model")
    if name == AUTO:
        return fitting.load_preset(None)
    return fitting.load_preset(name, options.get("backbone"))


def _has_same_model(earlier: EarlierRun, options: Preparation) -> bool:
    """Returns whether the new run uses the same feature extractor as the earlier run.

    The result is always True if `options` set neither `model` nor `backbone`. If it is True, the
    new run starts from the earlier run's config. Otherwise it starts from a bundled config.
    """
    if options.get("model") is None and options.get("backbone") is None:
        return True
    extractor = block_of(earlier.config).feature_extractor
    return extractor.type == block_of(_preset(options)).feature_extractor.type


def _fitted_earlier_config(
    data: DataSummary, options: Preparation, earlier: EarlierRun, budget: Budget, findings: Findings
) -> TrainEvalPipelineConfig:
    """Returns a copy of the earlier run's config, adapted for fine-tuning on `data`.

    The number of classes and the training schedule are chosen anew. If `data` adds classes and its
    objects are small, the input size may grow too.
    """
    config = earlier.starting_config()
    drops_old_classes = options.get("drop_old_classes")
    if drops_old_classes:
        block_of(config).num_classes = max(data.names)
    num_images = len(data.images) + data.num_old_images
    fitting.adapt_earlier_config(config, num_images, data.names, budget)
    findings.note(f"The model and its settings are taken from {weights_of(options)}")
    kept_classes = None if drops_old_classes else earlier.label_map
    if kept_classes and data.names.keys() > kept_classes.names().keys():
        fitting.fit_to_added_classes(config, data.images, findings)
    return config


def _fitted_preset(
    data: DataSummary,
    options: Preparation,
    weights: str | None,
    budget: Budget,
    findings: Findings,
    *,
    fetches_weights: bool = False,
) -> TrainEvalPipelineConfig:
    """Returns the bundled config for the `model` option, with settings that suit the data.

    These settings include the number of classes, the input size and the schedule. If the model is
    "auto", a model is chosen first.
    """
    name = options.get("model")
    is_auto = name == AUTO
    if is_auto:
        name, reason = choose_model(
            data.images,
            budget,
            findings,
            task=data.task,
            tile=data.tile,
            fetches_weights=fetches_weights,
        )
        findings.note(f"{flag('model', AUTO)} chose {name}: {reason}")
    config = fitting.load_preset(name, options.get("backbone"))
    fitting.adapt_config(config, data.images, data.names, weights, budget, findings)
    if data.tile:
        fitting.fit_to_tiles(config, data.images)
    size = budget.input_size or fixed_input_size(config)
    if is_auto and name and size:
        findings.note(describe_cost(name, size, budget))
    return config


def _stop_harmful_flips(
    config: TrainEvalPipelineConfig, names: Mapping[int, str], findings: Findings
) -> None:
    """Turns flip augmentations off if a class name suggests that mirroring changes the class."""
    if not has_flips(config):
        return
    changed = classes_changed_by_mirror(names.values())
    if changed:
        remove_flips(config.train_config)
        findings.note(
            "Images are not mirrored, because flipping changes the meaning of classes such as "
            f"{changed[0]!r}. To flip them anyway, train with {flag('horizontal_flip', True)}"
        )
