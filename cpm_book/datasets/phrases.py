"""The words of the generated reviews."""

CHOICES = 6  # how many alternatives each string below holds, separated by "|"

_OPENINGS = {
    -1: "I am hard to please.|It had been a bad day.|Our table was an hour late.|"
    "Parking was a nightmare.|The bill was a shock.|I did not want to come.",
    0: "We came for lunch.|Dinner on a Tuesday.|Table for two.|"
    "First visit here.|A colleague picked the place.|We stopped by after work.",
    1: "A happy birthday dinner.|I had been looking forward to this.|Great value.|"
    "We were celebrating.|An old favourite.|Lucky to get a table.",
}
_FRAMES = (
    "The {0} was {1}.|We found the {0} {1}.|Really {1} {0}.|"
    "I thought the {0} was {1}.|As for the {0}, it was {1}.|Everyone called the {0} {1}."
)
_SUBJECTS = {
    "ambiance": "decor|dining room|atmosphere|lighting|terrace|interior",
    "food": "food|pasta|steak|soup|dessert|fish",
    "noise": "music|room|bar|crowd|sound level|next table",
    "service": "service|waiter|waitress|host|staff|manager",
}
_VERDICTS = {
    ("ambiance", "negative"): "shabby|gloomy|dated|ugly|drab|depressing",
    ("ambiance", "positive"): "charming|elegant|cosy|beautiful|stylish|romantic",
    ("food", "negative"): "bland|stale|greasy|awful|overcooked|tasteless",
    ("food", "positive"): "delicious|fresh|superb|tasty|excellent|wonderful",
    ("noise", "negative"): "loud|deafening|noisy|blaring|too loud|ear-splitting",
    ("noise", "positive"): "quiet|hushed|peaceful|calm|easy on the ears|pleasantly quiet",
    ("service", "negative"): "rude|slow|careless|awful|unhelpful|cold",
    ("service", "positive"): "friendly|attentive|quick|helpful|excellent|gracious",
}


def opening(mood: int, choice: int) -> str:
    return _OPENINGS[mood].split("|")[choice]


def remark(concept: str, value: str, wording: tuple[int, ...]) -> str:
    """One sentence on a concept. `wording` picks its frame, its subject and its adjective."""
    frame = _FRAMES.split("|")[wording[0]]
    subject = _SUBJECTS[concept].split("|")[wording[1]]
    verdict = _VERDICTS[concept, value].split("|")[wording[2]]
    return frame.format(subject, verdict)
