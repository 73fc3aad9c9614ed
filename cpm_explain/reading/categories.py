"""Which spellings are one category, and which words for "no value" are a category after all."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from unicodedata import normalize

from cpm_core.names import fold

_FEW_ROWS = 5
_YES_OR_NO = {"yes", "no", "true", "false"}
# Each word, and the categories among which it is one: North America, sodium, a null allele.
_CATEGORY_AMONG = {"NA": "[A-Z]{2,5}", "na": "[a-z]{2}", "Na": "[A-Z][a-z]?", "null": "[a-z].*"}
_CATEGORY_AMONG |= dict.fromkeys(["Null", "Nan", "Nat"], "[A-Z][a-z].*")


def label_key(label: object) -> str:
    """For comparing categories: case, width, spacing and a final ".0" do not count."""
    text = " ".join(normalize("NFKC", fold(label)).split())
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text


def usual_spellings(
    counts: Mapping[str, int], missing: Collection[str], kept: Collection[str]
) -> dict[str, str]:
    """The commonest spelling of each text that is `kept` or not `missing`.

    Words are merged across letter case, and codes are not.
    """
    keys = {text: label_key(text) for text in counts}
    keys = {
        text: key.removesuffix(".") if key[-2:-1].isalpha() else key
        for text, key in keys.items()
        if key not in missing or text in kept
    }
    shared = {key for key, texts in Counter(keys.values()).items() if texts > 1}
    cased = {
        text: " ".join(normalize("NFKC", text).split()) for text in keys if keys[text] in shared
    }
    cases: dict[str, Counter[str]] = defaultdict(Counter)
    for text, spelling in cased.items():
        if spelling.lower() != spelling.upper():
            cases[keys[text]][spelling] += counts[text]
    codes = {key: found for key, found in cases.items() if not _is_word(key, found)}
    if any(map(_two_are_common, codes.values())):
        keys |= {text: spelling for text, spelling in cased.items() if keys[text] in codes}
    usual: dict[str, str] = {}
    for text in sorted(keys, key=lambda text: (-counts[text], text)):
        usual.setdefault(keys[text], " ".join(text.split()))
    return {text: usual[key] for text, key in keys.items()}


def words_like_the_rest(counts: Mapping[str, int]) -> list[str]:
    """The words for no value that are written as the column's other categories are."""
    words = [word for word in _CATEGORY_AMONG if word in counts]
    others = [text for text in counts if text not in words and text.strip("?")] if words else []
    if set(map(fold, others)) <= _YES_OR_NO:
        return []
    # Many programs write null for no value, but not beside blanks, and seldom in so many rows.
    if "null" in words and "" not in counts and counts["null"] < 0.15 * sum(counts.values()):
        words.remove("null")
    alike = {word: re.compile(_CATEGORY_AMONG[word]).fullmatch for word in words}
    return [word for word in words if len(list(filter(alike[word], others))) >= len(others) / 2]


def _is_word(key: str, spellings: Counter[str]) -> bool:
    """London and LONDON are one word. AA and Aa, mW and MW, or AaBb and aabb are two codes."""
    if len(set(key)) < 3 or re.fullmatch(r"(?:(.)\1)+", key):
        return key == "no"
    capitalised = any(one.istitle() for one in spellings) and re.search(r"[^\W\d_]{3}", key)
    return bool(capitalised or key in _YES_OR_NO or re.search(r"[^\W\d_]{5}", key))


def _two_are_common(spellings: Counter[str]) -> bool:
    """A spelling in a few rows, beside a far commoner one, is a slip of the keyboard."""
    counts = sorted(spellings.values(), reverse=True)
    return len(counts) > 1 and counts[1] >= min(_FEW_ROWS, counts[0] / 3)
