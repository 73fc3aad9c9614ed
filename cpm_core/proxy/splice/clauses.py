"""Cutting a text into clauses, and putting it together again with some of them changed."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

_SENTENCE_END = re.compile(
    r"""((?<!\bMr)(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<![.!?…])[.!?…]+["'”’)]*(?:\s+|$|(?=<))"""
    r"|\.{2,}|[.!?](?<=[a-z].)(?=[A-Z])|[。！？]+\s*|\n\s*|(?i:<br\s*/?>|</?(?:p|div|li)>)\s*)"
)
_CONTRAST = r"(?:but|although|though|however|whereas|while|yet|despite)\b,?\s+"
_PAUSE = r"(?:[,;]\s+|[，；]|\s[-–]+\s+|--+\s*|—\s*)"
# "As for the soup, it was cold" stays whole, since neither half says enough alone.
_NO_PRONOUN = r"(?!\s|(?:and\s+)?(?:it|they|which)\b)"
_JOINT = re.compile(
    rf"((?:{_PAUSE}|\s|^){_CONTRAST}|{_PAUSE}{_NO_PRONOUN}(?:and\s+)?|\sand\s+{_NO_PRONOUN})",
    re.IGNORECASE,
)
_LEANS_ON_OTHERS = re.compile(
    r"\b(?:though|however|also|except|other than|at least|either|but|as well|still|only)\b"
    r"|\btoo$|[()]",
    re.IGNORECASE,
)
_HAS_SUBJECT = re.compile(
    r"(?:i|we|you|they|he|she|it|there)\b"
    r"|.*\w (?:is|are|was|were|has|have|had|can|will|would|could|does|did)(?:n't)?\b|.*\w's\b",
    re.IGNORECASE,
)
_DEPENDS = re.compile(
    r"(?:which|who|as|since|after|even|from|with|for|to|not only|aside|that)\b"
    r"|.*\b(?:if|unless|when|because)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")
_FEWEST_WORDS = 2  # on each side of an "and" that joins clauses, unlike that of "hot and fresh"


class Clause(NamedTuple):
    """`joint + words + end`, over all the clauses of a text, is that text."""

    joint: str  # such as ", but "
    words: str
    end: str  # such as ". ", after the last clause of a sentence
    sentence: int

    @property
    def goes_on(self) -> bool:
        """Whether it adds to the clause before it, with no "but"."""
        return bool(self.joint) and _without_contrast(self.joint) == self.joint


def split(text: str) -> list[Clause]:
    """The clauses of a text. There is always at least one."""
    clauses: list[Clause] = []
    parts = [*_SENTENCE_END.split(text), ""]
    opening = ""  # what stands before the first word of the text
    for number, (sentence, end) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        if _has_words(sentence):
            found = [Clause(*pair, "", number) for pair in _split_sentence(opening + sentence)]
            clauses += [*found[:-1], found[-1]._replace(end=end)]
            opening = ""
        elif clauses:
            clauses[-1] = clauses[-1]._replace(end=clauses[-1].end + sentence + end)
        else:
            opening += sentence + end
    return clauses or [Clause("", text, "", 0)]


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)


def _split_sentence(sentence: str) -> list[tuple[str, str]]:
    """The joint and the words of each clause."""
    parts = ["", *_JOINT.split(sentence)]
    found: list[tuple[str, str]] = []
    for joint, words in zip(parts[::2], parts[1::2], strict=True):
        if not found:
            found.append((joint, words))
            continue
        last_joint, last_words = found[-1]
        shorter = min(len(words.split()), len(last_words.split()))
        if not _has_words(last_words):
            found[-1] = (last_joint + last_words + joint, words)
        elif not _has_words(words) or (joint.strip() == "and" and shorter < _FEWEST_WORDS):
            found[-1] = (last_joint, last_words + joint + words)
        else:
            found.append((joint, words))
    return found if _has_words(found[0][1]) else [("", sentence)]


def count_words(words: str) -> int:
    """Chinese and Japanese have no spaces, so there two characters count as a word."""
    return len(_WORD.findall(words))


def uncapitalised(words: str) -> str:
    """The clause as it would stand inside a sentence. "I" and "BBQ" keep their capitals."""
    words = words.strip()
    if re.match(r"I\b|\w[A-Z]", words):
        return words
    return words[:1].lower() + words[1:]


def _capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def rewrite(
    clauses: Sequence[Clause], changes: Mapping[int, str], added: Sequence[str] = (), after: int = 0
) -> str:
    """The text with new words for the clauses that `changes` numbers. "" deletes a clause.

    Each of `added` becomes a sentence, and they follow the sentence numbered `after`.
    """
    text = ""
    for sentence, group in groupby(enumerate(clauses), lambda pair: pair[1].sentence):
        members = list(group)
        written = ""
        for number, clause in members:
            words = changes.get(number, clause.words)
            joint = clause.joint
            if number in changes or number - 1 in changes:
                joint = _without_contrast(joint)
            if not words:
                continue
            if written:
                written += joint + words
            elif number == members[0][0] and number not in changes and joint == clause.joint:
                written = joint + words
            else:
                written = _capitalised(words)
        if written:
            text += written + members[-1][1].end
        if sentence == after:
            for words in added:
                text = f"{_closed(text)}{_capitalised(words)}. "
    return text.strip()


def reworded(clauses: Sequence[Clause], changes: Mapping[int, str]) -> str:
    """The text with new words for some clauses, and all else as it was but a "but" beside them."""
    text = ""
    for number, (joint, words, end, sentence) in enumerate(clauses):
        is_inside = number > 0 and clauses[number - 1].sentence == sentence
        if is_inside and (number in changes) != (number - 1 in changes):
            joint = _without_contrast(joint)
        text += joint + changes.get(number, words) + end
    return text


def is_complete(words: str) -> bool:
    """Whether an English clause could be a sentence, unlike "ruined a lovely evening"."""
    return bool(_HAS_SUBJECT.match(words.strip())) and not _DEPENDS.match(words.strip())


def _without_contrast(joint: str) -> str:
    """So that "Good soup but slow staff" does not become "Good soup but quick staff"."""
    if re.search(_CONTRAST, joint, re.IGNORECASE):
        return ", and " if joint.startswith(",") else " and "
    return joint


def stands_alone(words: str) -> bool:
    """Whether a clause can move to another text, unlike "it was loud though"."""
    return not _LEANS_ON_OTHERS.search(words)


def _closed(text: str) -> str:
    """The text, ready for another sentence to follow."""
    if not text or text.endswith("\n"):
        return text
    text = text.rstrip()
    return f"{text}. " if text[-1].isalnum() else f"{text} "
