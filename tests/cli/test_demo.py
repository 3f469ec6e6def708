from object_detection.cli import verbs
from object_detection.metrics.coco_evaluation import MAP_AT_50


def test_the_demo_learns_its_shapes(project):
    project.run(verbs.main, "demo", "--model_dir", project.model_dir).succeeds("Done: mAP")
    assert project.metrics("eval")[-1][MAP_AT_50] >= 0.8
    assert len(list(project.model_dir.glob("pictures/*.png"))) == 10
    assert (project.model_dir / "curves.png").read_bytes().startswith(b"\x89PNG")
