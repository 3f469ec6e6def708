"""Converts the glue tubes data set, which has a JSON format of its own, to COCO keypoints."""

import json
import shutil
from pathlib import Path
from typing import Any

_CATEGORY = {"id": 1, "name": "glue tube", "keypoints": ["head", "tail"], "skeleton": [[1, 2]]}
_VISIBLE = 2  # In COCO. The source gives 1 for a visible keypoint, and 0 for any other.


def write_as_coco(source: Path, out: Path) -> Path:
    """Writes the `train` and `test` splits of `source` into `out`, and returns `out`."""
    for split in ("train", "test"):
        shutil.copytree(source / split / "images", out / split)
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id, path in enumerate(sorted((out / split).iterdir())):
            images.append({"id": image_id, "file_name": path.name})
            labels = json.loads((source / split / "annotations" / f"{path.stem}.json").read_text())
            for box, points in zip(labels["bboxes"], labels["keypoints"], strict=True):
                identity = {"id": len(annotations) + 1, "image_id": image_id}
                annotations.append(identity | _annotation(box, points))
        document = {"images": images, "annotations": annotations, "categories": [_CATEGORY]}
        (out / split / "annotations.json").write_text(json.dumps(document))
    return out


def _annotation(box: list[int], points: list[list[int]]) -> dict[str, Any]:
    xmin, ymin, xmax, ymax = box
    return {
        "category_id": _CATEGORY["id"],
        "bbox": [xmin, ymin, xmax - xmin, ymax - ymin],
        "keypoints": [value for x, y, flag in points for value in (x, y, _VISIBLE * flag)],
    }
