"""Declares and checks the options of `fit` and the `train` command. It imports no TensorFlow."""

from collections.abc import Sequence
from typing import Annotated

from object_detection._src.base.durations import parse_duration
from object_detection._src.base.errors import UserError
from object_detection._src.base.options import Flag
from object_detection._src.base.wording import flag
from object_detection._src.engine.callbacks.interface import Callback
from object_detection._src.engine.callbacks.validation import check_callbacks
from object_detection._src.loader.custom.functions import GivenAugmentations
from object_detection._src.recipes.options import Preparation, Settings
from object_detection._src.recipes.plain_settings import check_count, check_settings


class FitOptions(Settings, Preparation, total=False):
    """All options of `fit` and the `train` command.

    Most are inherited. The options that this class adds, such as `seed`, are not saved in the run's
    pipeline config.
    """

    seed: Annotated[int | None, Flag("N", int)]
    """The random seed for the initialization, the order of the images and the augmentation."""

    eval_every_n: Annotated[int | None, Flag("N", int)]
    """The number of steps between evaluations."""

    early_stopping_patience: Annotated[int | None, Flag("N", int)]
    """Stop after this many evaluations without improvement."""

    callbacks: Sequence[Callback] | None
    """`Callback` objects, which are called at the start, after steps, saves and evaluations, and at
    the end."""

    augmentations: GivenAugmentations | None
    """A function of a `TrainingSample` and a NumPy random generator, an Albumentations pipeline, or
    a list of these. They are applied to each training image before the config's augmentations. Pass
    them again when you resume the run."""

    profile: Annotated[bool, Flag()]
    """Write a TensorFlow profiler trace of a few steps to the run folder's profile/."""

    overwrite: Annotated[bool, Flag()]
    """Delete the run in `model_dir`, and start a new run."""


def check_options(options: FitOptions) -> None:
    """Raises `UserError` if an option's value is out of range, or if two options conflict."""
    check_settings(options)
    check_callbacks(options.get("callbacks") or ())
    for name in ("epochs", "eval_every_n", "early_stopping_patience"):
        check_count(name, options.get(name))
    seed = options.get("seed")
    if seed is not None and not 0 <= seed < 2**32:
        raise UserError(f"{flag('seed')} is {seed}. It must be from 0 to {2**32 - 1}.")
    time_budget = options.get("time_budget")
    if time_budget is not None:
        parse_duration(time_budget)
    lengths = [name for name in ("time_budget", "epochs", "num_steps") if options.get(name)]
    if len(lengths) > 1:
        raise UserError(f"Give {flag(lengths[0])} or {flag(lengths[1])}, not both.")
