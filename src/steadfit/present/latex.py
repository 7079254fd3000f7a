"""A user's text inside LaTeX."""

from steadfit.present.text import printable

_SPECIAL = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {c: "{" + c + "}" for c in "[]*`"}  # never an option of \\, nor half of a ligature
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def escape(text: object) -> str:
    return printable(text).translate(_SPECIAL)
