"""The words and patterns of a text, in any script, and the edits that delete or add one."""

from collections import Counter
from collections.abc import Iterable

import regex  # Unlike `re`, it knows scripts, and counts a vowel sign as part of its word.

from cpm_explain.reports.privacy import FEWEST_ROWS

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[^\W{_UNSPACED}]"
_SPACED_WORD = rf"{_LETTER}+(?:['’]{_LETTER}+)*"
_WORD = regex.compile(rf"( ?)({_SPACED_WORD}|\p{{So}})")
_PIECE = regex.compile(rf"\s*(?:{_SPACED_WORD}|\X)")
_RUN = regex.compile(f"[{_UNSPACED}]+")
_LONGEST_RUN = 8  # characters that count as one word, in a script with no spaces
_SAME_TEXTS = 0.9

# By name: what it matches, and what an edit puts in its place.
PATTERNS = {
    "web addresses": (r" ?\b(?:https?://|www\.)[^\s<>\"]*[\w/]", ""),
    "email addresses": (r" ?(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", ""),
    "@mentions": (r" ?(?<!\w)@\w+", ""),
    "#hashtags": (r" ?(?<![\w&])#\p{L}\w*", ""),
    "amounts of money": (r" ?(?:\p{Sc} ?\d+(?:[.,]\d+)*|(?<![\d.,])\d+(?:[.,]\d+)* ?\p{Sc})", ""),
    "long numbers": (r" ?\+?\d(?:[ -]?\d){4,}", ""),
    "numbers": (r" ?\d+(?:[.,:]\d+)*", ""),
    "words in capitals": (r"\b\p{Lu}{2,}\b", lambda match: match[0].lower()),
    "exclamation marks": (r"[!！]+", "."),
    "question marks": (r"[?？؟]+", "."),
    "emoji": (r" ?[\p{So}\p{Emoji_Modifier}\ufe0f]+", ""),
    "HTML tags": (r"(?:</?[a-zA-Z][^<>]*>)+", " "),
}


def words_of(text: str) -> list[str]:
    """Words and signs, each with the space before it."""
    return _PIECE.findall(f" {text}")


def distinct_words(text: str) -> set[str]:
    """In lower case. Where a script has no spaces, every short run of characters counts."""
    return {word.lower() for _, word in _WORD.findall(text)} | {
        run[start : start + length]
        for run in _RUN.findall(text)
        for start in range(len(run))
        for length in range(1, _LONGEST_RUN + 1)
    }


def shared_words(by_text: Iterable[set[str]]) -> list[str]:
    """Those that a report may name. A run that nearly always stands in a longer one is left out."""
    counts = Counter(word for words in by_text for word in words)
    shared = {word for word, count in counts.items() if count >= FEWEST_ROWS}
    parts = {
        part
        for run in filter(_RUN.match, shared)
        for part in (run[1:], run[:-1])
        if counts[run] >= _SAME_TEXTS * counts[part]
    }
    return sorted(shared - parts)


def overlap(first: str, second: str) -> bool:
    """Whether one run of characters holds the other, so that deleting either breaks both."""
    return bool(_RUN.match(first)) and (first in second or second in first)


def whole(words: str) -> str:
    """A pattern that finds `words`, but not inside a longer word."""
    start = f"(?<!{_LETTER})" if regex.match(_LETTER, words[0]) else ""
    end = f"(?!{_LETTER})" if regex.match(_LETTER, words[-1]) else ""
    return start + regex.escape(words) + end


def without_word(text: str, word: str) -> str:
    if _RUN.match(word):
        return text.replace(word, "")
    edited = _WORD.sub(lambda match: "" if match[2].lower() == word else match[0], text)
    return edited if text.startswith(" ") else edited.lstrip(" ")


def without_pattern(text: str, name: str) -> str:
    pattern, replacement = PATTERNS[name]
    return regex.sub(pattern, replacement, text)


def with_word(text: str, word: str, example: str, share: float) -> str:
    """The text with `word`, spelt as in `example`, at `share` of the way through it."""
    spelt = next((one for _, one in _WORD.findall(example) if one.lower() == word), word)
    if _RUN.match(word):
        place = int(share * len(text))
        return text[:place] + word + text[place:]
    ends = [match.end() for match in regex.finditer(r"\S+", text)]
    place = ends[int(share * len(ends))]
    return f"{text[:place]} {spelt}{text[place:]}"
