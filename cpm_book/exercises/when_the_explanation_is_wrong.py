"""Checks for the chapter "When the explanation is wrong"."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cpm_book.datasets.synthetic import lender, loan_applicants
from cpm_book.exercises.checker import checker, comparable, expect, expect_choice, plain, require


@checker(hint="Imagine each applicant first settled and then not. Whose answer differs?")
def exact_intervention(answer: Callable) -> None:
    affluent = np.array([1, 1, 0, 0, 0, 0, 0, 0], dtype=bool)
    settled = np.array([1, 0, 1, 1, 0, 0, 0, 0], dtype=bool)
    mistakes = {
        "Every row counts, whether or not it is settled today.": 0.25,
        "That compares two groups of applicants. Compare each applicant with a copy.": 0.8,
    }
    expect(answer(affluent, settled), 0.75, "Your result for eight applicants", mistakes=mistakes)
    expect(answer(~affluent, settled), 0.25, "Your result for eight other applicants")


@checker(hint="Read the intervention first, and then the flag. The effect alone cannot decide.")
def diagnosis(postcode: str, salary: str, blood_pressure: str) -> None:
    mistakes = {"A decoy can have a large effect too, as insurance did.": "used"}
    expect_choice(postcode, "ignored", "Your word for the postcode")
    expect_choice(salary, "used", "Your word for the salary")
    expect_choice(blood_pressure, "cannot tell", "Your word for blood pressure", mistakes)


@checker(hint="Refuse only those who meet both conditions, and ask `lender` about everyone else.")
def biased_lender(answer: Callable) -> None:
    applicants = pd.DataFrame(
        {
            "age": [61, 60, 70, 30, 30],
            "region": ["south", "south", "north", "south", "north"],
            "income": [90, 90, 90, 90, 20],
        }
    ).assign(debt=0.1, home="rents", years_employed=1)
    expect_choice(
        answer(applicants),
        ["no", "yes", "yes", "yes", "no"],
        "Your list of answers for five applicants",
        {
            "You refuse people who meet only one of the two conditions.": ["no"] * 5,
            "Someone who is exactly 60 is not over 60.": ["no", "no", "yes", "yes", "no"],
        },
    )
    many = loan_applicants(500, seed=0)
    refused = many.eval("age > 60 and region == 'south'")
    wanted = np.where(refused, "no", lender(many))
    differing = np.sum(np.array(comparable(plain(answer(many)))) != wanted)
    require(not differing, f"Your lender is wrong about {differing} of 500 other applicants.")
