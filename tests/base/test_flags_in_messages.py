"""Messages name an option as its reader types it: as a flag in the shell, else as a keyword."""

import argparse
import ast
import inspect
import re
from pathlib import Path

import pytest

import object_detection
from object_detection._src.base.wording import flag, naming_flags
from object_detection._src.cli import verbs

SOURCE = Path(object_detection.__file__).parent / "_src"
# Only the shell reaches these, or they hold another program's flags. A report's advice is commands.
SHELL_ONLY = ("cli/", "zoo/catalogue.py", "checks/device.py", "base/wording.py")
REPORTS = ("reporting/diagnosis.py",)
COMMAND = re.compile(
    r"(object-detection|model_main|pip install) .*?(\. |$)"
)  # To the sentence's end.
LITERAL_FLAG = re.compile(r"(?<![\w-])--[a-z{%]")
UPSTREAM_OPTIONS = {"checkpoint_dir"}  # Of model_main, and of `model_lib_v2.eval_continuously`.


@pytest.fixture(scope="module")
def modules():
    """The syntax tree of each module that may make a message with an option, by its path."""
    texts = {
        path.relative_to(SOURCE).as_posix(): path.read_text(encoding="utf-8")
        for path in SOURCE.rglob("*.py")
    }
    return {name: ast.parse(text) for name, text in texts.items() if re.search(r"--|flag\(", text)}


def strings_in(node):
    """Yields each string with its line, except docstrings. An f-string's fields become "{}"."""
    if isinstance(node, ast.JoinedStr):
        parts = (part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        yield node.lineno, "".join(parts)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


def flag_calls(node):
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return [call for call in calls if getattr(call.func, "id", None) == "flag"]


def all_flags():
    (subparsers,) = (
        action
        for action in verbs.build_parser()._actions
        if isinstance(action, argparse._SubParsersAction)
    )
    return {name for verb in subparsers.choices.values() for name in verb._option_string_actions}


def all_keywords():
    public = [getattr(object_detection, name) for name in object_detection.__all__]
    methods = [each for owner in filter(inspect.isclass, public) for each in vars(owner).values()]
    functions = filter(inspect.isfunction, [*public, *methods])
    return {name for function in functions for name in inspect.signature(function).parameters}


def test_no_message_spells_a_flag_outside_a_command(modules):
    spelled = [
        f"{name}:{line}"
        for name, tree in modules.items()
        if not name.startswith((*SHELL_ONLY, *REPORTS))
        for line, text in strings_in(tree)
        if LITERAL_FLAG.search(COMMAND.sub("", text))
    ]
    assert spelled == [], "Write these flags with `flag`, from base/wording.py."


def test_every_option_that_a_message_names_is_both_a_flag_and_a_keyword(modules):
    calls = [call for tree in modules.values() for call in flag_calls(tree)]
    names = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    names -= UPSTREAM_OPTIONS
    assert {"model_dir", "overwrite", "quantize"} <= names
    flags = all_flags()
    assert [name for name in names if not {f"--{name}", f"--no_{name}"} & flags] == []
    assert names - all_keywords() == set()


def test_no_option_is_spelled_at_import_time(modules):
    constants = [
        (name, statement)
        for name, tree in modules.items()
        for statement in tree.body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
    ]
    assert [name for name, statement in constants if flag_calls(statement)] == []


@pytest.mark.parametrize(
    ("arguments", "in_shell", "in_python"),
    [
        (["model_dir"], "--model_dir", "`model_dir=`"),
        (["tile", 0], "--tile 0", "`tile=0`"),
        (["task", "masks"], "--task masks", "`task='masks'`"),
        (["overwrite", True], "--overwrite", "`overwrite=True`"),
        (["nms", False], "--no_nms", "`nms=False`"),
    ],
)
def test_an_option_is_spelled_for_its_reader(arguments, in_shell, in_python):
    with naming_flags():
        assert flag(*arguments) == in_shell
    assert flag(*arguments) == in_python


def test_a_users_path_that_looks_like_a_flag_is_not_rewritten(tmp_path, capsys):
    folder = tmp_path / "my --overwrite run"
    folder.mkdir()
    with pytest.raises(object_detection.UserError) as raised:
        object_detection.compare(folder)
    assert folder.name in str(raised.value) and "`model_dir=`" in str(raised.value)
    assert verbs.main(["compare", str(folder)]) == 2
    printed = capsys.readouterr().err
    assert folder.name in printed and "--model_dir" in printed
