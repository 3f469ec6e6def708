"""Implements `prepare`: turns labelled images into TFRecords, a label map and a suitable config."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from object_detection._src.api.preparation_options import Preparation
from object_detection._src.api.prepared_files import PreparedData, write_prepared
from object_detection._src.artifacts import prepared
from object_detection._src.artifacts.prepared import CONFIG, INVENTORY, Manifest
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.gpus import can_use_gpu
from object_detection._src.base.tiles import checked_tile
from object_detection._src.config.augmentations import has_flips
from object_detection._src.config.detection_limits import raise_detection_limits
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.model_block import block_of, fixed_input_size, task_of
from object_detection._src.data.ingest.mirroring import classes_changed_by_mirror
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.split_data import SplitData, read_data
from object_detection._src.data.records import freshness
from object_detection._src.data.records.tiling import as_tiles, most_in_view
from object_detection._src.data.splits.choice import NOTHING_SEEN, SeenImages
from object_detection._src.models.budget import Budget
from object_detection._src.recipes import fitting, old_classes, tasks
from object_detection._src.recipes.choosing import AUTO, choose_model, describe_cost
from object_detection._src.recipes.earlier_run import EarlierRun, open_earlier_run
from object_detection._src.recipes.plain_settings import PlainSettings
from object_detection._src.zoo.configs import DEFAULT_PRESET
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def prepare(
    data: str,
    out: str,
    options: Preparation,
    *,
    overwrite: bool = False,
    budget: Budget | None = None,
    fetches_weights: bool = False,
    as_run: Callable[[TrainEvalPipelineConfig], None] | None = None,
) -> str:
    """Writes records, a label map and a config into `out`, and returns the config's path.

    Args:
        data: The labelled images, in any form that `fit` takes.
        out: The folder to write.
        options: The user's choices of model, weights, splits, tile size and so on.
        overwrite: Whether to replace any conflicting file in `out`. By default only unedited output
            of this package is replaced.
        fetches_weights: Whether `--model auto` downloads the chosen model's weights now, so that it
            can choose another model if the download fails.
        budget: The available training time, which guides the choice of the model and its input
            size. The device and the number of evaluation images are filled in here.
        as_run: A callback that applies the user's training overrides, such as `--image_size`, in
            place. It is called on a copy of the config. Warnings and the choice of a tile size then
            reflect the config that will run.
    """
    if options.model == AUTO and options.weights:
        raise UserError(
            "--model auto chooses its own weights, so it cannot be combined with --weights. "
            "Remove one of the two flags."
        )
    if not (options.model or options.weights):
        options = replace(options, model=AUTO)
    paths.refuse_unusable(out)
    findings = Findings()
    earlier = open_earlier_run(options.weights)
    if options.drop_old_classes and not earlier:
        findings.warn(
            "--drop_old_classes has no effect, because --weights does not name an earlier run."
        )
    has_earlier_model = earlier is not None and _has_same_model(earlier, options.model)
    if earlier and has_earlier_model:
        config = earlier.starting_config()
    else:
        config = _preset(options.model)
    task, tile = _task_and_tile(data, options, config)
    may_choose_tile = options.tile is None and not tile and earlier is None
    options = replace(options, task=task, tile=tile)
    tasks.check_task(task, config)

    kept_run = None  # The earlier run, if its classes are kept.
    kept_classes = None
    seen = NOTHING_SEEN
    if earlier:
        seen = earlier.seen
        if not options.drop_old_classes:
            kept_run = earlier
            kept_classes = earlier.label_map
    data_set = _read_data_set(data, out, options, kept_classes, seen, findings)
    tasks.check_data(task, data_set, findings)
    labelled = old_classes.labelled_classes(data_set, options.labelled_classes, kept_classes)
    old_data = None
    if kept_run:
        old_data = old_classes.old_data_to_mix(
            kept_run, data_set, labelled, task=task, tile=tile, findings=findings
        )
    _describe_labels(data_set, labelled, findings)

    budget = replace(
        budget or Budget(),
        has_gpu=can_use_gpu(),
        num_evaluation_images=len(data_set.evaluation),
    )
    images = [sample.with_objects_alone() for sample in data_set.training]
    if may_choose_tile:
        tile = _needed_tile(options, images, data_set.names, budget, as_run, findings)
        options = replace(options, tile=tile)
    if tile:
        tiles = as_tiles(images, tile)
        _describe_tiles(images, tiles, tile, findings)
        images = tiles
    if has_earlier_model:
        num_images = len(images)
        if old_data:
            num_images += len(old_data.training)
        if options.drop_old_classes:
            block_of(config).num_classes = max(data_set.names)
        fitting.adapt_earlier_config(config, num_images, data_set.names, budget)
        findings.note(f"The model and its settings are taken from {options.weights}")
        if kept_classes and data_set.names.keys() > kept_classes.names().keys():
            fitting.fit_to_added_classes(config, images, findings)
    else:
        weights = earlier.prefix if earlier else options.weights
        preset_options = replace(options, weights=weights)
        config = _fitted_preset(
            preset_options,
            images,
            data_set.names,
            budget,
            findings,
            fetches_weights=fetches_weights,
        )
    _stop_harmful_flips(config, data_set.names, findings)
    tasks.set_task(config, task, data_set.skeleton, findings)
    if tile or config.eval_config.tile_size:
        config.eval_config.tile_size = tile
    config.eval_config.ClearField("category_ids")
    config.eval_config.category_ids.update(old_classes.category_ids(data_set, kept_run))
    raise_detection_limits(config, most_in_view([*data_set.training, *data_set.evaluation], tile))

    effective_config = copy.deepcopy(config)
    if as_run:
        as_run(effective_config)
    else:
        size = fixed_input_size(config)
        if size:
            findings.note(f"Input size: {size[1]}x{size[0]}")
    fitting.warn_of_small_objects(
        effective_config, images, findings, has_size_flag=as_run is not None
    )
    contents = PreparedData(
        data_set=data_set,
        labelled_classes=labelled,
        old_data=old_data,
        config=config,
        manifest=_manifest(data, out, data_set, options),
    )
    write_prepared(contents, out, overwrite=overwrite)
    findings.note(f"What became of each input file is listed in {files.join(out, INVENTORY)}")
    findings.report()
    return files.join(out, CONFIG)


def _preset(name: str | None) -> TrainEvalPipelineConfig:
    """Returns the bundled config for a model name, or the default model's for "auto" and None."""
    if name == AUTO:
        return fitting.load_preset(None)
    return fitting.load_preset(name)


def _has_same_model(earlier: EarlierRun, model: str | None) -> bool:
    """Returns whether `--model` is unset, or has the same feature extractor as the earlier run.

    Only then does the new run take over the earlier run's settings as well as its classes.
    """
    if model is None:
        return True
    extractor = block_of(earlier.config).feature_extractor
    return extractor.type == block_of(_preset(model)).feature_extractor.type


def _task_and_tile(
    data: str, options: Preparation, config: TrainEvalPipelineConfig
) -> tuple[str, int]:
    """Returns what the model will predict ("boxes", "masks" or "keypoints"), and the tile size.

    Each value is taken from `options` if the user set it. Otherwise it comes from `prepared.json`,
    if `data` is a folder that `prepare` wrote. The last resort is the model's config.
    """
    task = task_of(config)
    tile = config.eval_config.tile_size
    manifest = None
    if files.is_folder(data):
        manifest = prepared.read_manifest(data)
    is_records_alone = manifest is not None and manifest.source not in ("", manifest.folder)
    if manifest and is_records_alone:
        if manifest.task == "masks" and config.model.HasField("anchor_free"):
            task = manifest.task
        if manifest.tile and options.tile not in (None, manifest.tile):
            raise UserError(
                f"The training records in {data} are already tiles of {manifest.tile} pixels. For "
                f"--tile {options.tile}, give the original labelled images: {manifest.source}"
            )
        tile = manifest.tile or tile
    if options.tile is not None:
        tile = checked_tile(options.tile)
    return options.task or task, tile


def _read_data_set(
    data: str,
    out: str,
    options: Preparation,
    kept_classes: LabelMap | None,
    seen: SeenImages,
    findings: Findings,
) -> SplitData:
    """Reads and validates the labelled images, and splits them for training and evaluation.

    Raises `UserError` if the input is the TFRecords in the output folder `out`, which would be
    overwritten.
    """
    data_set = read_data(
        data,
        findings,
        train_split=options.train_split,
        eval_split=options.eval_split,
        with_keypoints=options.task == "keypoints",
        earlier_classes=kept_classes,
        reading=options.reading,
        seen=seen,
    )
    own = set(map(files.absolute, prepared.own_files(out)))
    if any(sample.entry.source in own for sample in data_set.training[:1]):
        raise UserError(
            f"The output folder {out} holds the input records. Choose another output folder."
        )
    findings.report()
    return data_set


def _describe_labels(
    data_set: SplitData, labelled: frozenset[int] | None, findings: Findings
) -> None:
    """Tells the user if only some classes are annotated, or if the evaluation set is empty."""
    if labelled is not None:
        names = ", ".join(data_set.names[id_] for id_ in sorted(labelled))
        findings.note(
            f"The images are treated as labelled only for {names}. In these images, other classes "
            "count as neither object nor background. To change the list, use --labelled_classes"
        )
    if not data_set.evaluation:
        findings.warn(
            "No image is left for evaluation: the images are too few or too similar, or an "
            "earlier run trained on all of them. Add different images, so that the model can be "
            "evaluated."
        )


def _needed_tile(
    options: Preparation,
    images: Sequence[CheckedSample],
    names: Mapping[int, str],
    budget: Budget,
    as_run: Callable[[TrainEvalPipelineConfig], None] | None,
    findings: Findings,
) -> int:
    """Returns a tile size if most objects would be too small to detect in whole images, or 0."""
    config = _fitted_preset(options, images, names, budget, Findings())
    if as_run:
        as_run(config)
    tile = fitting.needed_tile(config, images)
    if tile:
        findings.note(
            f"Most objects would be too small to detect in whole images, so --tile {tile} is "
            "used. To train on whole images, use --tile 0"
        )
    return tile


def _fitted_preset(
    options: Preparation,
    images: Sequence[CheckedSample],
    names: Mapping[int, str],
    budget: Budget,
    findings: Findings,
    *,
    fetches_weights: bool = False,
) -> TrainEvalPipelineConfig:
    """Returns the bundled config of `options.model`, with its settings chosen to suit the data.

    These settings include the number of classes, the input size and the schedule. If the model is
    "auto", a model is chosen first.
    """
    name = options.model
    if name == AUTO:
        name, reason = choose_model(
            images,
            budget,
            findings,
            task=str(options.task),
            tile=options.tile or 0,
            fetches_weights=fetches_weights,
        )
        findings.note(f"--model auto chose {name}: {reason}")
    config = fitting.load_preset(name)
    fitting.adapt_config(config, images, names, options.weights, budget, findings)
    if options.tile:
        fitting.fit_to_tiles(config, images)
    size = budget.input_size or fixed_input_size(config)
    if options.model == AUTO and name and size:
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
        PlainSettings(horizontal_flip=False, vertical_flip=False).apply(config, findings)
        findings.note(
            "Images are not mirrored, because flipping changes the meaning of classes such as "
            f"{changed[0]!r}. To flip them anyway, run `train` with --horizontal_flip"
        )


def _describe_tiles(
    images: Sequence[CheckedSample], tiles: Sequence[CheckedSample], tile: int, findings: Findings
) -> None:
    """Reports the number of training tiles, and how many objects are larger than a tile."""
    occupied = sum(bool(each.shapes) for each in tiles)
    findings.note(
        f"Tiles of {tile:,} pixels: training on {occupied:,} tiles with objects and "
        f"{len(tiles) - occupied:,} without"
    )
    oversized = fitting.objects_larger_than(tile, images)
    total = sum(len(image.shapes) for image in images)
    problem = (
        f"{oversized.total():,} of {total:,} training objects are larger than a tile, so the model "
        "sees only parts of them"
    )
    if oversized.total() > fitting.MAX_OVERSIZED_SHARE * total:
        for path in oversized:
            findings.warn(f"{problem}. Try a larger --tile.", path)
    elif oversized:
        findings.note(problem)


def _manifest(data: str, out: str, data_set: SplitData, options: Preparation) -> Manifest:
    """Returns the contents of `prepared.json`: the data and options used to generate `out`."""
    labelled: str | list[str] | None
    if options.labelled_classes is None or isinstance(options.labelled_classes, str):
        labelled = options.labelled_classes
    else:
        labelled = list(options.labelled_classes)
    return Manifest(
        folder=files.absolute(out),
        source=files.absolute(data),
        listing=freshness.listing(data_set.folder),
        fingerprint=data_set.fingerprint(with_masks=options.task == "masks"),
        model=options.model or DEFAULT_PRESET,
        weights=options.weights,
        task=str(options.task),
        tile=options.tile or 0,
        train_split=options.train_split,
        eval_split=options.eval_split,
        labelled_classes=labelled,
        drop_old_classes=options.drop_old_classes,
        reading=dict(options.reading),
    )
