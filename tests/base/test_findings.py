"""A case that is reported repeatedly is counted once."""

from object_detection._src.base.findings import Findings


def warned_of(numbers):
    findings = Findings()
    for number in numbers:
        findings.warn("Bad images.", f"{number}.jpg")
    return findings


def test_a_repeated_case_is_counted_once_even_if_it_is_not_listed():
    (warning,) = warned_of([*range(7), *range(7)]).warnings

    assert "(7 cases)" in warning
    assert warning.split("\n  ")[1:] == ["0.jpg", "1.jpg", "2.jpg", "3.jpg", "4.jpg", "and 2 more"]


def test_absorbing_counts_and_lists_shared_cases_once():
    findings = warned_of([0, 1, 6])

    findings.absorb(warned_of(range(8)))

    assert findings.warnings == warned_of([0, 1, 6, 2, 3, 4, 5, 7]).warnings
    assert "(8 cases)" in findings.warnings[0]
