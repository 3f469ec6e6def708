import pytest

from tests.support import records

CAT = 'item { id: 1 name: "cat" }\n'


@pytest.mark.parametrize(
    "text",
    [
        CAT + "item { id: 2 name: dog }",
        CAT + 'item { id: 2 name: "dog"',
        '\n{"cat": 1}',
        "\ncat\ndog",
    ],
    ids=["unquoted", "lost brace", "JSON", "list"],
)
def test_a_syntax_slip_gets_its_line_and_an_example(text, project):
    project.labels.write_text(text)
    project.check().refuses("labels.pbtxt:2: ", "item { id: 1 name: 'cat' }")


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ('id: 0 name: "dog"', "labels.pbtxt:2: 'dog' has id 0"),
        ('id: 1 name: "dog"', "labels.pbtxt:2: id 1 is also on line 1"),
        ('id: 2 name: "cat"', "labels.pbtxt:2: name 'cat' is also on line 1"),
        (
            'id: 7 name: "dog"',
            "num_classes: the value is 2, but the largest id in labels.pbtxt is 7. Set it to 7",
        ),
    ],
)
def test_ids_that_cannot_work(second, cause, project):
    project.labels.write_text(f"{CAT}item {{ {second} }}")
    project.check().refuses(cause)


def test_a_background_and_gaps_work_and_spare_classes_get_a_warning(project):
    project.labels.write_text(
        f'item {{ id: 0 name: "background" }} {CAT} item {{ id: 5 name: "dog" }}'
    )
    project.check("model { ssd { num_classes: 90 } }").succeeds(
        "num_classes: the value is 90", "Set it to 5", "dog 10"
    )


@pytest.mark.parametrize("name", ["Dog", "dog ", "dgo"])
def test_an_unknown_class_is_counted_with_the_closest_name(name, project):
    project.write("train", [records.example(n, object_class_text=["cat", name]) for n in range(7)])
    project.check().refuses(
        f"class {name!r} is not in the label map. Did you mean 'dog'? (7 cases)",
        "train.record, record 0 ('0.jpg')",
    )


def test_text_wins_over_the_number_with_a_warning(project):
    project.write("train", [records.example(n, object_class_label=[0, 1]) for n in range(4)])
    project.check().succeeds("'cat' is numbered 0, not 1", "cat 4, dog 4")


def test_numbers_from_zero_without_text(project):
    project.write("train", [records.example(object_class_label=[0, 1], object_class_text=[])])
    project.check().refuses("Class id 0 is out of range")


def test_names_match_however_their_accents_are_composed(project):
    project.labels.write_text(CAT + 'item { id: 2 name: "caf\u00e9 犬" }', "utf-8")
    for number, split in enumerate(("train", "eval")):
        example = records.example(number, object_class_text=["cat", "cafe\u0301 犬"])
        project.write(split, [example] * 4)
    assert project.check().succeeds("caf\u00e9 犬 4").err == ""
