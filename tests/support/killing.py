"""Kills a trainer again and again, and compares its end with that of one left alone."""

import random
import time

from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from tests.support.project import assert_same_bits, read_until


def kill_and_resume(project, kills, *, fakes_network=False):
    """Returns how many of the kills cut a save short.

    With `fakes_network`, the test must also use the fixture `fake_network`.
    """
    project.edit("random_horizontal_flip", "ssd_random_crop")
    flags, chance = ["--seed=1", "--checkpoint_every_n=3"], random.Random(0)
    drafts, steps, cut_short = project.model_dir / ".saving", [0], 0
    for kill in range(kills):
        with project.start(
            *flags, "--num_train_steps=100000", fakes_network=fakes_network
        ) as process:
            read_until(process, "Saved step")
            time.sleep(chance.uniform(0, 0.5))
            while kill % 2 and process.poll() is None and not any(drafts.glob("*")):
                pass
            process.kill()
        cut_short += drafts.exists()
        for prefix in prefixes_in(str(project.model_dir)):
            Checkpoint(prefix).verify()
        steps.append(Checkpoint(prefix).step)
        assert steps[-1] > steps[-2]
    last = f"--num_train_steps={steps[-1] + 4}"
    assert project.train(*flags, last).succeeds(f"step {steps[-1]} of this run").err == ""
    project.train("--seed=1", last, model_dir="alone").succeeds()
    assert_same_bits(project.stored(), project.stored("alone"))
    return cut_short
