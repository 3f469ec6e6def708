"""In generated folders of every layout, nothing is lost, counted twice or put on another image."""

import collections
import random
import re

import pytest

from object_detection import UserError
from tests.support import datasets
from tests.support.datasets import CAT, IMAGE, read, voc, write_tree

SIDECARS = {".xml": voc, ".txt": datasets.yolo, ".json": datasets.labelme}
TABLES = {".csv": datasets.table, "_coco.json": datasets.coco}
OTHERS = ("README.md", "notes/fit.csv", ".git/config", ".hidden.jpg", "broken.json")
JUNK = (".DS_Store", "__MACOSX/._0.jpg")


def generate(rng):
    """Returns the files, the objects that each image was given, and how many were written."""
    contents = {"classes.txt": "cat\ndog", "sure/only.jpg": IMAGE, "sure/only.xml": voc(CAT)}
    truth, written = {"sure/only.jpg": [CAT]}, 1
    for part in rng.sample(["train", "val", "test", "cam 1", "cam [2]", "é"], rng.randint(1, 4)):
        images, labels = rng.choice(
            [
                (part, part),
                (f"{part}/images", f"{part}/labels"),
                (f"images/{part}", f"labels/{part}"),
            ]
        )
        labelled = {}
        for number in range(rng.randint(1, 4)):  # Every part numbers its images alike.
            if rng.random() < 0.85:
                contents[f"{images}/{number}.jpg"] = IMAGE
            if rng.random() < 0.85:
                corners = [(rng.randrange(50), rng.randrange(40)) for _ in range(rng.randint(0, 3))]
                own = [(rng.choice(["cat", "dog"]), x, y, x + 30, y + 30) for x, y in corners]
                truth[f"{images}/{number}.jpg"] = labelled[f"{number}.jpg"] = sorted(own)
        for ending in rng.sample([*SIDECARS, *TABLES], rng.randint(1, 2)):
            written += sum(map(len, labelled.values()))
            if ending in TABLES:
                contents[f"{labels}/all{ending}"] = TABLES[ending](labelled)
                continue
            for name, own in labelled.items():
                contents[f"{labels}/{name.removesuffix('.jpg')}{ending}"] = SIDECARS[ending](*own)
    return contents | dict.fromkeys(rng.sample(OTHERS + JUNK, 3), "{"), truth, written


@pytest.mark.parametrize("seed", range(60))
def test_everything_is_used_or_left_out_for_a_reason(seed, tmp_path):
    contents, truth, written = generate(random.Random(seed))
    try:
        result = read(write_tree(tmp_path, contents))
    except UserError as error:
        assert "--train_split" in str(error)
        assert not any(own for path, own in truth.items() if "train" in path and path in contents)
        return
    items = result.data_set.ledger.items
    listed = collections.Counter(item.path for item in items if item.kind != "objects")
    names = {name.removesuffix("/config") for name in contents.keys() - set(JUNK)}
    assert listed == {str(tmp_path / name): 1 for name in names}
    assert all(item.reason for item in items)

    assert result.objects == {path: truth.get(path, []) for path in result.objects}
    left_out = {item.path: item.reason for item in items if item.kind == "image" and not item.used}
    for path in (truth.keys() & contents.keys()) - result.objects.keys():
        assert "split" in left_out[str(tmp_path / path)]

    totals = {
        title: tuple(map(int, numbers))
        for title, *numbers in re.findall(r"(\w+): (\d+) found, (\d+) used", result.notes)
    }
    assert totals["Objects"] == (written, sum(map(len, result.objects.values())))
    assert totals["Images"] == (sum(name.endswith(".jpg") for name in names), len(result.objects))
