"""Weights from a stand-in for the Hugging Face hub, on this machine."""

import hashlib
import shutil
import socket

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from object_detection import UserError
from object_detection._src.weights import hub, pretrained
from object_detection._src.weights.reader import Checkpoint
from tests.support import servers
from tests.support.hub import fetched

SOURCE = "hf://timm/resnet18.a1_in1k"


def path_of(revision):
    return f"/timm/resnet18.a1_in1k/resolve/{revision}/model.safetensors"


def weights(value):
    """A ResNet-18's units, with one number each."""
    keys = [f"layer{stage}.{unit}.bn1.bias" for stage in "1234" for unit in "01"]
    return safetensors.numpy.save({key: np.float32([value]) for key in keys})


def value_from(source):
    checkpoint = Checkpoint(pretrained.fetch(source, lambda task, size: int))
    return checkpoint.read(next(iter(checkpoint.shapes))).item()


@pytest.fixture
def server(monkeypatch, tmp_path):
    with servers.serving(monkeypatch) as server:
        server.is_hub, server.files[path_of("main")] = True, weights(1)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
        monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(tmp_path / "cache"))
        for name in ("HF_HOME", "HF_HUB_CACHE"):
            monkeypatch.delenv(name, raising=False)
        # The client reads its own variables once, as it is imported.
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield server


def test_weights_are_fetched_once_with_the_users_token(server, tmp_path):
    assert value_from(SOURCE) == 1
    assert {headers["Authorization"] for headers in server.requests} == {"Bearer hf_dummy"}
    assert (tmp_path / "cache" / "hub" / "models--timm--resnet18.a1_in1k").is_dir()
    server.requests.clear()
    assert (value_from(SOURCE), server.requests) == (1, [])


def test_a_revision_chooses_the_weights(server):
    server.files |= {path_of("v2"): weights(2), path_of(servers.COMMIT): weights(2)}
    assert value_from(f"{SOURCE}@v2") == value_from(f"{SOURCE}@{servers.COMMIT}") == 2


def test_the_presets_weights_are_pinned_on_the_hub_itself(server, monkeypatch):
    monkeypatch.setattr(hub, "_HUB", server.url)
    server.files[path_of("491b427b45c94c7fb0e78b5474cc919aff584bbf")] = weights(3)
    assert value_from(SOURCE) == 3


def test_offline_mode_uses_the_hubs_own_cache(server, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "theirs"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "theirs"))
    value_from(SOURCE)
    shutil.rmtree(tmp_path / "cache")
    server.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert value_from(SOURCE) == 1
    with pytest.raises(UserError, match="HF_HUB_OFFLINE is set"):
        value_from(f"{SOURCE}@v2")
    assert server.requests == []


def test_weights_that_version_0_2_cached_need_no_network(server, tmp_path, monkeypatch):
    converted = pretrained.fetch(SOURCE, lambda task, size: int).removesuffix("model.ckpt")
    digest = hashlib.sha256(f"https://huggingface.co{path_of('main')}".encode()).hexdigest()
    shutil.move(converted, tmp_path / "cache" / f"model_safetensors-{digest[:12]}")
    monkeypatch.delenv("HF_ENDPOINT")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert value_from(SOURCE) == 1


@pytest.mark.parametrize("refusals", [[], [(501, {})]], ids=["no headers", "no HEAD"])
def test_a_plain_file_server_can_be_the_mirror(refusals, server):
    server.is_hub, server.refusals = False, list(refusals)
    assert value_from(SOURCE) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_waited_for(status, server):
    server.refusals = [(status, {})] * 3
    assert value_from(SOURCE) == 1
    assert len(server.waits) > 1


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        (401, "GatedRepo", "gated.* HF_TOKEN"),
        (404, "RepoNotFound", "no such model.* HF_TOKEN"),
        (404, "RevisionNotFound", "no branch, tag or commit v2"),
        (404, "EntryNotFound", "no model.safetensors"),
        (404, "", "404"),
    ],
)
def test_the_hubs_refusal_is_explained(status, code, words, server):
    server.refusals = [(status, {"X-Error-Code": code})]
    with pytest.raises(UserError, match=f"downloaded: .*{words}"):
        value_from(f"{SOURCE}@v2")


@pytest.mark.parametrize("code", ["RepoNotFound", "RevisionNotFound"])
def test_a_wrong_name_or_revision_fails_a_test_that_needs_weights(code, server):
    server.refusals = [(404, {"X-Error-Code": code})]
    with pytest.raises((UserError, pytest.skip.Exception)) as outcome:
        fetched(f"{SOURCE}@v2")
    assert issubclass(outcome.type, UserError)


def test_a_test_that_needs_weights_is_skipped_without_a_network(server, monkeypatch):
    with socket.socket() as unreachable:  # It is bound, and does not listen.
        unreachable.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unreachable.getsockname()[1]}")
        with pytest.raises(pytest.skip.Exception):
            fetched(SOURCE)


@pytest.mark.parametrize("source", ["hf://resnet18", "hf://timm/../x", f"{SOURCE}@", "hf://a/b/c"])
def test_a_malformed_name_is_refused(source, server):
    with pytest.raises(UserError, match="not a valid Hugging Face address"):
        value_from(source)


def test_weights_of_another_network_are_refused(server):
    server.files[path_of("main")] = safetensors.numpy.save({"blocks.0.attn.weight": np.zeros(3)})
    with pytest.raises(UserError, match="holds no supported model"):
        value_from(SOURCE)


def test_the_same_weights_come_by_url_with_a_hash_and_from_a_file(server, tmp_path):
    digest = hashlib.sha256(weights(1)).hexdigest()
    assert value_from(f"{server.url}{path_of('main')}#sha256={digest}") == 1
    (tmp_path / "model.safetensors").write_bytes(weights(4))
    assert value_from(str(tmp_path / "model.safetensors")) == 4
