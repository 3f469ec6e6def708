import collections
import errno
import gzip
import importlib.util
import io
import itertools
import shutil
import tarfile
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorflow.compat.v1.train import summary_iterator

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files, remote
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import ownership
from object_detection._src.cli import scripts, verbs
from object_detection._src.compat.inputs.record_files import readable_files
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Ledger
from object_detection._src.data.records.record_files import RecordIndex, framed
from object_detection._src.reporting import events, metrics_log
from object_detection._src.reporting.history import read_metrics
from object_detection._src.weights import pretrained
from tests.support import buckets, datasets


@pytest.fixture
def root(request, monkeypatch):
    """An empty bucket. TensorFlow's ram:// stands for any file system that it serves."""
    if request.param == "ram":
        yield f"ram://{uuid.uuid4().hex}"
        return
    with getattr(buckets, request.param)(monkeypatch) as path:
        yield path


def on(*schemes):
    return pytest.mark.parametrize("root", schemes, indirect=True)


def upload(local, folder):
    files.make_folder(folder)
    for path in filter(Path.is_file, local.iterdir()):
        files.write(f"{folder}/{path.name}", path.read_bytes())


@on("s3", "gs")
def test_paths_are_literal_and_a_failed_write_leaves_the_old_file(root):
    for name in ("a[1]/x y.txt", "a1/x y.txt", "a1/empty", "a1x"):
        files.write(f"{root}/{name}", "" if "empty" in name else name)
    assert files.names_in(root) == ["a1", "a1x", "a[1]"]
    assert files.is_folder(f"{root}/a1/") and not files.exists(f"{root}/a")
    assert files.glob(f"{root}/a1/*.txt") == [f"{root}/a1/x y.txt"]
    assert files.read(f"{root}/a1/empty") == b""
    with pytest.raises(KeyError), files.opened(f"{root}/a1x", "wb") as file:
        file.write(b"half")
        raise KeyError
    assert files.read(f"{root}/a1x") == b"a1x"
    files.remove(f"{root}/a[1]")
    assert files.names_in(root) == ["a1", "a1x"]
    with pytest.raises(OSError) as raised:
        files.read(f"{root}/absent")
    assert raised.value.errno == errno.ENOENT and raised.value.strerror


@on("s3", "gs")
def test_replaced_weights_of_the_same_size_are_fetched_again(root, tmp_path, monkeypatch):
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(tmp_path))
    path = f"{root}/weights.tar"

    def upload_archive(content):
        with files.opened(path, "wb") as file, tarfile.open(fileobj=file, mode="w") as archive:
            member = tarfile.TarInfo("model.ckpt.index")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

    upload_archive(b"first")
    first = pretrained.fetch(path, track=None)
    assert pretrained.fetch(path, track=None) == first
    upload_archive(b"later")
    assert files.read(f"{pretrained.fetch(path, track=None)}.index") == b"later"


@on("s3", "gs")
def test_listing_2000_objects_takes_under_20_requests(root, monkeypatch):
    keys = [f"data/class {number % 100}/{number}.jpg" for number in range(2000)]
    buckets.fill(root, keys)
    requests = buckets.count_requests(monkeypatch)
    folder = Folder(f"{root}/data", Ledger(Findings()))
    assert sorted(folder.images) == sorted(f"{root}/{key}" for key in keys)
    assert 0 < len(requests) < 20


@on("s3", "gs", "ram")
def test_a_bucket_is_walked_as_a_local_folder_is(root, tmp_path):
    for name in ("z", "a/b/c", "a/d", "m", ".hidden/x", "skipped/marker", "a/.DS_Store"):
        for folder in (root, str(tmp_path)):
            files.make_folder(f"{folder}/top/{name}".rpartition("/")[0])
            files.write(f"{folder}/top/{name}", "content")

    def walked(folder):
        skipped = []
        found = files.walk(
            f"{folder}/top",
            lambda _, names: "marker" in names,
            lambda path, _: skipped.append(path),
        )
        return [Path(path.removeprefix(folder)).as_posix() for path in [*found, *skipped]]

    expected = ["/top/m", "/top/z", "/top/a/d", "/top/a/b/c", "/top/.hidden"]
    assert walked(root) == walked(str(tmp_path)) == expected


@on("ram")
def test_no_object_of_the_metrics_is_written_twice_in_a_second(root, monkeypatch):
    clock = SimpleNamespace(now=0.0, time=lambda: 0.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(metrics_log, "time", clock)
    write_times = collections.defaultdict(list)
    real_append = files.append

    def append(path, content):
        write_times[path].append(clock.now)
        real_append(path, content)

    monkeypatch.setattr(files, "append", append)
    run = RunFolder(root)
    log = metrics_log.MetricsLog(run)
    for step in range(1, 51):
        clock.sleep(0.1)
        log.write(step, {"loss": 1 / step}, split="train")
        if step == 20:
            log.write(step, {"mAP": 0.5}, split="eval")
            assert read_metrics(run)[-1]["mAP"] == 0.5
    log.flush()
    assert [line["step"] for line in read_metrics(run)] == sorted([*range(1, 51), 20])
    assert len(write_times) == 3
    for times in write_times.values():
        assert all(later - earlier >= 1 for earlier, later in itertools.pairwise(times))


@on(
    pytest.param("s3", marks=pytest.mark.end_to_end),
    pytest.param("gs", marks=pytest.mark.slow),
    pytest.param("ram", marks=pytest.mark.slow),
)
def test_every_command_works_in_a_bucket(project, root, fake_network, small_backbones):
    project.edit('path: "', f'path: "{root}/')
    upload(project.folder, root)
    upload(datasets.shapes_as_csv(project.folder / "photos", 5), f"{root}/photos")
    before, run = sorted(project.folder.rglob("*")), f"{root}/run"
    flags = [
        f"--pipeline_config_path={root}/tiny.config",
        f"--job-dir={run}",
        "--checkpoint_every_n=1",
    ]
    project.run(scripts.model_main, *flags).succeeds()
    project.run(scripts.model_main, *flags, "--num_train_steps=9").succeeds("step 3 of this run")
    project.run(scripts.model_main, *flags, f"--checkpoint_dir={run}", "--run_once").succeeds()
    assert [line["step"] for line in read_metrics(RunFolder(run)) if line["split"] == "eval"] == [
        3,
        9,
        9,
    ]
    assert {"report.html", "best", "train", "export", "ckpt-10.index"} <= set(files.names_in(run))
    assert "ckpt-3.index" not in files.names_in(run)
    assert files.glob(f"{run}/model.ckpt-*.index") == [f"{run}/model.ckpt-9.index"]
    for command in (
        ("export", run, "--format=tflite", f"--out={root}/m.tflite"),
        ("evaluate", f"{root}/m.tflite", f"--data={run}"),
        (
            "predict",
            files.glob(f"{run}/export/Servo/*")[0],
            f"{root}/photos",
            f"--out={root}/drawn",
        ),
        ("prepare", f"{root}/photos", f"--out={root}/prepared", "--weights=none"),
        ("check", f"{root}/prepared/pipeline.config"),
        ("package", f"--out={root}/dist"),
    ):
        project.run(verbs.main, *command).succeeds()
    assert len(ownership.written_by_us(f"{root}/drawn")) == 6
    assert sorted(project.folder.rglob("*")) == before


@on("gs")
def test_training_fetches_its_records_once(
    project, root, monkeypatch, fake_network, small_backbones
):
    project.edit('"train.record', f'"{root}/train.record')
    upload(project.folder, root)
    monkeypatch.setattr("object_detection._src.assembly.inputs.cache_bytes", int)
    monkeypatch.setenv("AIP_TENSORBOARD_LOG_DIR", f"{root}/logs/")
    fetches = buckets.count_fetches(monkeypatch)
    project.train("--num_train_steps=10", model_dir=f"{root}/run").succeeds()  # Four epochs.
    fetched = sum(size for path, size in fetches if path.endswith("train.record"))
    assert fetched == Path("train.record").stat().st_size
    assert files.names_in(f"{root}/logs") == ["eval", "train"]


@on("s3")
@pytest.mark.parametrize("free", [0, 2**30])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_records_are_read_in_place_where_there_is_no_room(root, free, pack, monkeypatch):
    files.write(f"{root}/a.record", pack(framed(b"first") + framed(b"second")))
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=free))
    monkeypatch.setattr("logging.Logger.warning", lambda *told: warnings.append(told))
    warnings = []
    assert RecordIndex([f"{root}/a.record"]).read(1) == b"second"
    assert len(warnings) == (free == 0)


@on("s3")
def test_readers_share_a_copy_of_records_until_the_file_changes(root, monkeypatch):
    path = f"{root}/a.record"
    files.write(path, framed(b"first"))
    fetches = buckets.count_fetches(monkeypatch)
    assert readable_files([path]) == readable_files([path])
    assert RecordIndex([path]).read(0) == b"first"
    assert len(fetches) == 1
    files.write(path, framed(b"other"))
    [[copy]] = readable_files([path])
    assert Path(copy).read_bytes() == framed(b"other")


@on("s3")
def test_events_go_on_in_a_new_file_and_tensorflow_reads_them(root, tmp_path, monkeypatch):
    monkeypatch.setattr(events, "_REMOTE_FILE_BYTES", 150)
    writer, steps = events.EventWriter(root), []
    for step in range(9):
        writer.add(step, {"loss": step / 2}, {})
        writer.flush()
    names = files.names_in(root)
    assert 1 < len(names) < 9
    for name in names:
        files.copy(f"{root}/{name}", str(tmp_path / name))
        header, *rest = summary_iterator(str(tmp_path / name))
        assert header.file_version == "brain.Event:2"
        steps += [(event.step, event.summary.value[0].simple_value) for event in rest]
    assert steps == [(step, step / 2) for step in range(9)]


@on("s3")
def test_a_bucket_that_does_not_exist_is_named_before_step_1(project, root):
    project.train(model_dir=f"{root}-typo/run").refuses(f"{root}-typo/run cannot be written to")


@on("s3")
def test_without_the_extra_the_command_to_install_it_is_given(project, root, monkeypatch):
    real = importlib.util.find_spec
    monkeypatch.setattr(remote.importlib.util, "find_spec", lambda x: x != "s3fs" and real(x))
    project.train(model_dir=f"{root}/run").refuses("no s3:// file system", 'install ".[cloud]"')
