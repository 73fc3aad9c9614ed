"""The places in a clause where one word can stand for another. The grammar here is English."""

import re
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import NamedTuple

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

WORD = re.compile(r"\w+(?:['’-]\w+)*")
NEGATION = re.compile(r"\b(?:not|no|never|nothing|none|hardly|without|cannot)\b|n['’]t\b", re.I)
# "Too salty" must not become "too tasty", so these go when their word does.
_WEAKENS = (
    r"not(?: at all| that| as| so)?|(?:way |far |much )?too|a (?:little )?bit|a little|overly"
)
_STRESSES = (
    r"very|really|so|quite|pretty|just|also|always|rather|super|simply|truly|absolutely"
    r"|extremely|incredibly|consistently|fairly|definitely|usually|often|still|all|both"
)
_DEGREE = rf"(?:\b(?:{_WEAKENS}|{_STRESSES})\s+)*"
_DEGREE_AT_END = re.compile(rf"{_DEGREE}$", re.I)
_WEAKENED = re.compile(rf"(?:\b(?:{_WEAKENS})|n['’]t)\s+{_DEGREE}$", re.I)
_GRADED = re.compile(r"\b(?:very|fairly|more|most) $", re.I)
_LIST_GAP = re.compile(rf"(?:,? and|,? or|,| &)?\s+{_DEGREE}", re.I)
_BE = re.compile(r"is|are|was|were|be|been|am|\w+['’](?:s|re|m)")
_ARTICLES = {"a", "an", "the", "their", "our", "my", "its"}
_NEVER_CARRIES = re.compile(
    rf"{_WEAKENS}|{_STRESSES}|{_BE.pattern}|{NEGATION.pattern}|an?|the|and|way|far|much|bit|little"
)
_NEARBY = 80  # characters that are searched before a word
OTHER_WORD = "*"


class Slot(NamedTuple):
    """A phrase that carries a value. Those of one list, "hot and fresh", share their neighbours."""

    phrase: str
    start: int  # with any "too" or "not" before the phrase
    end: int
    neighbours: tuple[str, str]
    frame: tuple[str, str]  # the kinds of its neighbours, such as ("be", "") in "it was good"
    is_graded: bool = False  # by "very", which cannot stand before "excellent"

    @property
    def is_vague(self) -> bool:
        """Whether words of any part of speech have this frame."""
        return self.frame[0] == OTHER_WORD or self.frame == ("be", OTHER_WORD)


def words_of(clause: str) -> list[str]:
    return WORD.findall(clause.lower())


def is_content(word: str) -> bool:
    return word not in ENGLISH_STOP_WORDS and can_carry(word) and "'" not in word


def can_carry(word: str) -> bool:
    return not _NEVER_CARRIES.fullmatch(word) and not NEGATION.search(word)


def find_slots(
    clause: str, carries: Callable[[str, bool], bool], goes_along: Callable[[str], bool]
) -> list[Slot]:
    """The phrases of words that `carries(word, is_negated)` takes, with those that `goes_along`."""
    lists: list[list[tuple[re.Match, bool]]] = []
    for match in WORD.finditer(clause):
        word = match[0].lower()
        if not can_carry(word):
            continue
        weakened = _before(_WEAKENED, clause, match.start())
        is_sure = carries(word, bool(NEGATION.search(weakened)))
        if not is_sure and not goes_along(word):
            continue
        last, was_sure = lists[-1][-1] if lists else (None, False)
        gap = clause[last.end() : match.start()] if last else ""
        # In "great pizza", "pizza" is no second opinion, however it leans.
        is_listed = _LIST_GAP.fullmatch(gap) and (gap != " " or (is_sure and was_sure))
        if is_listed or (gap == " of " and is_sure):
            lists[-1].append((match, is_sure))
        else:
            lists.append([(match, is_sure)])
    sure_lists = (members for members in lists if any(is_sure for _, is_sure in members))
    return [slot for one in sure_lists for slot in _slots(clause, [match for match, _ in one])]


def _before(pattern: re.Pattern, clause: str, place: int) -> str:
    found = pattern.search(clause, max(0, place - _NEARBY), place)
    return found[0] if found else ""


def _slots(clause: str, members: list[re.Match]) -> list[Slot]:
    spans: list[tuple[int, int]] = []
    for match in members:
        if spans and clause[spans[-1][1] : match.start()] in (" ", " of "):
            spans[-1] = (spans[-1][0], match.end())
        else:
            spans.append(match.span())
    first = spans[0][0]
    lead = max(_before(_DEGREE_AT_END, clause, first), _before(_WEAKENED, clause, first), key=len)
    *_, subject, left = ["", "", *words_of(clause[: first - len(lead)][-_NEARBY:])]
    following = re.match(r"\s*(\w[\w'’-]*)?", clause[spans[-1][1] :].lower())
    right = following[1] or "" if following else ""
    frame = (_kind(left), _kind(right))
    if frame[0] == "be" and {subject, left} & {"i", "we", "i'm", "we're"}:
        frame = ("we are", frame[1])  # We are "pleased", where the soup is "good".
    return [
        Slot(
            clause[start:end].lower(),
            start - len(_before(_WEAKENED, clause, start)),
            end,
            (left, right),
            frame,
            bool(_before(_GRADED, clause, start)) and not _before(_WEAKENED, clause, start),
        )
        for start, end in spans
    ]


def _kind(word: str) -> str:
    if _BE.fullmatch(word):
        return "be"
    if word in _ARTICLES:
        return "the" if word == "the" else "a"
    return OTHER_WORD if word and is_content(word) else word


def fill(clause: str, phrases: Mapping[Slot, str]) -> str:
    """The clause with a new phrase in each slot, in the old one's letter case."""
    for slot in sorted(phrases, key=lambda slot: -slot.start):
        before, old, after = clause[: slot.start], clause[slot.start : slot.end], clause[slot.end :]
        new = phrases[slot]
        if old.isupper() and len(old) > 1:
            new = new.upper()
        elif old[:1].isupper():
            new = new.title() if before else new.capitalize()
        if re.match(r"n['’]t", old):
            new = f" {new}"
        rest = new + after if new else after.lstrip()
        article = "n" if re.match(r"[aeio]|un[^i]|u[^nst]", rest, re.I) else ""
        clause = re.sub(r"\b([Aa])n? $", rf"\1{article} ", before) + rest
    return clause.strip()


def content_groups(clause: str, slots: list[Slot]) -> list[list[str]]:
    """The runs of content words outside the slots, such as "noise level"."""
    words = words_of(fill(clause, dict.fromkeys(slots, "the")))
    return [list(group) for is_kept, group in groupby(words, is_content) if is_kept]
