"""Ways to combine augmentations."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.ops.graphs import compiled
from object_detection._src.pipeline.sample import Augmentation, Random, Sample


def in_turn(steps: Sequence[Augmentation]) -> Augmentation:
    def apply(sample: Sample, random: Random) -> Sample:
        for step in steps:
            sample = step(sample, random)
        return sample

    return apply


def sometimes(probability: float, step: Augmentation) -> Augmentation:
    """`step` must keep the image's type."""

    def apply(sample: Sample, random: Random) -> Sample:
        return tf.cond(random.chance(probability), lambda: step(sample, random), lambda: sample)

    return apply


def one_of(steps: Sequence[Augmentation]) -> Augmentation:
    def apply(sample: Sample, random: Random) -> Sample:
        branches = [functools.partial(step, sample.as_float(), random) for step in steps]
        return tf.switch_case(random.integers(0, len(steps) - 1), branches)

    return apply


def on_floats(step: Augmentation) -> Augmentation:
    return lambda sample, random: step(sample.as_float(), random)


def in_one_kernel(step: Augmentation) -> Augmentation:
    """XLA makes one pass of a step that changes only pixels. Each size of image compiles anew."""

    def apply(sample: Sample, random: Random) -> Sample:
        recolored = compiled(lambda image: step(sample._replace(image=image), random).image)
        return sample._replace(image=recolored(sample.image))

    return apply
