import logging
import sys

from object_detection._src.base.console import console
from object_detection._src.base.progress import Progress


def test_a_terminal_gets_one_bar_and_a_log_plain_lines(capsys, monkeypatch):
    def report():
        with console():
            for step in (1, 2):
                Progress().show(f"Step {step}", step / 4)
        return capsys.readouterr().out

    assert report() == "Step 1\nStep 2\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = report()
    assert shown.startswith("\r|████            | Step 1\r") and shown.count("\n") == 1
    assert shown.endswith("\r|████████        | Step 2\n")


def test_a_users_text_cannot_steer_the_terminal(capsys):
    with console():
        logging.getLogger("object_detection").warning("%s", "cat\x1b[2J\r100%s")
    assert capsys.readouterr().err == "Warning: cat\\x1b[2J\\r100%s\n"
