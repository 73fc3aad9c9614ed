"""What a language model's reply counts as."""

import pytest

from cpm_explain.models.text.named_class import class_named


@pytest.mark.parametrize(
    "reply",
    [
        "spam",
        " SPAM.\n",
        "**Spam**",
        "'spam'",
        "- spam",
        "Spam! 🚫",
        "Label: spam",
        "**Antwort:** Spam",
        "<answer>spam</answer>",
        '```json\n{"label": "spam", "reason": "no sender"}\n```',
        '{"reason": "It is not signed.", "label":"spam"}',
        "It's spam.",
        "This email is clearly spam.",
        "I would classify this as a spam message.",
        "Spam - unsolicited advertising",
        "Spam, the sender is not known.",
        "Spam. You did not ask for it, and it may be a fraud.",
        "This is spam because it has no greeting.",
        "It does not name you, so it is spam.",
    ],
)
def test_a_plain_statement_is_its_class(reply):
    assert class_named(reply, ["Ham", "Spam"]) == "Spam"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "spammy",
        "Not spam.",
        "It is **not** spam",
        "This isn’t spam.",
        "non-spam",
        "Spam-free",
        "Kein Spam.",
        "Ce n'est pas un spam",
        "It is far from spam.",
        "I don't think that it is spam.",
        "I doubt it is spam",
        "Spam? No.",
        "Spam: no",
        "Spam\nNo",
        '{"spam": false}',
        '{"spam": 0.02}',
        "Spam. Actually, no.",
        "It is spam. Well, not really spam after all.",
        "Probably spam.",
        "It might be spam",
        "Spam (I guess so)",
        "Spam, but only just",
        "Spam. I am not sure about that, though.",
        "I cannot say whether it is spam.",
        "Sorry, I can't help with spam.",
        "Spam or ham",
    ],
)
def test_a_denial_or_a_doubt_is_no_class(reply):
    assert class_named(reply, ["Ham", "Spam"]) is None


@pytest.mark.parametrize(
    "reply, classes, expected",
    [
        ("NOT spam", "spam,not spam", "not spam"),
        ("It is not spam.", "spam,not spam", "not spam"),
        ("spam or not spam", "spam,not spam", None),
        ("No, it is not spam.", "yes,no", "no"),
        ("No idea.", "yes,no", None),
        ("There is no way to know.", "yes,no", None),
        ("Unclear", "good,unclear", "unclear"),
        ("4 stars", "1,2,3,4,5", "4"),
        ("3.7", "1,2,3,4,5", None),
        ("-1", "0,1", None),
        ("C#", "c#,c++", "c#"),
        ("积极。", "积极,消极", "积极"),
        ("不积极", "积极,消极", None),
    ],
)
def test_a_class_may_have_any_name(reply, classes, expected):
    assert class_named(reply, classes.split(",")) == expected
