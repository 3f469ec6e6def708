"""Programs written against 0.2.0 keep working: `surface.txt` may be added to, but not changed."""

import inspect
import os
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

import object_detection
from tools.released import surface

RELEASED = surface.read(Path(__file__).with_name("surface.txt"))
Parameter = inspect.Parameter
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def parameters(signature):
    # The signatures are our own files' text, and their defaults are literals.
    return inspect.signature(eval(f"lambda {signature[1:-1]}: None")).parameters


def accepts_every_call(old, new):
    """Whether each call that fits the `old` signature fits the `new` one, with the same meaning."""
    if old == new:
        return True
    old, new = parameters(old), parameters(new)
    old_order, new_order = (
        [name for name, each in signature.items() if each.kind < Parameter.KEYWORD_ONLY]
        for signature in (old, new)
    )
    added = [each for name, each in new.items() if name not in old and each.kind not in VARIADIC]
    return (
        all(new.get(name) == each for name, each in old.items())
        and new_order[: len(old_order)] == old_order
        and all(each.default is not Parameter.empty for each in added)
    )


def breaks(old, new):
    """Lists what would stop a program written for the `old` surface."""
    for key, details in old.items():
        is_callable = key.startswith(("function ", "method "))
        if key not in new:
            yield f"{key} is gone"
        elif not (accepts_every_call(details, new[key]) if is_callable else details == new[key]):
            yield f"{key} was {details} and is {new[key]}"
    for key in new.keys() - old.keys():
        if key.startswith("argument ") and new[key].endswith("required"):
            verb = key.replace("argument", "verb", 1).rpartition(" ")[0]
            if verb in old:
                yield f"{key} is new and required"


def test_nothing_public_was_removed_or_changed():
    assert list(breaks(RELEASED, surface.describe(RELEASED))) == []


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        ("(a, b=1, d=None, *, c=2, e=3, **more)", True),
        ("(a, b=1, *, d=None, c=2)", True),
        ("(a, d=None, b=1, *, c=2)", False),
        ("(a, b=2, *, c=2)", False),
        ("(a, b, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(x, b=1, *, c=2)", False),
        ("(a, b=1)", False),
        ("(a, b=1, *, c=2, d)", False),
    ],
)
def test_only_optional_parameters_at_the_end_count_as_additions(new, is_compatible):
    assert accepts_every_call("(a, b=1, *, c=2)", new) == is_compatible


def test_a_lost_flag_a_new_default_and_a_new_required_argument_are_breaks():
    changed = RELEASED | {
        "argument object-detection predict --min_score": "float, default 0.5",
        "argument object-detection check --strict": "str, required",
        "verb object-detection new": "",
        "argument object-detection new #1": "str, required",
    }
    del changed["flag model_main --seed"]
    assert list(breaks(RELEASED, changed)) == [
        "flag model_main --seed is gone",
        "argument object-detection predict --min_score was float, default 0.3 "
        "and is float, default 0.5",
        "argument object-detection check --strict is new and required",
    ]


def names_of(kind):
    return [key.partition(" ")[2] for key in RELEASED if key.startswith(f"{kind} ")]


@pytest.fixture
def tarball(run, tmp_path):
    run("object_detection", "package", f"--out={tmp_path / 'dist'}")
    return tmp_path / "dist" / f"object_detection-{object_detection.__version__}.tar.gz"


def test_the_cloud_tarball_holds_every_public_module_and_file(tarball):
    with tarfile.open(tarball) as archive:
        members = {name.partition("/")[2] for name in archive.getnames()}
    stems = [module.replace(".", "/") for module in names_of("module")]
    assert [stem for stem in stems if not {f"{stem}.py", f"{stem}/__init__.py"} & members] == []
    assert [path for path in names_of("file") if path not in members] == []


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_installed_command_runs():
    command = Path(sysconfig.get_path("scripts"), "object-detection")
    assert output_of(command, "--version").strip() == object_detection.__version__


@pytest.mark.slow
def test_the_installed_tarball_has_the_command_and_the_cloud_jobs_modules(tarball, tmp_path):
    target = tmp_path / "installed"
    output_of(sys.executable, "-m", "pip", "install", "--no-deps", f"--target={target}", tarball)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    where = "import object_detection; print(object_detection.__file__)"
    assert output_of(sys.executable, "-c", where, **there).startswith(str(target))
    assert "VERB" in output_of(target / "bin" / "object-detection", "--help", **there)
    for script in surface.SCRIPTS:
        listing = output_of(sys.executable, "-m", f"object_detection.{script}", "--help", **there)
        assert "--pipeline_config_path" in listing


@pytest.mark.slow
@pytest.mark.parametrize("script", surface.SCRIPTS)
def test_a_copy_of_a_released_script_still_runs(script, released_source, tmp_path):
    original = released_source / "object_detection" / f"{script.replace('.', '/')}.py"
    (copy := tmp_path / original.name).write_bytes(original.read_bytes())
    assert "--pipeline_config_path" in output_of(sys.executable, copy, "--help")
