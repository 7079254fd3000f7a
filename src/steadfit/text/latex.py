"""A user's text inside LaTeX, for pdflatex."""

import re
from collections.abc import Sequence

from steadfit.core.wording import printable

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau "
    "upsilon varphi chi psi omega"
)
_MATHS = {chr(0x3B1 + i): name for i, name in enumerate(_GREEK.split()) if name != "-"}
_MATHS |= {c.upper(): _MATHS[c].removeprefix("var").title() for c in "γδθλξπσφψω"}
_MATHS |= {"±": "pm", "∞": "infty", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq"}
_SPECIAL = (
    {c: "\\" + c for c in "&%$#_{}"}
    | {c: "{" + c + "}" for c in "[]*"}  # never an option of \\
    | {c: f"$\\{name}$" for c, name in _MATHS.items()}
    | {chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        "−": "$-$",
    }
)
# What the T1 and TS1 encodings hold: Latin-1, most of Latin Extended-A, and common punctuation.
_AS_IT_IS = re.compile(
    "[ -~\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e\u0218-\u021b"
    "\u2013\u2014\u2018-\u201a\u201c-\u201e\u2020-\u2022\u2026\u2030\u20ac\u2122]"
)
_LIGATURE = re.compile(r"([-,])(?=\1)")


def can_print(character: str) -> bool:
    return character in _SPECIAL or bool(_AS_IT_IS.match(character))


def spelt(character: str) -> str:
    return f"<U+{ord(character):04X}>"


def escape(text: object) -> str:
    """A character that pdflatex would stop at is spelt out, as <U+8EAB>."""
    shown = "".join(c if can_print(c) else spelt(c) for c in printable(text))
    return _LIGATURE.sub(r"\1{\\kern0pt}", "".join(_SPECIAL.get(c, c) for c in shown))


def tabular(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first row is the heading. The first `left` columns are flush left, the rest flush right."""
    heading, *body = (" & ".join(map(escape, row)) + r" \\" for row in rows)
    sides = ("l" * left).ljust(len(rows[0]), "r")
    return "\n".join(
        [rf"\begin{{tabular}}{{{sides}}}", r"\hline", heading, r"\hline", *body, r"\hline", r"\end{tabular}"]
    )
