"""Keywords that a public function does not know, and what the user may have meant."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from inspect import signature
from typing import Any

from steadfit.core.errors import UsageError
from steadfit.tables.options import READING_OPTIONS

INSTEAD = {  # keywords from other libraries, or that belong to a loss or a solver
    **dict.fromkeys(("tau", "q", "quantile"), "loss=sf.Quantile(tau)"),
    **dict.fromkeys(("delta", "epsilon"), "loss=sf.Huber(delta)"),
    **dict.fromkeys(("sample_weight", "sample_weights"), "weights="),
    **dict.fromkeys(("sep", "delimiter"), "separator="),
    "fit_intercept": "intercept=",
    "n_neighbors": "k=",
    "na_values": "missing=",
    "skiprows": "skip=",
    "sheet_name": "sheet=",
    "usecols": "features=",
    "dayfirst": "dates='dmy'",
}


def check_keywords(caller: Callable[..., Any], reading: Iterable[str], also: Sequence[str] = ()) -> None:
    """Refuse, in the name of the function that the user called, a keyword that is no reading option."""
    for name in reading:
        if name not in READING_OPTIONS and name not in also:
            known = [*signature(caller).parameters, *READING_OPTIONS, *also]
            known = [option for option in known if option != "reading"]
            advice = "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, 1))
            if name in INSTEAD and INSTEAD[name].partition("=")[0] in known:
                advice = f" Write {INSTEAD[name]}."
            raise UsageError(f"{caller.__name__}() has no option {name}.{advice}")
