"""What is written round a number: a currency or per cent sign, a multiplier, a unit or a bound."""

import re
from typing import NamedTuple
from unicodedata import normalize

SYMBOL = r"(?:US\$|R\$|[$€£¥₹₩₽₺₪₫₴₦฿%]|USD|EUR|GBP|CHF|JPY|INR)"
_SAME_AS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_POWERS = {"k": 3, "K": 3, "M": 6, "mn": 6, "B": 9, "bn": 9}
_LETTER = r"[^\W\d_]"
_AMOUNT = re.compile(
    rf"'?(?P<outer>[-+(]?) *(?P<before>{SYMBOL})? *(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’]| (?=[0-9]))*(?:[eE][-+]?[0-9]{1,3})?)(?P<plus>\+?) *"
    rf"(?P<unit>(?!{SYMBOL})(?:°?{_LETTER}{{1,10}}(?:[/ ]{_LETTER}{{1,3}})?[23]?\.?|°))?"
    rf"(?P<closed>\)?) *(?P<after>{SYMBOL})?(?P<end>[-+)]?)"
)
_QUALIFIER = re.compile(
    r"(?i)(?:(?P<loose>[<>]=|[≤≥~≈]|about|approx\.?|ca\.|at least|at most|up to)"
    r"|(?P<below><|under|below|less than)|(?P<above>>|over|above|more than)) *"
)
_ASSAY_LIMIT = re.compile(r"(?i)[UL]?LO[DQ]|M?DL")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
# Excel's accounting format writes a zero as a dash beside the currency sign.
ACCOUNTING_ZERO = re.compile(rf"({SYMBOL}) *[-–—]|[-–—] *({SYMBOL})")


class Amount(NamedTuple):
    """`suffixed` says that a unit, a multiplier or a bound came with the digits.

    `side` is -1 for less than the digits, and 1 for more. `at_limit` says that the bound is an
    assay's limit, which has no digits.
    """

    digits: str = ""
    power: int = 0
    symbol: str = ""
    unit: str = ""
    suffixed: bool = False
    side: int = 0
    at_limit: bool = False


def split_amount(text: str) -> Amount:
    """The parts of an amount, with no digits if `text` is not one.

    >>> split_amount("($1.5k)")[:3]
    ('-1.5', 3, '$')
    """
    # Wide digits, spaces that do not break, and a typesetter's minus.
    text = normalize("NFKC", text).replace("−", "-").replace("–", "-").strip()
    text = "<LOD" if text in ("BDL", "BLQ", "BQL", "BLOQ") else text
    if qualifier := _QUALIFIER.match(text):
        rest = text[qualifier.end() :]
        amount = Amount("0", at_limit=True) if _ASSAY_LIMIT.fullmatch(rest) else _plain_amount(rest)
        side = bool(qualifier["above"]) - bool(qualifier["below"])
        return amount._replace(suffixed=True, side=side)
    return _plain_amount(text)


def _plain_amount(text: str) -> Amount:
    if zero := ACCOUNTING_ZERO.fullmatch(text):
        symbol = zero[1] or zero[2]
        return Amount("0", symbol=_SAME_AS.get(symbol, symbol))
    if not (found := _AMOUNT.fullmatch(text)):
        return Amount()
    part = found.groupdict("")
    signs = part["outer"] + part["inner"] + part["closed"] + part["end"].strip("+")
    if signs not in _SIGNS or (part["before"] and part["after"]):
        return Amount()
    symbol = part["before"] or part["after"]
    unit = part["unit"].rstrip(".")
    power = 6 if unit == "m" and symbol else _POWERS.get(unit, 0)
    return Amount(
        _SIGNS[signs] + part["digits"],
        power,
        _SAME_AS.get(symbol, symbol),
        "" if power else re.sub(r"(?<=\w\w)s$", "", unit),  # 1 year, 2 years
        bool(unit or part["plus"] or part["end"] == "+"),
    )
