"""Implements `prepare`: turns labelled images into TFRecords, a label map and a suitable config."""

from collections.abc import Sequence
from dataclasses import replace

from object_detection._src.api.training.prepared_files import PreparedData, write_prepared
from object_detection._src.artifacts import prepared
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.prepared import CONFIG, INVENTORY, Manifest
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.gpus import can_use_gpu
from object_detection._src.base.options import picked
from object_detection._src.base.wording import flag
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.model_block import fixed_input_size, task_of
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.split_data import SplitData, read_data
from object_detection._src.data.records import freshness
from object_detection._src.data.records.tiling import as_tiles, most_in_view
from object_detection._src.data.sources import class_options
from object_detection._src.data.sources.description import DataSource, is_plain
from object_detection._src.data.splits.choice import NOTHING_SEEN, SeenImages
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.recipes import fitting, old_classes, recipe, tasks
from object_detection._src.recipes.choosing import with_implied_model
from object_detection._src.recipes.earlier_run import open_earlier_run
from object_detection._src.recipes.options import Preparation, Settings, weights_of
from object_detection._src.structures.tiles import checked_tile
from object_detection._src.zoo.configs import DEFAULT_PRESET
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def prepare(
    data: DataSource,
    out: str,
    options: Preparation,
    *,
    overwrite: bool = False,
    settings: Settings | None = None,
    budget: Budget | None = None,
) -> Pipeline:
    """Writes records, a label map and a config into `out`, and returns the config to train with.

    Args:
        data: The labelled images, in any form that `fit` takes.
        out: The folder to write.
        options: The user's choices of model, weights, splits, tile size and so on.
        overwrite: Whether to replace any conflicting file in `out`. By default only unedited output
            of this package is replaced.
        settings: The user's training settings if training starts next, or None if the data is only
            being prepared. They are applied to the returned config, but not to the config file in
            `out`.
        budget: The available training time, which guides the choice of the model and its input
            size. This function fills in its fields `has_gpu` and `num_evaluation_images`.
    """
    is_for_run = settings is not None
    settings = settings or Settings()
    options = with_implied_model(options, settings)
    paths.refuse_unusable(out)
    findings = Findings()
    earlier = open_earlier_run(weights_of(options))
    if options.get("drop_old_classes") and not earlier:
        findings.warn(
            f"{flag('drop_old_classes', True)} has no effect, because {flag('weights')} does not "
            "name an earlier run."
        )
    starting_config = recipe.starting_config(options, earlier)
    task, tile = _task_and_tile(data, options, starting_config)
    tasks.check_task(task, starting_config)

    kept_run = None  # The earlier run, if its classes are kept.
    kept_classes = None
    seen = NOTHING_SEEN
    if earlier:
        seen = earlier.seen
        if not options.get("drop_old_classes"):
            kept_run = earlier
            kept_classes = earlier.label_map
    data_set = _read_data_set(data, out, options, task, kept_classes, seen, findings)
    tasks.check_data(task, data_set, findings)
    labelled = old_classes.labelled_classes(data_set, options.get("labelled_classes"), kept_classes)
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
    summary = recipe.DataSummary(
        images=[sample.without_crowds() for sample in data_set.training],
        names=data_set.names,
        task=task,
        skeleton=data_set.skeleton,
        category_ids=old_classes.category_ids(data_set, kept_run),
        num_old_images=len(old_data.training) if old_data else 0,
    )
    if options.get("tile") is None and not tile and earlier is None:
        tile = recipe.needed_tile(summary, options, settings, budget)
        if tile:
            findings.note(
                "Most objects would be too small to detect in whole images, so "
                f"{flag('tile', tile)} is used. To train on whole images, use {flag('tile', 0)}"
            )
    if tile:
        tiles = as_tiles(summary.images, tile)
        _describe_tiles(summary.images, tiles, tile, findings)
        summary = replace(summary, images=tiles, tile=tile)
    most_objects = most_in_view([*data_set.training, *data_set.evaluation], tile)
    summary = replace(summary, most_objects=most_objects)
    config = recipe.generated_config(
        summary, options, earlier, budget, findings, fetches_weights=is_for_run
    )
    contents = PreparedData(
        data_set=data_set,
        labelled_classes=labelled,
        old_data=old_data,
        config=config,
        manifest=_manifest(data, out, data_set, options, task=task, tile=tile),
    )
    write_prepared(contents, out, overwrite=overwrite)

    written = read_pipeline(files.join(out, CONFIG), findings)
    pipeline = recipe.with_settings(written, settings, findings)
    size = fixed_input_size(config)
    if size and not is_for_run:  # A run lists its own settings.
        findings.note(f"Input size: {size[1]}x{size[0]}")
    fitting.warn_of_small_objects(
        pipeline.config, summary.images, findings, has_size_flag=is_for_run
    )
    findings.note(
        f"The file {files.join(out, INVENTORY)} lists how each input file was used, or why it was "
        "left out"
    )
    findings.report()
    return pipeline


def _task_and_tile(
    data: DataSource, options: Preparation, config: TrainEvalPipelineConfig
) -> tuple[str, int]:
    """Returns what the model will predict ("boxes", "masks" or "keypoints"), and the tile size.

    Each value comes from the first of these that sets it: the user's `options`, the file
    `prepared.json` if `data` is a folder that `prepare` wrote, and the model's `config`.
    """
    task = task_of(config)
    tile = config.eval_config.tile_size
    given_tile = options.get("tile")
    manifest = None
    if isinstance(data, str) and files.is_folder(data):
        manifest = prepared.read_manifest(data)
    is_records_alone = manifest is not None and {"", manifest.folder}.isdisjoint(manifest.sources)
    if manifest and is_records_alone:
        if manifest.task == "masks" and tasks.can_learn("masks", config):
            task = manifest.task
        if manifest.tile and given_tile not in (None, manifest.tile):
            raise UserError(
                f"The training records in {data} are already cut into tiles of {manifest.tile} "
                f"pixels. To use {flag('tile', given_tile)}, give the original labelled images as "
                f"the data: {', '.join(manifest.sources)}"
            )
        tile = manifest.tile or tile
    if given_tile is not None:
        tile = checked_tile(given_tile)
    return options.get("task") or task, tile


def _read_data_set(
    data: DataSource,
    out: str,
    options: Preparation,
    task: str,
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
        train_split=options.get("train_split"),
        eval_split=options.get("eval_split"),
        with_keypoints=task == "keypoints",
        earlier_classes=kept_classes,
        reading=picked(ReadingOptions, options),
        seen=seen,
        each_labels_all="labelled_classes" in options,
    )
    own = set(map(files.absolute, prepared.own_files(out)))
    if any(sample.entry.source in own for sample in data_set.training):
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
            f"The images are treated as labelled only for these classes: {names}. In these "
            "images, the loss ignores all other classes. To change the list, use "
            f"{flag('labelled_classes')}"
        )
    if not data_set.evaluation:
        findings.warn(
            "No image is left for evaluation: the images are too few or too similar, or an "
            "earlier run trained on all of them. Add different images, so that the model can be "
            "evaluated."
        )


def _describe_tiles(
    images: Sequence[CheckedSample], tiles: Sequence[CheckedSample], tile: int, findings: Findings
) -> None:
    """Reports the number of training tiles, and how many objects are larger than a tile."""
    occupied = sum(bool(each.shapes) for each in tiles)
    findings.note(
        f"The training images are cut into tiles of {tile:,} pixels: {occupied:,} tiles with "
        f"objects and {len(tiles) - occupied:,} without"
    )
    oversized = fitting.objects_larger_than(tile, images)
    total = sum(len(image.shapes) for image in images)
    problem = (
        f"{oversized.total():,} of {total:,} training objects are larger than a tile, so the model "
        "sees only parts of them"
    )
    if oversized.total() > fitting.MAX_OVERSIZED_SHARE * total:
        for path in oversized:
            findings.warn(f"{problem}. Try a larger {flag('tile')}.", path)
    elif oversized:
        findings.note(problem)


def _manifest(
    data: DataSource, out: str, data_set: SplitData, options: Preparation, *, task: str, tile: int
) -> Manifest:
    """Returns the contents of `prepared.json`: the data and options used to generate `out`."""
    labelled = options.get("labelled_classes")
    if not (labelled is None or isinstance(labelled, str)):
        labelled = list(labelled)
    first, *further = (source.identity for source in data_set.sources)
    listing = ""  # Only paths can be compared without reading the data.
    if is_plain(data):
        listing = freshness.listing([source.folder for source in data_set.sources])
    return Manifest(
        folder=files.absolute(out),
        source=first,
        further_sources=further,
        listing=listing,
        fingerprint=data_set.fingerprint(with_masks=task == "masks"),
        model=options.get("model") or DEFAULT_PRESET,
        weights=weights_of(options),
        task=task,
        tile=tile,
        train_split=options.get("train_split"),
        eval_split=options.get("eval_split"),
        labelled_classes=labelled,
        drop_old_classes=options.get("drop_old_classes", False),
        reading=dict(class_options.as_stored(picked(ReadingOptions, options))),
    )
