"""Checks for the chapter "Four explanations of one model"."""

from collections.abc import Callable

from cpm_book.exercises.checker import checker, expect, expect_choice


@checker(hint="A column joins first in one order and second in the other. Average its two gains.")
def two_columns(answer: Callable) -> None:
    mistakes = {
        "You used only the order in which the first column joins first.": 1,
        "You used only the order in which the first column joins last.": 7,
    }
    expect(answer(1, 2, 3, 10), 4, "Your value for the means 1, 2, 3 and 10", mistakes=mistakes)
    expect(answer(0, 0, 5, 5), 0, "Your value for a column that adds nothing")
    expect(answer(4, 1, 6, 2), -3.5, "Your value for a column that lowers the prediction")


@checker(hint="The 150 is charged only to smokers whose BMI is at least 30.")
def smoking(effect: float) -> None:
    mistakes = {"The edit changes only `smoker`, so lighter people pay nothing more.": 150}
    expect(effect, 30, "Your intervention", mistakes=mistakes)


@checker(hint="Ask whether the question is about one row, about an edit, or about a stored file.")
def choice(one_bill: str, rule_cost: str, no_model: str) -> None:
    expect_choice(one_bill, "SHAP", "Your method for the customer's bill")
    expect_choice(rule_cost, "intervention", "Your method for the regulator")
    mistakes = {"SHAP has to call the model.": "SHAP", "An edit needs the model.": "intervention"}
    expect_choice(no_model, "Equation 4", "Your method for the file", mistakes=mistakes)
