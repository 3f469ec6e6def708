"""Functions that combine or wrap augmentations."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.loader.sample import Augmentation, Random, Sample
from object_detection._src.ops.graphs import compiled


def compose(steps: Sequence[Augmentation]) -> Augmentation:
    """Returns an augmentation that applies `steps` one after another."""

    def apply(sample: Sample, random: Random) -> Sample:
        for step in steps:
            sample = step(sample, random)
        return sample

    return apply


def random_apply(probability: float, step: Augmentation) -> Augmentation:
    """Returns an augmentation that applies `step` with the given probability.

    `step` must keep the image's dtype, because both branches of a `tf.cond` need the same type.
    """

    def apply(sample: Sample, random: Random) -> Sample:
        return tf.cond(random.chance(probability), lambda: step(sample, random), lambda: sample)

    return apply


def one_of(steps: Sequence[Augmentation]) -> Augmentation:
    """Returns an augmentation that applies one of `steps`, chosen at random, to a float32 image."""

    def apply(sample: Sample, random: Random) -> Sample:
        branches = [functools.partial(step, sample.as_float(), random) for step in steps]
        return tf.switch_case(random.integers(0, len(steps) - 1), branches)

    return apply


def on_floats(step: Augmentation) -> Augmentation:
    """Returns an augmentation that casts the image to float32 and then applies `step`."""
    return lambda sample, random: step(sample.as_float(), random)


def compiled_with_xla(step: Augmentation) -> Augmentation:
    """Returns the augmentation `step` compiled with XLA, which fuses its ops into one kernel.

    `step` must change only the pixels, not the ground truth. Each new image size triggers a
    recompilation.
    """

    def apply(sample: Sample, random: Random) -> Sample:
        recolored = compiled(lambda image: step(sample._replace(image=image), random).image)
        return sample._replace(image=recolored(sample.image))

    return apply
