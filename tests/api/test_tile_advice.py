"""What `prepare` advises for small objects, and what it then says of the tiles."""

from object_detection._src.cli import verbs
from tests.support import datasets

MANY_LARGE = [12, 100, 400, 400]
FEW_LARGE = [12, 12, *[300] * 9, 400]


def prepare(project, sides, *flags):
    """Prepares images of 640x640 pixels, which each have square objects with these sides."""
    objects = [("cat", 20 * n, 20 * n, 20 * n + s, 20 * n + s) for n, s in enumerate(sides)]
    contents = {}
    for number in range(5):
        contents[f"{number}.jpg"] = datasets.picture(number, size=(640, 640))
        contents[f"{number}.xml"] = datasets.voc(*objects)
    data = datasets.write_tree(project.folder / "photos", contents)
    return project.run(verbs.main, "prepare", data, "--out=out", "--model=nano", *flags)


def test_tiles_are_not_advised_if_they_would_cut_up_many_objects(project):
    result = prepare(project, MANY_LARGE).succeeds("160x160", "under 8 pixels", "image_resizer")
    assert "--tile" not in result.err
    assert "--image_size" not in result.err


def test_advised_tiles_are_accepted_without_other_advice(project):
    prepare(project, FEW_LARGE).succeeds("160x160", "--tile 320")
    assert "--tile" not in prepare(project, FEW_LARGE, "--tile=320").succeeds("tiles of 320").err


def test_tiles_that_cut_up_many_objects_get_a_warning(project):
    assert "larger --tile" in prepare(project, MANY_LARGE, "--tile=320").succeeds().err
