"""Finds the classes whose label a horizontal flip would make wrong, such as "left_turn".

Only the class names are examined. An ambiguous name is treated as unsafe to flip: omitting the flip
costs a little augmentation, while a wrong flip gives objects the wrong label.

For the same reason, classes named "0", "1" and so on are assumed to be pictures of digits, although
they may only be YOLO class ids. The exception is a data set whose only class is "0" or "1", which
counts as safe to flip.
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
# Arrows, and words for a side that are matched anywhere, as their scripts may not separate words.
_SIDE_WITHIN_A_WORD = re.compile(
    "[左右←→↖↗↘↙↺↻⬅➡]|[顺逆順]时针|時計回り|왼|오른|좌회전|우회전|좌측|우측|ซ้าย|ขวา|बाएं|दाएं|बायां|दायां"
)
_IDIOM = re.compile(
    r"\b(right (whale|angle|triangle|of way)|left (luggage|over|behind))(s|d)?\b|\ball right\b"
)
# Words that have other meanings too. They count as sides only if the class list has both of a pair.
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
# Beside one of these words, a number or letter is visible on the object, as in "speed limit 30".
_SYMBOL_CUE = re.compile(
    r"letter|char(acter)?|alphabet|capital|(upper|lower)(case)?|digit|num(ber|eral)?"
    r"|speed(limit)?|limit|tempo|km|kmh|kph|mph|(club|diamond|heart|spade)s"
)
# Beside one of these words, a number or letter only names a category, as in "grade 2".
_CATEGORY_CUE = re.compile(r"type|grade|stage|level|phase|size|severity|wheelers?|axles?|seaters?")
_PLAYING_CARD = re.compile(r"(10|[2-9ajqk]) ?[cdhs]|[cdhs] ?(10|[2-9ajqk])")
_COURT_CARDS = {"ace", "jack", "queen", "king"}
_SUIT = re.compile(r"(club|diamond|heart|spade)s?")
_ALPHABETS = ("GREEK SMALL", "ARABIC", "HEBREW", "DEVANAGARI")
_MIN_SPELT_LETTERS = 4  # A few names of letters, such as "delta" and "nun", are words too.


def classes_changed_by_mirror(names: Iterable[str]) -> list[str]:
    """Returns the class names whose meaning a horizontal flip would change, in the given order.

    These are the names that refer to left or right, a letter or a number. Pass all of a data set's
    names at once, because some names depend on the others. For example, `l_eye` is returned only if
    `r_eye` is also a class, and `coin_5` only if there is also a class like `coin_10`.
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
    """Returns whether a class name mentions left or right, outside idioms such as "right whale"."""
    if _SIDE_WITHIN_A_WORD.search(unicodedata.normalize("NFC", name)):
        return True
    return any(map(_SIDE.fullmatch, _IDIOM.sub("", " ".join(words)).split()))


def _is_writing(name: str, words: Words) -> bool:
    """Returns whether a class name denotes a written symbol, which a flip would mirror.

    Examples are a single letter, a number, a bracket, and a name such as "digit 7".
    """
    if not words:
        return any(map(unicodedata.mirrored, name))
    if all(map(_is_number, words)) or (len(words) == 1 and _is_letter(words[0])):
        return True
    return any(map(_SYMBOL_CUE.fullmatch, words)) and any(map(_is_symbol, words))


def _is_number(word: str) -> bool:
    return word.isnumeric() or bool(_NUMBER_WORD.fullmatch(word))


def _is_letter(word: str) -> bool:
    """Returns whether a word is a single letter.

    A Chinese character or a Korean syllable does not count, because it can be a whole word.
    """
    return len(word) == 1 and not unicodedata.name(word, "").startswith(("CJK", "HANGUL SYLLABLE"))


def _is_symbol(word: str) -> bool:
    return _is_number(word) or _is_letter(word)


def _with_an_opposite(names: set[Words]) -> set[Words]:
    """Returns the class names that form left-right pairs, such as "l eye" and "r eye"."""
    found = set()
    for words, (one, other) in itertools.product(names, _OPPOSITES):
        opposite = tuple(other if word == one else word for word in words)
        # "Driver" and "passenger" are people, but "driver door" is on one side.
        if opposite != words and opposite in names and words != ("driver",):
            found |= {words, opposite}
    for words, (one, other) in itertools.product(names, _OPPOSITES_WITHIN_A_WORD):
        opposite = tuple(word.replace(one, other) for word in words)
        if opposite != words and opposite in names:
            found |= {words, opposite}
    return found


def _told_apart_by_a_symbol(names: set[Words]) -> set[Words]:
    """Returns the class names that differ from another only in numbers or single letters.

    An example is the pair "coin 5" and "coin 10".
    """
    by_pattern = collections.defaultdict(set)
    for words in names:
        if not any(map(_CATEGORY_CUE.fullmatch, words)):
            by_pattern[tuple("#" if _is_symbol(word) else word for word in words)].add(words)
    return {words for group in by_pattern.values() if len(group) > 1 for words in group}


def _playing_cards(names: set[Words]) -> set[Words]:
    """Returns the class names that denote playing cards, such as "10H" or "queen of spades".

    A name such as "AC" or "3D" may mean something else. So the result is empty unless at least two
    names look like playing cards, or the only such name contains "10".
    """
    cards = {
        words
        for words in names
        if _PLAYING_CARD.fullmatch(" ".join(words))
        or (_COURT_CARDS.intersection(words) and any(map(_SUIT.fullmatch, words)))
    }
    if len(cards) > 1 or any("10" in words for words in cards):
        return cards
    return set()


def _spelt_letters(names: set[Words]) -> set[Words]:
    """Returns the class names that are spelled-out letters, such as "alpha" or "alef".

    The result is empty if there are fewer than four, because names like "delta" are ordinary words
    too.
    """
    letters = {words for words in names if _names_a_letter(" ".join(words))}
    if len(letters) >= _MIN_SPELT_LETTERS:
        return letters
    return set()


def _names_a_letter(text: str) -> bool:
    """Returns whether a text is the name of a Greek, Arabic, Hebrew or Devanagari letter."""
    for alphabet in _ALPHABETS:
        try:
            unicodedata.lookup(f"{alphabet} LETTER {text}")
        except KeyError:
            continue
        return True
    return False
