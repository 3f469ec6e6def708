"""Checks a run's batch size, number of steps and learning rate before training starts.

For example, a batch must fit into memory, and the learning-rate schedule should fit the run's
length.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import size
from object_detection._src.base.wording import counted
from object_detection._src.checks.device import Device
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.optim import schedules
from object_detection._src.optim.optimizer_builder import build_optimizer
from object_detection._src.optim.optimizers import Adam

# The zoo's recipes peak at about this rate per image in the batch, and none at more than 0.0016.
_USUAL_RATE_PER_IMAGE = 0.000625
_RISKY_RATE_PER_IMAGE = 0.004
_RISKY_ADAM_RATE = 0.02


def check_length(
    pipeline: Pipeline,
    findings: Findings,
    *,
    last_step: int | None,
    num_images: int,
    has_deadline: bool,
) -> None:
    """Reports how many steps and epochs the run will take, and warns of two likely mistakes.

    The warnings are for a batch size above the number of training images, and for a `num_epochs`
    that ends training before `num_steps`.

    Args:
        pipeline: The config.
        findings: Receives the note and the warnings.
        last_step: The step at which the run ends, or None if it runs until it is stopped.
        num_images: The number of training images.
        has_deadline: Whether a time budget will decide the number of steps.
    """
    config = pipeline.config
    batch = config.train_config.batch_size
    steps = config.train_config.num_steps
    if batch > num_images:
        problem = (
            f"the batch size is {batch:,}, but the training data has only "
            f"{counted(num_images, 'image')}, so each batch repeats images."
        )
        findings.warn(pipeline.describe("train_config.batch_size", problem))
    if last_step is not None and last_step < steps:
        problem = (
            f"the value {config.train_input_reader.num_epochs:,} ends training after "
            f"{counted(last_step, 'step')}, although num_steps is {steps:,}. Remove num_epochs to "
            "train for all steps."
        )
        findings.warn(pipeline.describe("train_input_reader.num_epochs", problem))
    if has_deadline:
        findings.note(f"Run: as many steps at batch size {batch:,} as the time budget allows")
    elif last_step is None:
        findings.note("Run: num_steps is not set, so training continues until you press Ctrl+C")
    else:
        epochs = last_step * batch / num_images
        findings.note(
            f"Run: {counted(last_step, 'step')} at batch size {batch:,}, which is {epochs:,.1f} "
            "epochs"
        )


def check_quantization_delay(
    pipeline: Pipeline, last_step: int | None, findings: Findings, *, has_deadline: bool
) -> None:
    """Warns if the run may end before fake quantization starts.

    `last_step` is the step at which the run ends, or None if it runs until it is stopped.
    """
    delay = pipeline.config.graph_rewriter.quantization.delay
    findings.note(
        f"Quantization: fake quantization of weights and activations starts after step {delay:,}"
    )
    if has_deadline and delay:
        problem = (
            f"the time budget may end the run before fake quantization starts at step {delay:,}. "
            "Set delay to 0."
        )
    elif last_step is not None and delay >= last_step:
        problem = (
            f"the delay is {delay:,} steps, but the run ends at step {last_step:,}, so "
            f"quantization-aware training never starts. Set delay to about {last_step // 2:,}."
        )
    else:
        return
    findings.warn(pipeline.describe("graph_rewriter.quantization.delay", problem))


def check_batch(
    pipeline: Pipeline,
    bytes_per_image: int,
    device: Device,
    findings: Findings,
    *,
    replicas: int,
    accumulation_steps: int,
) -> None:
    """Checks that the batch divides evenly into micro-batches that fit into the device's memory.

    There is one micro-batch for each replica and gradient accumulation step. `bytes_per_image` is a
    lower bound on the memory for one image's activations.
    """
    batch = pipeline.config.train_config.batch_size
    counts = {"replicas": replicas, "gradient accumulation steps": accumulation_steps}
    parts = math.prod(counts.values())
    if replicas > 1:
        findings.note(f"Replicas: {replicas}. Each batch of {batch:,} images is divided among them")
    images_at_once = batch // parts
    needed = images_at_once * bytes_per_image
    if batch % parts:
        nearest = " or ".join(str(n * parts) for n in (images_at_once, images_at_once + 1) if n)
        among = " times ".join(f"{count} {name}" for name, count in counts.items() if count > 1)
        problem = (
            f"the batch size {batch} cannot be divided evenly among {among}. Set batch_size to "
            f"{nearest}."
        )
        findings.error(pipeline.describe("train_config.batch_size", problem))
    elif needed > device.memory_bytes:
        fitting = device.memory_bytes // (2 * bytes_per_image)  # The estimate is a lower bound.
        problem = (
            f"training on {images_at_once:,} images at once needs at least {size(needed)} of "
            f"memory, but {device.name} has {size(device.memory_bytes)}. "
            f"{smaller_batch_advice(batch, fitting=fitting)}"
        )
        findings.error(pipeline.describe("train_config.batch_size", problem))


def smaller_batch_advice(batch: int, *, fitting: int) -> str:
    """Returns advice for running out of memory: use a smaller batch or gradient accumulation.

    Args:
        batch: The batch size in the config.
        fitting: The number of images that fit into memory at once.
    """
    if fitting < 1:
        return "Use a smaller input size or a smaller model."
    largest_divisor = next(n for n in range(min(fitting, batch), 0, -1) if batch % n == 0)
    power_of_two = 2 ** int(math.log2(fitting))
    return (
        f"Set batch_size to {power_of_two} and lower the learning rate in proportion. Or keep the "
        "batch size, and run model_main with "
        f"--gradient_accumulation_steps={batch // largest_divisor}."
    )


def check_learning_rate(pipeline: Pipeline, last_step: int | None, findings: Findings) -> None:
    """Warns if the learning rate is 0 or too high, or its schedule does not fit the run's length.

    `last_step` is the step at which the run ends, or None if it runs until it is stopped.
    """
    config = pipeline.config.train_config
    update_rule, schedule = build_optimizer(config.optimizer)

    def warn(field: str, problem: str) -> None:
        findings.warn(pipeline.describe(field, problem))

    if isinstance(schedule, schedules.CosineDecay):
        _check_cosine(schedule, last_step, warn)
        peak = schedule.peak
    elif isinstance(schedule, schedules.Steps):
        peak = max(schedule.rates)
        if last_step and schedule.boundaries and schedule.boundaries[0] >= last_step:
            warn(
                "manual_step_learning_rate.schedule",
                f"the learning rate first changes at step {schedule.boundaries[0]:,}, but the run "
                f"ends at step {last_step:,}. Move the changes to about step "
                f"{last_step * 2 // 3:,}.",
            )
    else:
        assert isinstance(schedule, schedules.ExponentialDecay)
        peak = schedule.initial
    if peak == 0:
        warn(
            "learning_rate",
            "the learning rate is 0 at every step, so the model will not learn. Set a rate above "
            "0.",
        )
    elif isinstance(update_rule, Adam):
        if peak > _RISKY_ADAM_RATE:
            warn(
                "learning_rate",
                f"the learning rate {peak:g} is very high for Adam, so training may diverge. Try "
                "0.001.",
            )
    elif peak / config.batch_size > _RISKY_RATE_PER_IMAGE:
        warn(
            "learning_rate",
            f"the learning rate {peak:g} suits a batch size of about "
            f"{peak / _USUAL_RATE_PER_IMAGE:.0f}. At batch size {config.batch_size}, training may "
            f"diverge. Try a learning rate of {config.batch_size * _USUAL_RATE_PER_IMAGE:.2g}, "
            "and scale any warm-up learning rate by the same factor.",
        )


def _check_cosine(
    schedule: schedules.CosineDecay, last_step: int | None, warn: Callable[[str, str], None]
) -> None:
    """Calls `warn(field, problem)` if a cosine decay's `total_steps` is far from `last_step`."""
    total = schedule.total_steps
    field = "cosine_decay_learning_rate.total_steps"
    if last_step is None:
        warn(
            field,
            f"the learning rate is 0 from step {total:,} on, but training has no last step. Set "
            f"num_steps to {total}.",
        )
        return
    warmup = schedule.warmup_steps
    fix = f"Set total_steps to {last_step} and warmup_steps to {min(warmup, last_step // 20)}."
    if last_step > 1.01 * total:
        warn(
            field,
            f"the learning rate is 0 from step {total:,} on, but the run ends at step "
            f"{last_step:,}. {fix}",
        )
    elif last_step <= warmup:
        warn(
            field,
            f"the run ends at step {last_step:,}, within the warm-up of {warmup:,} steps. {fix}",
        )
    else:
        final_rate = float(schedule(tf.constant(float(last_step))))
        share = final_rate / (schedule.peak or 1)
        if share > 0.25:
            warn(
                field,
                f"the run ends at step {last_step:,} of {total:,}, with the learning rate still "
                f"at {share:.0%} of its peak. {fix}",
            )
