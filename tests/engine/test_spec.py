"""A run's config is resolved once: the engine neither holds it nor changes it."""

import copy
import dataclasses
import functools

import pytest
from google.protobuf.message import Message

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.engine.stored_features import training as stored_features
from object_detection._src.jobs import training
from tests.support import models

STORED_VIEWS = "model { owl_vit { frozen_stages: 2 } } train_config { stored_views: 3 }"


@pytest.fixture
def resolved(monkeypatch, fake_network):
    """For each run: the config that was resolved, and a copy made right after resolving."""
    configs = []

    def assemble_and_copy(job, *arguments):
        spec = assemble(job, *arguments)
        configs.append((job.pipeline.config, copy.deepcopy(job.pipeline.config)))
        return spec

    monkeypatch.setattr(training, "assemble", assemble_and_copy)
    return configs


def test_a_run_leaves_its_resolved_config_unchanged_and_stores_it(project, resolved):
    project.train().succeeds()
    ((config, before),) = resolved
    assert config == before == project.used()


def test_a_time_budget_changes_only_the_run_folders_config(project, resolved, monkeypatch):
    monkeypatch.setattr(stored_features, "_MAX_STORING_SHARE", 0)
    project.config.write_text(models.config_for("owl_vit_clip"))
    project.set(
        STORED_VIEWS + "train_config { num_steps: 1000 } train_input_reader { num_epochs: 4 }"
    )
    project.train("--time_budget=1h").succeeds()
    stored = project.used().train_config
    assert (stored.num_steps, stored.stored_views) == (project.stored()["step"], 1)
    ((config, before),) = resolved
    assert config == before
    assert (config.train_config.num_steps, config.train_config.stored_views) == (1000, 3)

    # The same command resumes with what the budget allowed, and a larger one keeps to num_epochs.
    project.train("--time_budget=1h").succeeds("complete")
    assert resolved[1][0].train_config == stored
    project.train("--time_budget=2h").succeeds("complete")


def messages_in(value, seen):
    """Yields the config messages that can be reached through the package's own objects."""
    if id(value) in seen:
        return
    seen[id(value)] = value
    children = []
    if isinstance(value, Message):
        yield value
    elif isinstance(value, dict):
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    elif isinstance(value, functools.partial):
        children = [value.args, value.keywords]
    elif type(value).__module__.startswith(("object_detection", "slim")):
        children = getattr(value, "__dict__", {}).values()
    for child in children:
        yield from messages_in(child, seen)


def test_only_the_record_of_a_spec_holds_config_messages(project):
    spec = assemble(Job(read_pipeline(str(project.config), Findings())), Findings())
    assert list(messages_in(spec, {}))
    without_record = dataclasses.replace(spec.training, record=None)
    assert list(messages_in(dataclasses.replace(spec, training=without_record), {})) == []
