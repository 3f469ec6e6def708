"""The installation and the device. There is no GPU or Windows here, so those are simulated."""

import importlib.metadata
import re
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from packaging.requirements import Requirement

import object_detection
from object_detection._src.assembly import inputs
from object_detection._src.base import machine, runtime
from object_detection._src.checks import device

PACKAGE = Path(object_detection.__file__).parent


@pytest.fixture
def simulated_card(monkeypatch):
    monkeypatch.setattr(device, "installed_gpus", lambda: [device.Gpu("Tesla K80", "390.1", 2**33)])


def test_generated_code_is_shipped_and_pins_no_protobuf_version():
    modules = list((PACKAGE / "protos").glob("*_pb2.py"))
    sources = (Path(__file__).parents[2] / "protos").rglob("*.proto")
    assert {path.stem for path in modules} == {f"{path.stem}_pb2" for path in sources}
    assert not [path for path in modules if "runtime_version" in path.read_text()]


def test_another_distribution_with_our_import_name_is_refused(project, monkeypatch):
    info = project.folder / "site" / "tf_object_detection-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: tf-object-detection\nVersion: 1.0\n")
    (info / "top_level.txt").write_text("object_detection\n")
    monkeypatch.syspath_prepend(info.parent)
    project.check().refuses("pip uninstall tf-object-detection")


def test_only_tensorflows_public_interface_is_used():
    private = re.compile(r"tensorflow\.python|tf\.(contrib|estimator|keras|__internal__)|tf_slim")
    sources = [*PACKAGE.rglob("*.py"), *(PACKAGE.parent / "slim").glob("*.py")]
    found = {
        path.name: set(uses) for path in sources if (uses := private.findall(path.read_text()))
    }
    # Upstream's builder returns Keras's optimizers, and Estimator's stand-in names what is gone.
    allowed = {"optimizer_builder.py": {"keras"}, "estimator.py": {"estimator"}}
    assert found == allowed


def test_no_dependency_has_an_upper_pin():
    requirements = map(Requirement, importlib.metadata.requires("object_detection"))
    assert {spec.operator for each in requirements for spec in each.specifier} == {">="}


def test_the_device_is_named_first(project):
    assert project.check().succeeds().out.startswith("Device: ")


def test_a_simulated_gpu_that_tensorflow_cannot_see(project, simulated_card, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    project.check().succeeds("Tesla K80 is not used, because CUDA_VISIBLE_DEVICES hides it")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    result = project.check().succeeds("Tesla K80 is installed, but", "390.1", 'install ".[gpu]"')
    assert "None" not in result.out + result.err
    with monkeypatch.context() as windows:
        windows.setattr(device, "sys", type(sys)("windows"))
        device.sys.platform = "win32"
        project.check().succeeds("WSL 2")


def test_a_simulated_gpu_whose_convolution_fails(project, simulated_card, monkeypatch):
    def fail():
        raise tf.errors.UnimplementedError(None, None, "DNN library is not found.")

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["GPU:0"])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda card: {})
    monkeypatch.setattr(device, "trial_convolution", fail)
    project.check().refuses("DNN library is not found", "390.1", "CUDA_VISIBLE_DEVICES=-1")


def test_buffers_shrink_to_a_simulated_container_limit(tmp_path, monkeypatch):
    from object_detection._src.data.records.summary import Summary

    (tmp_path / "memory.max").write_text(f"{2**30}\n")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    assert machine.host_bytes() == 2**30
    assert inputs.cache_bytes() == 32 * 2**20
    assert inputs.decoding_workers(Summary(100, most_pixels=12_000_000)) == 1


@pytest.mark.parametrize(
    ("limits", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_threads(limits, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in limits.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "visible_cores", lambda: 64)
    assert int(runtime._first_op_settings().get("TF_NUM_INTRAOP_THREADS", 64)) == cores
