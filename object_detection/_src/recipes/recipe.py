"""Generates a run's config, and applies the user's settings. No function changes its input config.

The config is built in six stages, and a later stage overrides an earlier one. For labelled images,
`generated_config` performs stages 1 to 3:

1. Start from the model's bundled config, with its backbone replaced if `backbone` is set. If
   `weights` names an earlier run, start from that run's config instead.
2. Adapt the config to the data, the machine and the time budget. The model's family chooses the
   input size and the frozen layers, and may change the learning rate. Then the batch size and the
   number of steps are chosen, and the learning rate is scaled with the batch size.
3. Adapt the config to the labels: add the task's heads, turn off flips that would change a class,
   and set the tile size and the detection limits.

`with_settings` performs stages 4 to 6, on a generated config, the user's own or a resumed run's:

4. Apply `config_override`.
5. Apply the hyperparameter options. `batch_size` scales the learning rate again, and
   `learning_rate` then sets the schedule's peak.
6. Apply `num_steps`, which stretches the schedule.

`epochs` and `time_budget` stretch the schedule in the same way when the run starts, once the number
of records and the speed are known. Nothing after stage 5 changes the peak learning rate.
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
    """The properties of the labelled images from which a config's settings are chosen.

    Attributes:
        images: The training images without their ignored regions, or their tiles if `tile` is set.
        names: The class names by id.
        task: What is learnt from the labels: "boxes", "masks" or "keypoints".
        tile: The side of the tiles in pixels, or 0 for whole images.
        skeleton: The keypoints' names and edges, if the task is "keypoints".
        category_ids: The COCO category id of each class, where it differs from the class id.
        most_objects: The largest number of objects in one image or tile of any split.
        num_old_images: The number of an earlier run's training records that are mixed in.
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
    """Returns a config that suits the labelled images and the budget, without input readers.

    Args:
        data: The facts about the labelled images.
        options: The user's choices. If `model` is not set, the model is `earlier`'s or the default.
        earlier: The run that `weights` names, if any.
        budget: The training time, the hardware and its measured speed.
        findings: Receives notes on the choices.
        fetches_weights: Whether the model "auto" downloads the chosen model's weights now, so that
            it can choose another model if the download fails.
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
    """Returns a tile size if most objects would be too small to detect in whole images, or 0.

    The objects are measured at the input size that a new run on whole images would have.
    """
    config = _fitted_preset(data, options, weights_of(options), budget, Findings())
    on_whole_images = with_settings(Pipeline(config, ""), settings, Findings())
    return fitting.needed_tile(on_whole_images.config, data.images)


def _preset(options: Preparation) -> TrainEvalPipelineConfig:
    """Returns the bundled config for the `model` option. "auto" or none gives the default model."""
    name = options.get("model")
    if name == AUTO:
        return fitting.load_preset(None)
    return fitting.load_preset(name, options.get("backbone"))


def _has_same_model(earlier: EarlierRun, options: Preparation) -> bool:
    """Returns whether the new run uses the same feature extractor as the earlier run.

    That is always so if neither `model` nor `backbone` is set. Only with the same extractor does
    the new run take over the earlier run's settings as well as its classes.
    """
    if options.get("model") is None and options.get("backbone") is None:
        return True
    extractor = block_of(earlier.config).feature_extractor
    return extractor.type == block_of(_preset(options)).feature_extractor.type


def _fitted_earlier_config(
    data: DataSummary, options: Preparation, earlier: EarlierRun, budget: Budget, findings: Findings
) -> TrainEvalPipelineConfig:
    """Returns the earlier run's config, with the classes and the schedule of the new data."""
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
