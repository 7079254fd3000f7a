"""The functions that a formula knows, their other names in R and patsy, and what to write for the rest."""

from difflib import get_close_matches

from steadfit.core.wording import quote
from steadfit.terms.arithmetic import FUNCTIONS
from steadfit.terms.syntax import Mistake, Node

KNOWN = ("s", "yearly", "poly", "C", "Treatment", *FUNCTIONS)
SYNONYMS = {"minimum": "pmin", "maximum": "pmax", "te": "s"}
SYNONYMS |= dict.fromkeys(("factor", "as.factor", "relevel"), "C")

ADVICE = {
    "bs ns cr cc ti t2 lo rcs spline pspline": "For a smooth curve, write s(x).",
    "scale center standardize": "It changes no fitted value, so leave it out, or write I((x - 50) / 10).",
    "offset": "Subtract the offset from the target before fitting.",
    "interaction": "Write a:b.",
    "cut": "Write s(x) for a curve, I(x > 10) for a step, or C(floor(x / 10)) for bands.",
    "ifelse where": "Write a comparison, such as I(x > 0) or I(x * (x > 0)).",
    "is.na isnan": "--blanks fill gives each number with blanks an indicator.",
    "as.numeric as.integer float": "Leave it out. --numbers reads a column as numbers.",
    "Sum Helmert Diff Poly ordered": 'Levels are measured from a baseline, which C(x, base="b") chooses.',
    "power pow square": "Write I(x^2).",
    "ln": "Write log(x).",
    "min max": "Write pmin(x, 0) or pmax(x, 0).",
    "lag diff shift": "Each row stands alone, so make that column before fitting.",
    "cbind": "Fit one target at a time.",
}


def standard_name(call: Node) -> str:
    name = call.text.removeprefix("np.").removeprefix("numpy.").removeprefix("math.")
    name = SYNONYMS.get(name, name)
    if name in KNOWN:
        return name
    advice = next((text for words, text in ADVICE.items() if name in words.split()), "")
    if not advice:
        by_case = {known.lower(): known for known in KNOWN}
        close = get_close_matches(name[:60].lower(), by_case, 1)
        guess = f"Did you mean {by_case[close[0]]}()? " if close else ""
        advice = f"{guess}The functions are {', '.join(KNOWN)}."
    raise Mistake(f"Formulas have no function {quote(call.text)}. {advice}", call.at)
