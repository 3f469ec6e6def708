import functools
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import object_detection
from object_detection._src.cli import export_scripts
from object_detection._src.data import shapes
from tests.support import datasets
from tools.reference.cases import Case

SCENE = Image.open(io.BytesIO(shapes.draw_shapes("", np.random.default_rng(7)).encoded))
# With generated weights. The others are trained here.
REFERENCE_CASES = {
    "ssd_v1": "tf1_ssd_mobilenet_v1",
    "ssd_v2_fpnlite": "tf2_ssd_mobilenet_v2_fpnlite",
    "faster_rcnn": "tf2_faster_rcnn_resnet50_v1",
    "mask_rcnn": "tf1_mask_rcnn_inception_v2",
}


class Model:
    """A checkpoint, a picture that no runtime has to resize, and exports as they are asked for."""

    def __init__(self, source, picture, folder):
        self.source, self.folder, self.picture = source, folder, folder / "picture.png"
        self.detector = object_detection.load(source)
        built = self.detector._runner.trained.model
        self.size = (built.resizer.output_size or picture.size[::-1])[::-1]
        self.iou = built.detector.nms.iou_threshold
        picture.resize(self.size).save(self.picture)
        self.expected = self.detector.predict(self.picture)

    def export(self, name):
        """Takes a name as `demo_file` does, or "saved_model", or an export script's."""
        path, (form, _, kind) = self.folder / name, name.partition(".")
        if path.exists():
            return path
        if kind:
            quantize = None if form in ("float32", "raw") else form
            self.detector.export(kind, path, quantize, nms=form != "raw")
        elif name == "saved_model":
            self.detector.export(name, path)
        else:
            source = "dir" if name == "exporter_main_v2" else "prefix"
            flags = {
                "pipeline_config_path": self.source / "pipeline.config",
                f"trained_checkpoint_{source}": self.detector._runner.trained.prefix,
                "output_directory": path,
            }
            assert getattr(export_scripts, name)([f"--{k}={v}" for k, v in flags.items()]) == 0
        return path


@pytest.fixture(scope="session")
def model_named(demo, demo_file, tmp_path_factory):
    @functools.cache
    def make(name):
        folder = tmp_path_factory.mktemp(name)
        if name == "demo":
            model = Model(demo, SCENE, folder)
            own_export = model.export
            model.export = lambda name: demo_file(name) if "." in name else own_export(name)
            return model
        source = folder / "source"
        if name in REFERENCE_CASES:
            case = Case(REFERENCE_CASES[name])
            source.mkdir()
            case.write_checkpoint(source)
            shutil.copy(case.config_path, source)
            return Model(source, Image.fromarray(case.image()), folder)
        size = "image_resizer { fixed_shape_resizer { height: 96 width: 128 } }"
        object_detection.fit(
            datasets.shapes_as_csv(Path(folder, "data"), 200),
            source,
            model=name,
            num_steps=250,
            seed=0,
            config_override=f"model {{ anchor_free {{ {size} }} }}",
        )
        return Model(source, SCENE, folder)

    return make
