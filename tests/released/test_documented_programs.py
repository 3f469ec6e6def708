"""The commands and programs that the docs show keep working.

The tutorials' commands are also run to their end, on real data, in `tests/slow`.
"""

import importlib
import inspect
import operator
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

import object_detection
from object_detection._src.cli import verbs
from object_detection._src.models.registered import registry
from tests.support import datasets
from tools.released import commands, commit

PAGES = [commit.ROOT / "README.md", *sorted(commit.ROOT.glob("docs/**/*.md"))]
COMMAND = re.compile(
    r"^(?:\$ )?((?:object-detection|python -m object_detection)[ .].*)", re.MULTILINE
)


@pytest.fixture(params=["today's", "released"])
def manual(request):
    """The text of the README and of every page, as it is now or as it was last released."""
    if request.param == "today's":
        return "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    released = commit.COMMITS[max(commit.COMMITS)]
    if not commit.is_in_clone(released):
        pytest.skip(f"The released commit, {released}, is not in this clone")
    every_line = ["git", "grep", "-h", "", released, "--", "README.md", "docs/*.md"]
    return subprocess.check_output(every_line, cwd=commit.ROOT, encoding="utf-8")


def help_of(module, capsys, *arguments):
    assert commands.run(module, *arguments, "--help") == 0
    return capsys.readouterr().out


def test_every_command_has_known_verbs_flags_and_values(manual, capsys):
    lines = COMMAND.findall(manual.replace("\\\n", " "))
    assert len(lines) > 30
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[0] == "object-detection":
            verbs.build_parser().parse_args(words[1:])
            continue
        known = re.findall(r"--(?:\[no\])?(\w+)", help_of(words[2], capsys))
        flags = {word[2:].partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= set(known), words


def test_every_flag_in_the_reference_belongs_to_its_verb(manual, capsys):
    rows = re.findall(r"^\| `([a-z]+) ([^`]*--[^`]*)` \|", manual, re.MULTILINE)
    assert len(rows) >= 8
    for verb, usage in rows:
        known = re.findall(r"--\w+", help_of("object_detection", capsys, verb))
        assert set(re.findall(r"--\w+", usage)) <= set(known), verb


def test_every_call_in_the_reference_has_its_keywords(manual):
    calls = re.findall(r"^\| `((?:Detector\.)?[a-z_]+)\(([^`]*)\)` \|", manual, re.MULTILINE)
    public = [call for call in calls if call[0].split(".")[0] in object_detection.__all__]
    assert len(public) >= 8
    for name, arguments in public:
        function = operator.attrgetter(name)(object_detection)
        documented = re.findall(r"(?:^|, )\*?(\w+)", arguments)
        assert set(documented) <= inspect.signature(function).parameters.keys(), name


def test_every_upstream_module_in_the_reference_imports(manual):
    packages = "utils|builders|core|metrics|legacy|inference|dataset_tools|data_decoders"
    modules = set(re.findall(rf"`((?:{packages})\.[a-z_0-9]+)`", manual)) - {
        "metrics.jsonl",
        "metrics.json",
    }
    assert len(modules) > 15
    for module in modules:
        importlib.import_module(f"object_detection.{module}")


def test_the_python_programs_run(manual, demo, demo_file, tmp_path, monkeypatch):
    """The demo's model stands in for each detector, and one of its classes for a raccoon.

    `fit` only checks its keywords here. Other tests train with what these programs give it.
    """
    av = pytest.importorskip("av")
    monkeypatch.chdir(tmp_path)
    image = Image.open(next(demo.glob("pictures/*.png"))).convert("RGB")
    for name in ("photo.jpg", "a.jpg", "b.jpg"):
        image.save(name)
    datasets.shapes_as_csv(tmp_path / "photos", 5)
    signature = inspect.signature(object_detection.fit)

    def fit(*arguments, **keywords):
        signature.bind(*arguments, **keywords)
        return SimpleNamespace(predict=object_detection.load("model.onnx").predict, export=export)

    def export(*arguments):
        inspect.signature(object_detection.Detector.export).bind(None, *arguments)

    monkeypatch.setattr(object_detection, "fit", fit)
    monkeypatch.setattr(registry, "_REGISTERED", {})
    with av.open("clip.mp4", "w") as file:
        stream = file.add_stream("mpeg4", rate=10, width=image.width, height=image.height)
        file.mux([*stream.encode(av.VideoFrame.from_image(image)), *stream.encode()])
    shutil.copy(demo_file("float32.onnx"), "model.onnx")
    name = object_detection.load("model.onnx").names[1]
    programs = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    programs = [text for text in programs if re.search("^import object_detection$", text, re.M)]
    assert len(programs) >= 2
    for text in programs:
        exec(text.replace("detr-resnet-50", "model.onnx").replace("raccoon", name), {})
    assert Path("found.jpg").exists()
