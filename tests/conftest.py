import gc
import os
import random
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import filelock
import huggingface_hub.utils.logging  # Now, or its handler would keep one test's closed stderr.
import pytest
from hypothesis import settings

import object_detection
from object_detection._src.base.runtime import start_tensorflow

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already fill the cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
huggingface_hub.utils.logging.set_verbosity_warning()

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")
# Tracing a graph makes millions of objects that stay alive, and each collection would visit them.
gc.set_threshold(50_000, 20, 20)

WITHOUT_TENSORFLOW = {"data"}


def pytest_collectstart(collector):
    """Starts TensorFlow as the commands do, before the first test module that may import it."""
    is_module = isinstance(collector, pytest.Module)
    if is_module and collector.path.parent.name not in WITHOUT_TENSORFLOW:
        start_tensorflow()
        from object_detection._src.loading import placement

        # Predictions are compared with stored and exported ones to float32's precision, on any CPU.
        placement.has_fast_bfloat16 = lambda: False


@pytest.fixture(scope="session")
def shared():
    """The folder with other people's files and upstream's numbers."""
    if not (folder := os.environ.get("OBJECT_DETECTION_SHARED")):
        pytest.skip("OBJECT_DETECTION_SHARED is not set")
    return Path(folder)


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    """A tiny config with its data, in a folder that is the working directory."""
    from tests.support.project import Project

    monkeypatch.chdir(tmp_path)
    # Runs without --seed still differ from each other, but not from one test run to the next.
    draws = SimpleNamespace(randbits=random.Random(0).getrandbits)
    monkeypatch.setattr("object_detection._src.assembly.assemble.secrets", draws)
    return Project(tmp_path, capsys)


@pytest.fixture
def fake_step(monkeypatch):
    """Makes runs in this process train without tracing the network."""
    from tests.support.fake_network import install_step

    install_step(monkeypatch.setattr)


@pytest.fixture
def fake_evaluation(monkeypatch):
    """Makes runs in this process evaluate without tracing the network. The mAP is 1."""
    from tests.support.fake_network import install_evaluation

    install_evaluation(monkeypatch.setattr)


@pytest.fixture
def fake_network(fake_step, fake_evaluation):
    """Both of the above, for tests of what surrounds the network, such as the run folder."""


@pytest.fixture
def small_backbones(monkeypatch):
    """Cuts MobileNet v1, ResNet-18 and HGNet B0 down to a few layers, in this process."""
    from tests.support.small_backbones import install

    install(monkeypatch)


@pytest.fixture
def gpu(monkeypatch):
    """Returns a function that makes the CPU pose as a GPU of some compute capability."""

    def install(capability):
        cards = {"CPU:0": capability} if capability else {}
        monkeypatch.setattr("object_detection._src.assembly.acceleration.gpus", lambda: cards)

    return install


@pytest.fixture
def write_case_checkpoint(shared, monkeypatch):
    """Writes a reference case's weights with upstream's keys, and returns the prefix."""
    monkeypatch.syspath_prepend(shared / "reference")
    from write_checkpoint import write_checkpoint

    return write_checkpoint


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """The demo's finished run folder, from stored weights and for reading only.

    Parallel workers share one.
    """
    from tests.support.demo import write_demo_run

    root = tmp_path_factory.getbasetemp()
    folder = (root if worker_id == "master" else root.parent) / "demo"
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "metrics.jsonl").exists():
            write_demo_run(folder)
    return folder


@pytest.fixture(scope="session")
def demo_file(demo):
    """Returns the demo's export of a name such as "float32.onnx", "uint8.tflite" or "raw.onnx".

    Each export is made once, for reading only. "float32.saved_model" is a folder, and
    "batched.onnx" takes any batch size.
    """

    def exported(name):
        path, (form, kind) = demo.with_name(f"demo-{name}"), name.split(".")
        with filelock.FileLock(f"{path}.lock"):
            if not path.exists():
                quantize = None if form in ("float32", "raw", "batched") else form
                object_detection.load(demo).export(
                    kind, path, quantize, nms=form != "raw", dynamic_batch=form == "batched"
                )
        return path

    return exported


@pytest.fixture(scope="module")
def browser():
    """Chromium, which takes a second to start. Its event loop must not outlive the module."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A page in Chromium. It fails the test on a script error or a request to anywhere."""
    problems = []
    with browser.new_page() as page:
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.route(re.compile("^http"), lambda route: (problems.append(route), route.abort()))
        yield page
    assert problems == []
