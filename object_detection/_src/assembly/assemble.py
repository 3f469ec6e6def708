"""Builds and checks the model, the inputs and the initial weights for training or evaluation.

The input is a `Job` (a config and what to do with it), and the result is a `RunSpec`.
"""

import dataclasses
import math
import secrets

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.run_info import read_run_info
from object_detection._src.assembly import fine_tuning as fine_tune
from object_detection._src.assembly import leaks, python_augmentations
from object_detection._src.assembly.acceleration import choose_acceleration
from object_detection._src.assembly.evaluation import resolve_evaluation
from object_detection._src.assembly.feeding import resolve_input
from object_detection._src.assembly.inputs import CheckedInput, JobInputs
from object_detection._src.assembly.job import Job
from object_detection._src.assembly.optimizer import resolve_optimizer
from object_detection._src.assembly.run_record import ConfigRecord
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.checks import memory, resuming, schedule, weights
from object_detection._src.checks.data import check_object_limit
from object_detection._src.checks.device import Device, check_device
from object_detection._src.checks.freezing import check_freezing, check_partial_training
from object_detection._src.checks.installation import check_installation
from object_detection._src.checks.labels import check_flips
from object_detection._src.checks.settings import (
    check_merged_labels,
    check_settings,
    describe_model,
)
from object_detection._src.config.description import main_settings
from object_detection._src.config.run_length import set_length
from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.engine.distributed.replicas import Replicas
from object_detection._src.engine.spec import RunSpec, TrainingSpec
from object_detection._src.loading.checkpoint_fit import check_fits
from object_detection._src.models.builders.detector_builder import Model, build_for
from object_detection._src.models.builders.timm_variant import fit_type_to_weights
from object_detection._src.models.families import settle
from object_detection._src.weights.fine_tune import FineTuning
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.weights.restore import newest_whole

_SEED_BITS = 32


def assemble(
    job: Job,
    findings: Findings,
    replicas: Replicas | None = None,
    *,
    evaluated: Checkpoint | None = None,
    trained: RunFolder | None = None,
) -> RunSpec:
    """Builds and checks a job's model, inputs and initial weights, without writing any run files.

    Checking continues after an error, so that the user sees all errors at once. Only the checks
    that depend on the faulty part are skipped.

    The job's config is updated in place. For example, mistyped paths are corrected, and the number
    of training steps is filled in. Nothing changes the config after this function has returned.

    Args:
        job: The config, the run folder, and whether to train, evaluate or both.
        findings: Collects notes, warnings and errors, which are reported before returning.
        replicas: The devices to create the model's variables on. By default there is one.
        evaluated: For a job that only evaluates, one of the checkpoints to evaluate, if any exists
            yet. Its variable names show which optional heads the model was trained with.
        trained: For a job that only evaluates, the run that the checkpoints belong to. The job's
            label map must agree with that run's.

    Raises:
        UserError: With every error that was found. Notes and warnings are logged first.
    """
    pipeline = job.pipeline
    replicas = replicas or Replicas()
    # All trainers use the chief's seed.
    drawn_seed = replicas.gather(secrets.randbits(_SEED_BITS))[0]
    check_installation(findings)
    device = check_device(findings)
    resume_from: Checkpoint | None = None
    damaged: list[str] = []
    if job.trains and job.run:
        resume_from, damaged = newest_whole(job.run.checkpoints, findings)
    seed = _choose_seed(job, resume_from, drawn_seed, findings)
    checkpoint = resume_from or evaluated
    is_config_complete = False
    with findings.catching():
        settle(pipeline, checkpoint.shapes if checkpoint else None, findings)
        is_config_complete = True
    if is_config_complete:
        faulty_blocks = check_settings(
            pipeline, findings, trains=job.trains, evaluates=job.evaluates
        )
    else:
        faulty_blocks = {"model", "train_config"}

    model: Model | None = None
    if "model" not in faulty_blocks:
        with findings.catching(), pipeline.locating_errors(), replicas.scope():
            fit_type_to_weights(pipeline, findings)
            model = build_for(pipeline, findings, seed)
            describe_model(model, findings)
            if job.trains:
                check_merged_labels(model, pipeline.config.train_config)

    inputs = JobInputs(job, findings, model.detector if model else None)
    if not faulty_blocks & {"train_input_reader", "eval_input_reader"}:
        inputs.open()
    if job.trains and inputs.label_map:
        check_flips(inputs.label_map, pipeline, findings)
    if job.run and resume_from and resume_from.step and inputs.label_map:
        with findings.catching():
            resuming.check_same_label_map(job.run, inputs.label_map, findings, trains=True)
    if trained and inputs.label_map:
        with findings.catching():
            resuming.check_same_label_map(trained, inputs.label_map, findings, trains=False)

    if job.run and resume_from and resume_from.step:
        python_augmentations.check_same_augmentations(job.run, job.augmentations, findings)
    if model and inputs.training and not findings.errors:
        python_augmentations.try_augmentations(
            job, inputs.training.data.source, model.detector.num_classes, findings
        )

    last_step = None
    fine_tuning = None
    acceleration = Acceleration()
    if job.trains and "train_config" not in faulty_blocks:
        if job.epochs and inputs.training:
            _set_epochs(job, job.epochs * len(inputs.training.data.source))
        last_step = _last_step(job, inputs.training)
        if inputs.training:
            num_images = len(inputs.training.data.source)
            schedule.check_length(
                pipeline,
                findings,
                last_step=last_step,
                num_images=num_images,
                has_deadline=job.has_deadline,
            )
        schedule.check_learning_rate(pipeline, last_step, findings)
        if model and model.detector.quantizer:
            schedule.check_quantization_delay(
                pipeline, last_step, findings, has_deadline=job.has_deadline
            )
        if model:
            train_config = pipeline.config.train_config
            most_objects = 0
            if inputs.training:
                most_objects = inputs.training.summary.most_objects
            acceleration = choose_acceleration(
                train_config,
                model.resizer,
                findings,
                replicas=job.replicas,
                most_objects=most_objects,
                trains_in_bfloat16=model.trains_in_bfloat16 and not _keeps_float32(job),
                predicts_in_bfloat16=model.predicts_in_bfloat16,
            )
            _check_memory(job, model, inputs.training, device, acceleration, findings)
            with findings.catching():
                check_freezing(model.layout, pipeline, findings)
            check_partial_training(model, pipeline, findings)
            if inputs.training:
                check_object_limit(inputs.training.summary, model.detector.max_objects, findings)
    if job.trains:
        with findings.catching():
            fine_tuning = _plan_fine_tuning(job, model, inputs.class_names, resume_from, findings)

    training_images = None
    if inputs.training and replicas.is_chief and not findings.errors:
        resumes = resume_from is not None
        training_images = leaks.list_training_images(job, inputs.training, resumes=resumes)
        for each in inputs.evaluation:
            leaks.leave_out_training_images(each.name, each.data.source, training_images, findings)

    findings.report()
    assert model is not None
    model = dataclasses.replace(model, unread=[])  # These refer to the config's messages.
    training = None
    if job.trains:
        assert inputs.training is not None
        train_config = pipeline.config.train_config
        training = TrainingSpec(
            input=resolve_input(
                inputs.training,
                model,
                train_config,
                seed=seed,
                batch_format=acceleration.batch_format,
                custom=python_augmentations.augmenter_for(job),
            ),
            optimizer=resolve_optimizer(model, train_config),
            micro_batches=job.accumulation_steps,
            regularizes=train_config.add_regularization_loss,
            quantization_delay=pipeline.config.graph_rewriter.quantization.delay,
            last_step=_steps_in_epochs(job, inputs.training) if job.has_deadline else last_step,
            schedule_steps=train_config.num_steps,
            fine_tuning=fine_tuning,
            resume_from=resume_from,
            damaged=damaged,
            keep_checkpoint_every_hours=train_config.keep_checkpoint_every_n_hours,
            parameters=_parameters(job, seed),
            record=ConfigRecord(job, inputs.label_map, inputs.training, training_images),
        )
    return RunSpec(
        model=model,
        seed=seed,
        class_names=inputs.class_names,
        acceleration=acceleration,
        training=training,
        evaluation=resolve_evaluation(
            pipeline.config,
            model=model,
            acceleration=acceleration,
            class_names=inputs.class_names,
            sets=inputs.evaluation,
            training=inputs.training,
            trains=job.trains,
        ),
    )


def _parameters(job: Job, seed: int) -> dict[str, str]:
    """Returns the main settings with names such as "batch_size", for experiment trackers.

    The run's length is left out, because a time budget or a resume changes it.
    """
    settings = main_settings(job.pipeline.config) | {"seed": str(seed)}
    return {name.replace(" ", "_"): value for name, value in settings.items() if name != "steps"}


def _keeps_float32(job: Job) -> bool:
    """Returns whether the job resumes an old run that must keep training in float32 on a CPU.

    This applies to runs that were started before bfloat16 was supported on CPUs, unless the config
    sets `mixed_precision` explicitly.
    """
    if job.run is None or job.pipeline.config.train_config.HasField("mixed_precision"):
        return False
    return read_run_info(job.run.path).keeps_float32


def _choose_seed(job: Job, resume_from: Checkpoint | None, drawn: int, findings: Findings) -> int:
    """Returns the run's random seed.

    The user's seed has priority, then the seed stored in the checkpoint `resume_from`, and last
    `drawn`, a newly generated seed.
    """
    stored = None
    if resume_from:
        stored = resume_from.scalar("seed")
    if job.seed is None:
        if stored is None:
            return drawn
        return stored
    if stored not in (None, job.seed):
        findings.warn(
            f"The run began with seed {stored}, but resumes with {flag('seed', job.seed)}, so its "
            "batches will differ from those of an uninterrupted run."
        )
    return job.seed


def _set_epochs(job: Job, num_images: int) -> None:
    """Sets the config's number of training steps so that training sees `num_images` images.

    `num_images` is the size of the training set times the number of epochs.
    """
    config = job.pipeline.config.train_config
    num_steps = math.ceil(num_images / config.batch_size)
    set_length(config, min(num_steps, 2**32 - 1))


def _last_step(job: Job, training: CheckedInput | None) -> int | None:
    """Returns the last training step, from the config's `num_steps` and `num_epochs`.

    If both are set, the earlier limit applies. If neither is set, the result is None.
    """
    limits = (job.pipeline.config.train_config.num_steps, _steps_in_epochs(job, training))
    return min(filter(None, limits), default=None)


def _steps_in_epochs(job: Job, training: CheckedInput | None) -> int | None:
    """Returns the number of steps that the config's `num_epochs` allows, or None if it is unset."""
    config = job.pipeline.config
    epochs = config.train_input_reader.num_epochs
    if not (training and epochs):
        return None
    return math.ceil(epochs * len(training.data.source) / config.train_config.batch_size)


def _check_memory(
    job: Job,
    model: Model,
    training: CheckedInput | None,
    device: Device,
    acceleration: Acceleration,
    findings: Findings,
) -> None:
    """Estimates the memory needed per image, and checks that a batch fits on the device."""
    per_image = memory.bytes_per_image(
        model,
        training.summary if training else None,
        dtype=acceleration.dtype,
        available=device.memory_bytes // job.pipeline.config.train_config.batch_size,
    )
    schedule.check_batch(
        job.pipeline,
        per_image,
        device,
        findings,
        replicas=job.replicas,
        accumulation_steps=job.accumulation_steps,
    )


def _plan_fine_tuning(
    job: Job,
    model: Model | None,
    class_names: dict[int, str],
    resume_from: Checkpoint | None,
    findings: Findings,
) -> FineTuning | None:
    """Returns which weights to load from the config's `fine_tune_checkpoint`.

    Returns None if the config names no such checkpoint, if the model could not be built, or if the
    run resumes. When the run resumes, this function instead checks that the checkpoint
    `resume_from` matches the model.
    """
    if resume_from is not None:
        if model and job.run:
            has_masks = model.detector.has_masks
            resuming.check_same_masks(job.run, resume_from, job.pipeline, has_masks=has_masks)
            check_fits(resume_from, model.layout, job.pipeline)
        findings.note(f"Weights: step {resume_from.step:,} of this run, from {resume_from.prefix}")
        return None
    if not job.pipeline.config.train_config.fine_tune_checkpoint:
        weights.check_random_start(model, job.run, findings)
        return None
    checkpoint = fine_tune.open_checkpoint(job.pipeline, findings)
    if model is None:
        return None
    fine_tuning = fine_tune.choose_weights(checkpoint, model, class_names, job.pipeline, findings)
    findings.note(f"Weights: {fine_tuning.summary}")
    return fine_tuning
