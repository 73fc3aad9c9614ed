"""The class that a language model's reply states. In doubt, it states none."""

import re
from collections.abc import Sequence

from cpm_core.names import fold

_CLASS = "CLASS"  # stands for the class's name in the reply, whose other words are in lower case
_MARKUP = re.compile(r"</?\w+>|[*\"`#\[\]{}“”]|(?<!\w)['‘’]|['’](?!\w)")
# A sentence's end, the start of a reason, or the next key of a JSON object.
_BREAK = re.compile(
    r"(?<=[.!?])\s+|\n|\b(?:because|since|therefore)\b|, so\b|,\s*(?=\w+:)"
    r"|(?:[,;:—–]| -)\s*(?=(?:the|it|this|they|there|he|she)\b)"
)
_DOUBT = (
    r"(?:n['’]t\b|\?|\b(?:not?|never|neither|nor|cannot|nothing|false|wrong|incorrect|doubt\w*|if"
    r"|whether|or|but|maybe|perhaps|possibl[ey]|probably|likely|unlikely|may|might|could|guess)\b)"
)
_UNSURE = re.compile(
    rf"{_DOUBT}(?: \w+)? (?:sure|certain|tell|decide|CLASS)\b"
    r"|\b(?:unsure|uncertain|unclear|ambiguous|(?:hard|difficult) to (?:say|tell))\b"
)
# The class alone, or after "is" or a colon. So a negation in another language does not fit either.
_STATEMENT = re.compile(
    r"(?:\W*\s|.*(?:\b(?:is|are|was|as|be|say|overall,?)\s|['’]s\s|:)\s*)?"
    r"(?:(?:clearly|definitely|certainly|very|strongly|overall)\s)?"
    r"(?:an? CLASS(?: \w+)?|CLASS(?: sentiment| review| content| overall| stars?)?)"
    r"(?:[^\w:]*|\s*(?:[,;(—–]| - )\s*\S+\s\S.*)"
)


def class_named(reply: str, classes: Sequence[str]) -> str | None:
    """None if it names several, or denies or doubts the one that it names."""
    spelling = {fold(name): name for name in classes}
    # Longest first, so that the "spam" inside "not spam" is no second class.
    names = "|".join(map(re.escape, sorted(spelling, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{names})(?!\w)")
    found = set(pattern.findall(fold(reply)))
    text = _MARKUP.sub("", pattern.sub(_CLASS, fold(reply)))
    if len(found) != 1 or _UNSURE.search(text):
        return None
    parts = [part.strip() for part in _BREAK.split(text)]
    doubtful = [part for part in parts if re.search(_DOUBT, part)]
    is_taken_back = any(len(part.split()) <= 2 for part in doubtful)  # as by "Actually, no."
    is_stated = any(_STATEMENT.fullmatch(part) for part in parts if part not in doubtful)
    return spelling[found.pop()] if is_stated and not is_taken_back else None
