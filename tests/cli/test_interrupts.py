"""What a command says after Ctrl+C."""

import object_detection
from object_detection._src.cli import verbs


def test_an_interrupted_export_does_not_mention_checkpoints(project, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(object_detection, "load", interrupt)
    result = project.run(verbs.main, "export", "run", "--format=onnx", "--out=model.onnx")
    result.ends(130, "Stopped")
    assert "checkpoint" not in result.out + result.err
