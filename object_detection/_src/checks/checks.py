"""Runs every check that a job needs. One failing does not keep the others from running."""

import secrets

from object_detection._src.base.findings import Findings
from object_detection._src.checks import memory, resuming, schedule, weights
from object_detection._src.checks.acceleration import Acceleration, choose_acceleration
from object_detection._src.checks.data import DataChecks
from object_detection._src.checks.device import check_device
from object_detection._src.checks.freezing import check_freezing
from object_detection._src.checks.installation import check_installation
from object_detection._src.checks.job import Job, Plan
from object_detection._src.checks.settings import check_settings
from object_detection._src.config import support
from object_detection._src.models.builders.detector_builder import Model, build_model
from object_detection._src.weights.fine_tune import FineTuning
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint

SEED_BITS = 32


def check(job: Job, findings: Findings) -> Plan:
    """Reports all findings, and raises one `UserError` if any of them is an error."""
    pipeline, config = job.pipeline, job.pipeline.config
    check_installation(findings)
    device = check_device(findings)
    faulty = check_settings(job, findings)

    resume_from: Checkpoint | None = None
    damaged: list[str] = []
    if job.trains and job.model_dir:
        resume_from, damaged = weights.newest_whole(job.model_dir, findings)
    seed = _seed(job, resume_from, findings)
    model: Model | None = None
    if "model" not in faulty:
        with findings.catching(), pipeline.blaming(), job.variable_scope():
            weights.fit_type_to_weights(pipeline, findings)
            model = build_model(config.model, seed)
            _describe(model, findings)

    data = DataChecks(job, findings, model.detector if model else None)
    if not faulty & {"train_input_reader", "eval_input_reader"}:
        data.run()

    if job.model_dir and resume_from and resume_from.step and data.label_map:
        with findings.catching():
            resuming.check_same_label_map(job.model_dir, data.label_map, findings, trains=True)

    last_step = fine_tuning = None
    acceleration = Acceleration()
    if job.trains and "train_config" not in faulty:
        last_step = config.train_config.num_steps or None
        if data.training:
            last_step = schedule.check_length(job, len(data.training.data.source), findings)
        schedule.check_learning_rate(job, last_step, findings)
        if model:
            share = device.memory_bytes // config.train_config.batch_size
            per_image = memory.bytes_per_image(model, data.training_summary, share)
            acceleration = choose_acceleration(
                config.train_config, model.resizer, job.replicas, findings
            )
            per_image = per_image * acceleration.dtype.size // Acceleration.dtype.size
            schedule.check_batch(job, per_image, device, findings)
            with findings.catching():
                check_freezing(model.layout, pipeline, findings)
    if job.trains:
        with findings.catching():
            fine_tuning = _check_first_weights(job, model, resume_from, findings)

    findings.report()
    assert model is not None
    return Plan(
        job=job,
        model=model,
        seed=seed,
        class_names=data.class_names,
        label_map=data.label_map,
        training=data.training,
        evaluation=data.evaluation,
        last_step=last_step,
        acceleration=acceleration,
        fine_tuning=fine_tuning,
        resume_from=resume_from,
        damaged=damaged,
    )


def _describe(model: Model, findings: Findings) -> None:
    size = sum(v.shape.num_elements() for s in model.layout for v in s.variables.values())
    classes = model.detector.num_classes
    findings.note(f"Model: {model.name}, {classes} class{'es' * (classes > 1)}, {size:,} weights")
    unread = [setting for setting in model.unread if setting.key not in support.IGNORED]
    if names := dict.fromkeys(setting.descriptor.name for setting in unread):
        findings.note(f"Settings that this model does not use: {', '.join(names)}")


def _seed(job: Job, resume_from: Checkpoint | None, findings: Findings) -> int:
    stored = resume_from.scalar("seed") if resume_from else None
    if job.seed is None:
        return next(
            s for s in (stored, job.drawn_seed, secrets.randbits(SEED_BITS)) if s is not None
        )
    if stored not in (None, job.seed):
        findings.warn(f"The run began with seed {stored}, and goes on with --seed={job.seed}.")
    return job.seed


def _check_first_weights(
    job: Job, model: Model | None, resume_from: Checkpoint | None, findings: Findings
) -> FineTuning | None:
    if resume_from is not None:
        if model and job.model_dir:
            has_masks = model.detector.has_masks
            resuming.check_same_masks(job.model_dir, resume_from, job.pipeline, has_masks=has_masks)
            weights.check_fits(resume_from, model, job.pipeline)
        findings.note(f"Weights: step {resume_from.step:,} of this run, from {resume_from.prefix}")
        return None
    if not job.pipeline.config.train_config.fine_tune_checkpoint:
        findings.note("Weights: random, because fine_tune_checkpoint is not set")
        if model and weights.has_frozen_statistics(model):
            findings.warn(
                "Batch norm is frozen, and without a checkpoint it has no statistics, so the model "
                "will learn poorly. Set a fine_tune_checkpoint, or let batch norm train: "
                "batch_norm_trainable: true in Faster R-CNN, freeze_batchnorm: false in SSD."
            )
        for prefix in prefixes_in(job.model_dir) if job.model_dir else ():
            findings.warn(
                f"{prefix} is not used. To start from it, make it the fine_tune_checkpoint."
            )
        return None
    checkpoint = weights.locate_fine_tune_checkpoint(job.pipeline, findings)
    if model is None:
        return None
    fine_tuning = weights.check_fine_tuning(checkpoint, model, job.pipeline, findings)
    findings.note(f"Weights: {fine_tuning.summary}")
    return fine_tuning
