"""Tells from their names which classes a horizontal flip would turn into something else.

Where a name allows both readings, it counts as changed. A flip that is left out costs a little
augmentation, while a wrong one teaches two classes under each other's names. For that reason
classes that are only numbered, as in YOLO without a list of names, count as digits, unless
there is only one.
"""

# ruff: noqa: RUF001

import collections
import itertools
import re
import unicodedata
from collections.abc import Iterable

Words = tuple[str, ...]

# Words that mean a side and nothing else, casefolded and without accents.
_SIDE = re.compile(
    r"""
      (no|turn|keep|go|front|rear|back|top|bottom|upper|lower|arrow|swipe|lane)*(left|right)
        (wards?|hand(ed)?|arm|leg|foot|eye|ear|turn|arrow|door|side|lane|front|rear|back)?
    | upleft | (counter|anti)?clockwise | (north|south)?(east|west)(bound|wards?) | starboard
    | gauche | droite | izquierd[ao]s? | derech[ao]s? | esquerd[ao]s? | direit[ao]s?
    | sinistr[ao] | destr[ao] | linke[mnrs]? | rechte[mnrs]? | rechts\w* | links(af|\w{4,})
    | lew[aeoy] | praw[aeoy] | vanster | hoger | venstre | kiri | kanan
    | (на|в|с)?(лев|прав|лів)(о|ыи|ая|ое|ии) | слева | справа | يسار | يمين | اليسار | اليمين
    """,
    re.VERBOSE,
)
# Scripts that put no space between words, and arrows.
_SIDE_WITHIN_A_WORD = re.compile(
    "[左右←→↖↗↘↙↺↻⬅➡]|[顺逆順]时针|時計回り|왼|오른|좌회전|우회전|좌측|우측|ซ้าย|ขวา|बाएं|दाएं|बायां|दायां"
)
_IDIOM = re.compile(
    r"\b(right (whale|angle|triangle|of way)|left (luggage|over|behind))(s|d)?\b|\ball right\b"
)
# Words that have other meanings too. They are sides if the list has a name with each.
_OPPOSITES = [
    pair.split("/")
    for pair in """
    l/r lh/rh lt/rt lf/rf lr/rr lb/rb fl/fr rl/rr bl/br tl/tr cw/ccw cw/acw od/os
    east/west northeast/northwest southeast/southwest ne/nw se/sw port/starboard
    nearside/offside driver/passenger links/rechts linker/rechter gauche/droit izq/der sx/dx
    sol/sag sola/saga trai/phai est/ouest este/oeste ost/west
    """.split()  # noqa: SIM905
]
_OPPOSITES_WITHIN_A_WORD = [("left", "right"), ("links", "rechts")]

_NUMBER_WORD = re.compile(
    r"""
      zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand
    | (thir|four|for|fif|six|seven|eigh|nine)(teen|ty) | twenty
    | eins|zwei|drei|vier|funf|sechs|sieben|acht|neun | deux|trois|quatre|cinq|sept|huit|neuf
    | cero|uno|dos|tres|cuatro|cinco|seis|siete|ocho|nueve
    """,
    re.VERBOSE,
)
# Beside one of these words, a number or a letter is what the picture shows.
_CUE = re.compile(
    r"letter|char(acter)?|alphabet|capital|(upper|lower)(case)?|digit|num(ber|eral)?"
    r"|speed(limit)?|limit|tempo|km|kmh|kph|mph|(club|diamond|heart|spade)s"
)
# Beside one of these, it only tells kinds apart.
_KIND = re.compile(r"type|grade|stage|level|phase|size|severity|wheelers?|axles?|seaters?")
_PLAYING_CARD = re.compile(r"(10|[2-9ajqk]) ?[cdhs]|[cdhs] ?(10|[2-9ajqk])")
_COURT_CARDS = {"ace", "jack", "queen", "king"}
_SUIT = re.compile(r"(club|diamond|heart|spade)s?")
_ALPHABETS = ("GREEK SMALL", "ARABIC", "HEBREW", "DEVANAGARI")
_LEAST_SPELT_LETTERS = 4  # A few names of letters, such as "delta" and "nun", are words too.


def classes_changed_by_mirror(names: Iterable[str]) -> list[str]:
    """Returns the names that speak of a side, a letter or a number, in their given order.

    Pass all of a data set's names at once: `l_eye` is a side only beside `r_eye`, and `coin_5`
    a number only beside `coin_10`.
    """
    words_by_name = {name: _words(name) for name in names}
    if words_by_name.keys() in ({"0"}, {"1"}):
        return []
    all_words = set(words_by_name.values())
    changed = (
        _with_an_opposite(all_words)
        | _told_apart_by_a_symbol(all_words)
        | _playing_cards(all_words)
        | _spelt_letters(all_words)
    )
    return [
        name
        for name, words in words_by_name.items()
        if words in changed or _is_a_side(name, words) or _is_writing(name, words)
    ]


def _words(name: str) -> Words:
    """Splits a name into words and numbers, casefolded and without accents or vowel signs."""
    decomposed = unicodedata.normalize("NFKD", name)
    bare = "".join(char for char in decomposed if not unicodedata.category(char).startswith("M"))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", bare)
    return tuple(re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFC", spaced).casefold()))


def _is_a_side(name: str, words: Words) -> bool:
    if _SIDE_WITHIN_A_WORD.search(unicodedata.normalize("NFC", name)):
        return True
    return any(map(_SIDE.fullmatch, _IDIOM.sub("", " ".join(words)).split()))


def _is_writing(name: str, words: Words) -> bool:
    """Whether a name is a letter, a number or a bracket, or says that its objects show one."""
    if not words:
        return any(map(unicodedata.mirrored, name))
    if all(map(_is_number, words)) or (len(words) == 1 and _is_letter(words[0])):
        return True
    return any(map(_CUE.fullmatch, words)) and any(map(_is_symbol, words))


def _is_number(word: str) -> bool:
    return word.isnumeric() or bool(_NUMBER_WORD.fullmatch(word))


def _is_letter(word: str) -> bool:
    """A Chinese character or a Korean syllable is an ordinary word, such as "cat"."""
    return len(word) == 1 and not unicodedata.name(word, "").startswith(("CJK", "HANGUL SYLLABLE"))


def _is_symbol(word: str) -> bool:
    return _is_number(word) or _is_letter(word)


def _with_an_opposite(names: set[Words]) -> set[Words]:
    """Returns the names that become another of the names when one side is put for the other."""
    found = set()
    for words, (one, other) in itertools.product(names, _OPPOSITES):
        opposite = tuple(other if word == one else word for word in words)
        # "Driver" and "passenger" are people, and "driver door" is on one side.
        if opposite != words and opposite in names and words != ("driver",):
            found |= {words, opposite}
    for words, (one, other) in itertools.product(names, _OPPOSITES_WITHIN_A_WORD):
        opposite = tuple(word.replace(one, other) for word in words)
        if opposite != words and opposite in names:
            found |= {words, opposite}
    return found


def _told_apart_by_a_symbol(names: set[Words]) -> set[Words]:
    """Returns the names that differ from another only in numbers or single letters."""
    by_pattern = collections.defaultdict(set)
    for words in names:
        if not any(map(_KIND.fullmatch, words)):
            by_pattern[tuple("#" if _is_symbol(word) else word for word in words)].add(words)
    return {words for group in by_pattern.values() if len(group) > 1 for words in group}


def _playing_cards(names: set[Words]) -> set[Words]:
    """Returns names such as "10H" and "queen of spades". One alone may be "AC" or "3D"."""
    cards = {
        words
        for words in names
        if _PLAYING_CARD.fullmatch(" ".join(words))
        or (_COURT_CARDS.intersection(words) and any(map(_SUIT.fullmatch, words)))
    }
    return cards if len(cards) > 1 or any("10" in words for words in cards) else set()


def _spelt_letters(names: set[Words]) -> set[Words]:
    """Returns names such as "alpha" and "alef", if there are several."""
    letters = {words for words in names if _names_a_letter(" ".join(words))}
    return letters if len(letters) >= _LEAST_SPELT_LETTERS else set()


def _names_a_letter(text: str) -> bool:
    for alphabet in _ALPHABETS:
        try:
            unicodedata.lookup(f"{alphabet} LETTER {text}")
        except KeyError:
            continue
        return True
    return False
