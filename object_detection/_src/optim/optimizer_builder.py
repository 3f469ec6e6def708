"""Builds an optimizer and its learning-rate schedule from the config's `Optimizer` message."""

import itertools
from typing import Any

from object_detection._src.config.settings import chosen, require
from object_detection._src.optim import optimizers, schedules
from object_detection._src.optim.muon import Muon
from object_detection.protos import optimizer_pb2


def build_optimizer(
    config: optimizer_pb2.Optimizer,
) -> tuple[optimizers.UpdateRule, schedules.Schedule]:
    name, options = chosen(config, "train_config.optimizer")
    schedule = build_schedule(options.learning_rate)
    if name == "adam_optimizer" and options.use_muon:
        return Muon(options.epsilon, options.weight_decay), schedule
    if name == "adam_optimizer":
        return optimizers.Adam(options.epsilon, options.weight_decay), schedule
    momentum = options.momentum_optimizer_value
    if name == "momentum_optimizer":
        return optimizers.Momentum(momentum), schedule
    return optimizers.RmsProp(momentum, options.decay, options.epsilon), schedule


def build_schedule(config: optimizer_pb2.LearningRate) -> schedules.Schedule:
    name, options = chosen(config, "learning_rate")
    match name:
        case "constant_learning_rate":
            return schedules.Steps([options.learning_rate])
        case "manual_step_learning_rate":
            return _manual_step_schedule(options)
        case "cosine_decay_learning_rate":
            return _cosine_schedule(options)
    return schedules.ExponentialDecay(
        initial=options.initial_learning_rate,
        decay_steps=options.decay_steps,
        factor=options.decay_factor,
        staircase=options.staircase,
        burnin_rate=options.burnin_learning_rate or options.initial_learning_rate,
        burnin_steps=options.burnin_steps,
        minimum=options.min_learning_rate,
    )


def _manual_step_schedule(options: Any) -> schedules.Steps:
    boundaries = [entry.step for entry in options.schedule]
    require(
        all(earlier < later for earlier, later in itertools.pairwise(boundaries)),
        "manual_step_learning_rate.schedule",
        f"the schedule's steps are {boundaries}. List them in increasing order, without "
        "duplicates.",
    )
    rates = [options.initial_learning_rate, *(entry.learning_rate for entry in options.schedule)]
    if boundaries[:1] == [0]:  # Old zoo configs repeat the first rate at step 0.
        rates = rates[1:]
        boundaries = boundaries[1:]
    return schedules.Steps(rates, boundaries, options.warmup)


def _cosine_schedule(options: Any) -> schedules.CosineDecay:
    require(
        options.warmup_steps <= options.total_steps,
        "cosine_decay_learning_rate.warmup_steps",
        f"the value is {options.warmup_steps}, but total_steps is {options.total_steps}, and the "
        f"warm-up must fit within total_steps. Set warmup_steps to {options.total_steps // 20}.",
    )
    require(
        options.warmup_learning_rate <= options.learning_rate_base or not options.warmup_steps,
        "cosine_decay_learning_rate.warmup_learning_rate",
        f"the value is {options.warmup_learning_rate:g}, but must not exceed learning_rate_base, "
        f"{options.learning_rate_base:g}. Set it to {options.learning_rate_base / 3:.2g}.",
    )
    return schedules.CosineDecay(
        peak=options.learning_rate_base,
        total_steps=options.total_steps,
        warmup_rate=options.warmup_learning_rate,
        warmup_steps=options.warmup_steps,
        hold_steps=options.hold_base_rate_steps,
    )
