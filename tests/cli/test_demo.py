from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.evaluation.coco_evaluation import MAP_AT_50
from object_detection._src.reporting.history import read_metrics


def test_the_demo_learns_its_shapes(demo):
    assert read_metrics(RunFolder(str(demo)))[-1][MAP_AT_50] >= 0.8
    assert len(list(demo.glob("pictures/*.png"))) == 10
    assert (demo / "curves.png").read_bytes().startswith(b"\x89PNG")
