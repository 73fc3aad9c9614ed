"""Numbers and "no value", as they are written in different places."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from cpm_explain.reading.units import split_amount

# Spaces of every width, and the marks that copying and pasting leaves but no one sees.
BLANKS = " \t\n\r\v\f\x1a\x85\xa0\u202f\u205f\u2060\u3000\ufeff\u2028\u2029\u200e\u200f"
BLANKS += "".join(map(chr, range(0x2000, 0x200C)))
MISSING = {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"}
MISSING |= {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING |= {"#spill!", "#calc!", "#nv", "#wert!", "#bezug!", "#zahl!"}
MISSING |= {"#" * width for width in range(4, 41)}  # What a column that is too narrow shows.
# These can be categories too: "none" is a kind of veneer, and "-" a class.
MISSING_IF_NUMERIC = {"-", "--", "–", "—", ".", "..", "...", "none", "missing", "unknown", "nil"}
MISSING_IF_NUMERIC |= {"inf", "-inf", "+inf", "infinity", "-infinity"}
UNCALCULATED = "#UNCALCULATED"  # In place of a formula that was saved with no value.

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:G\d\d)*(?:G\d{3})+)(?:D\d*)?|D\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Readings:
    """Some texts read by each convention, with NaN or NaT where one does not fit.

    `amounts` has the fields of each text's `Amount`, if they are numbers with signs round them.
    `note` says what was assumed.
    """

    by_convention: dict[str, pd.Series]
    amounts: pd.DataFrame | None = None
    note: str = ""

    @property
    def readable(self) -> np.ndarray:
        return self.values(None).notna().to_numpy()

    @property
    def ambiguous(self) -> np.ndarray:
        *_, last = self.by_convention.values()
        return (last.notna() & (last != self.values(None))).to_numpy()

    @property
    def evidence(self) -> set[str]:
        """The conventions that some text needs."""
        fits = {name: values.notna() for name, values in self.by_convention.items()}
        return {a for a, b in permutations(fits, 2) if (fits[a] & ~fits[b]).any()}

    def values(self, preferred: str | None) -> pd.Series:
        names = sorted(self.by_convention, key=lambda name: name != preferred)
        return self.by_convention[names[0]].fillna(self.by_convention[names[-1]])


def read_numbers(texts: pd.Series) -> Readings:
    """By a decimal "point" and by a decimal "comma". Signs such as $, and units, are dropped."""
    if texts.str.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?").all():  # As a program wrote them: quick.
        point = texts.astype("float64[pyarrow]").astype(float)
        grouped = texts.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")
        whole = point.mask(texts.str.contains(".", regex=False))
        return Readings({"point": point, "comma": whole.mask(grouped, (1000 * point).round())})
    amounts = pd.DataFrame(list(map(split_amount, texts)), texts.index)
    digits = amounts["digits"]
    # As an exponent, because 8.2 * 1e6 is not quite 8,200,000.
    digits += ("e" + amounts["power"].astype("str")).where(amounts["power"] > 0, "")

    def read(decimal: str, group: str) -> pd.Series:
        groups = f"[{group} '’]"
        fits = digits.str.fullmatch(_NUMBER.replace("G", groups).replace("D", f"[{decimal}]"))
        plain = digits[fits].str.replace(groups, "", regex=True).str.replace(decimal, ".")
        return plain.astype(float).replace([np.inf, -np.inf], np.nan).reindex(texts.index)

    return Readings({"point": read(".", ","), "comma": read(",", ".")}, amounts)
