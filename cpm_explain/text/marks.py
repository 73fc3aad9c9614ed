"""Which words an edit changed."""

from difflib import SequenceMatcher

from cpm_explain.text.words import words_of

KEPT = "kept"
REMOVED = "removed"
ADDED = "added"
_CONTEXT = 15  # words that are shown on each side of a change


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


def changed_words(text: str, edited: str) -> int:
    return sum(len(words_of(run)) for mark, run in marked_words(text, edited) if mark != KEPT)
