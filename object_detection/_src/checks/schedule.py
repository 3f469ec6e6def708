"""Checks that batch size, run length and learning rate fit each other, the data and the device."""

import math
from collections.abc import Callable

import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import size
from object_detection._src.base.wording import counted
from object_detection._src.checks.device import Device
from object_detection._src.config.job import Job
from object_detection._src.ops import schedules
from object_detection._src.ops.optimizer_builder import build_optimizer
from object_detection._src.ops.optimizers import Adam

# The zoo's recipes peak at about this rate per image in the batch, and none at more than 0.0016.
_USUAL_RATE_PER_IMAGE = 0.000625
_RISKY_RATE_PER_IMAGE = 0.004
_RISKY_ADAM_RATE = 0.02


def check_length(job: Job, findings: Findings, *, last_step: int | None, num_images: int) -> None:
    """Says how long the run is. `last_step` is None if nothing ends it."""
    pipeline, config = job.pipeline, job.pipeline.config
    batch, steps = config.train_config.batch_size, config.train_config.num_steps
    if batch > num_images:
        problem = (
            f"it is {batch:,}, for only {counted(num_images, 'image')}, so each batch repeats some."
        )
        findings.warn(pipeline.describe("train_config.batch_size", problem))
    if last_step is not None and last_step < steps:
        problem = (
            f"{config.train_input_reader.num_epochs:,} ends the data after "
            f"{counted(last_step, 'step')}, before num_steps, {steps:,}. Remove it to train for "
            "all of them."
        )
        findings.warn(pipeline.describe("train_input_reader.num_epochs", problem))
    if job.has_deadline:
        findings.note(f"Run: as many steps at batch {batch:,} as the time budget allows")
    elif last_step is None:
        findings.note("Run: num_steps is not set, so training goes on until it is stopped (Ctrl+C)")
    else:
        passes = last_step * batch / num_images
        findings.note(
            f"Run: {counted(last_step, 'step')} at batch {batch:,}, "
            f"which is {passes:,.1f} passes over the data"
        )


def check_quantization_delay(job: Job, last_step: int | None, findings: Findings) -> None:
    """`last_step` is None if nothing ends the run."""
    delay = job.pipeline.config.graph_rewriter.quantization.delay
    findings.note(f"Quantization: weights and activations are rounded after step {delay:,}")
    if job.has_deadline and delay:
        problem = f"the time budget may end the run before step {delay:,}. To be sure, set it to 0."
    elif last_step is not None and delay >= last_step:
        problem = (
            f"it is {delay:,}, and the run ends at step {last_step:,}, so the model never learns "
            f"to bear rounding. Set it to about {last_step // 2:,}."
        )
    else:
        return
    findings.warn(job.pipeline.describe("graph_rewriter.quantization.delay", problem))


def check_batch(job: Job, bytes_per_image: int, device: Device, findings: Findings) -> None:
    batch = job.pipeline.config.train_config.batch_size
    counts = {"replicas": job.replicas, "gradient accumulation steps": job.accumulation_steps}
    parts = math.prod(counts.values())
    if job.replicas > 1:
        findings.note(f"Replicas: {job.replicas}, which share each batch of {batch:,}")
    if batch % parts:
        nearest = " or ".join(str(n * parts) for n in (batch // parts, batch // parts + 1) if n)
        among = " times ".join(f"{count} {name}" for name, count in counts.items() if count > 1)
        problem = f"{batch} does not divide into {among}. Use {nearest}."
        findings.error(job.pipeline.describe("train_config.batch_size", problem))
    elif (needed := batch // parts * bytes_per_image) > device.memory_bytes:
        fitting = device.memory_bytes // (2 * bytes_per_image)  # The estimate is a lower bound.
        problem = (
            f"{batch // parts:,} images at once need at least {size(needed)}, and {device.name} "
            f"has {size(device.memory_bytes)}. {smaller_batch_advice(batch, fitting=fitting)}"
        )
        findings.error(job.pipeline.describe("train_config.batch_size", problem))


def smaller_batch_advice(batch: int, *, fitting: int) -> str:
    """`fitting` is the number of images that fit into memory at once."""
    if fitting < 1:
        return "Use a smaller input size or a smaller model."
    part = next(size for size in range(min(fitting, batch), 0, -1) if batch % size == 0)
    return (
        f"Set batch_size to {2 ** int(math.log2(fitting))} and lower the learning rate in step, or "
        f"keep the batch with --gradient_accumulation_steps={batch // part}."
    )


def check_learning_rate(job: Job, last_step: int | None, findings: Findings) -> None:
    config = job.pipeline.config.train_config
    rule, schedule = build_optimizer(config.optimizer)

    def warn(field: str, problem: str) -> None:
        findings.warn(job.pipeline.describe(field, problem))

    if isinstance(schedule, schedules.CosineDecay):
        _check_cosine(schedule, last_step, warn)
        peak = schedule.peak
    elif isinstance(schedule, schedules.Steps):
        peak = max(schedule.rates)
        if last_step and schedule.boundaries and schedule.boundaries[0] >= last_step:
            warn(
                "manual_step_learning_rate.schedule",
                f"its first change is at step {schedule.boundaries[0]:,}, and the run ends at "
                f"{last_step:,}. Try steps near {last_step * 2 // 3:,}.",
            )
    else:
        assert isinstance(schedule, schedules.ExponentialDecay)
        peak = schedule.initial
    if peak == 0:
        warn("learning_rate", "it is 0 throughout, so nothing will be learnt.")
    elif isinstance(rule, Adam):
        if peak > _RISKY_ADAM_RATE:
            warn("learning_rate", f"{peak:g} is very high for Adam. Try 0.001.")
    elif peak / config.batch_size > _RISKY_RATE_PER_IMAGE:
        warn(
            "learning_rate",
            f"{peak:g} suits a batch of about {peak / _USUAL_RATE_PER_IMAGE:.0f}, and at batch "
            f"{config.batch_size} the loss may blow up. Try "
            f"{config.batch_size * _USUAL_RATE_PER_IMAGE:.2g}, and scale any warm-up rate alike.",
        )


def _check_cosine(
    schedule: schedules.CosineDecay, last_step: int | None, warn: Callable[[str, str], None]
) -> None:
    total, field = schedule.total_steps, "cosine_decay_learning_rate.total_steps"
    if last_step is None:
        warn(field, f"the rate is 0 from step {total:,} on. Set num_steps to {total}.")
        return
    warmup = schedule.warmup_steps
    fix = f"Set total_steps to {last_step} and warmup_steps to {min(warmup, last_step // 20)}."
    if last_step > 1.01 * total:
        warn(
            field, f"the rate is 0 from step {total:,} on, but the run goes to {last_step:,}. {fix}"
        )
    elif last_step <= warmup:
        warn(field, f"the run ends at step {last_step:,}, within the warm-up of {warmup:,}. {fix}")
    elif (share := float(schedule(tf.constant(float(last_step)))) / (schedule.peak or 1)) > 0.25:
        warn(
            field,
            f"the run ends at step {last_step:,} of {total:,}, with the rate still at {share:.0%} "
            f"of its peak. {fix}",
        )
