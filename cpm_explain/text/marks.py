"""Which words an edit changed."""

import re
from difflib import SequenceMatcher

KEPT = "kept"
REMOVED = "removed"
ADDED = "added"
_PIECE = re.compile(r"\s*(?:[^\W\u3000-\u9fff]+(?:['’]\w+)*|\S)")
_CONTEXT = 15  # words that are shown on each side of a change


def words_of(text: str) -> list[str]:
    """Words and signs, each with the space before it."""
    return _PIECE.findall(f" {text}")


def marked_words(text: str, edited: str) -> list[tuple[str, str]]:
    """Runs of words, each with KEPT, REMOVED or ADDED. A long run that was kept is shortened."""
    old = words_of(text)
    new = words_of(edited)
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    runs = []
    for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        before = old[old_start:old_end]
        if action != "equal":
            runs += [(REMOVED, before), (ADDED, new[new_start:new_end])]
        elif len(before) > 3 * _CONTEXT:
            runs.append((KEPT, [*before[:_CONTEXT], " […]", *before[-_CONTEXT:]]))
        else:
            runs.append((KEPT, before))
    return [(mark, "".join(words)) for mark, words in runs if words]
