import pytest

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.weights.layout import object_tree
from object_detection._src.weights.store import CheckpointStore


@pytest.fixture
def download(project):
    """A checkpoint of the tiny model, laid out as in a zoo download."""

    model = build_model(read_pipeline(str(project.config), Findings()).config.model)
    folder = project.folder / "zoo" / "checkpoint"
    folder.mkdir(parents=True)
    CheckpointStore(str(folder), {"model": object_tree(model.layout)}, 1).save()
    for path in folder.glob("ckpt-1.*"):
        path.rename(str(path).replace("ckpt-1", "ckpt-0"))
    return folder
