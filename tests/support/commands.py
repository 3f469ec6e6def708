"""Runs commands in this process, in a user's working folder. It needs no TensorFlow."""

import os
from dataclasses import dataclass


@dataclass
class Result:
    status: int
    out: str
    err: str

    def succeeds(self, *phrases):
        return self.ends(0, *phrases)

    def refuses(self, *phrases):
        assert "Step 1" not in self.out
        return self.ends(2, *phrases)

    def ends(self, status, *phrases):
        text = self.out + self.err
        assert self.status == status, text
        assert "Traceback" not in text
        for phrase in phrases:
            assert phrase in text or phrase.replace("/", os.sep) in text
        return self


class Shell:
    def __init__(self, folder, capsys):
        self.folder = folder
        self._capsys = capsys

    def run(self, command, *arguments):
        status = command([str(argument) for argument in arguments])
        return Result(status, *self._capsys.readouterr())
