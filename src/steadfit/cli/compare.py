"""`steadfit compare`."""

from typing import Any

import steadfit as sf
from steadfit.cli._console import remark, show_json
from steadfit.cli._options import (
    GROUPS,
    JSON,
    KEPT_BLANKS,
    PLOTS,
    SAVE,
    TIME,
    option,
    read,
    switch,
    table_command,
)
from steadfit.cli._results import draw
from steadfit.core.files import check_output, write_file

SETTINGS = ("loss", "models", "auto", "folds", "max_k", "max_rows", "seed")  # of `sf.compare`


@table_command(
    option("--loss", "NAME", "Descend, choose k and judge by this loss. Default: judge by mae."),
    option("--folds", "N", "The number of folds. Default: 5.", type=int),
    *(GROUPS, TIME, KEPT_BLANKS),
    option("--model models", "FORMULA", "Also try this model. It may be repeated.", (), multiple=True),
    switch("--auto/--no-auto", "Whether to try the automatic model. Default: yes.", True),
    option("--max-k", "K", "The largest k to try. Default: 200.", 200),
    option("--max-rows", "N", "Sample this many rows. Default: up to 50,000.", type=int),
    option("--seed", "N", "Shuffles the folds. Default: 0.", 0),
    option("--latex", "TABLE.tex", "Also write the table as LaTeX."),
    *(SAVE, PLOTS, JSON),
)
def command(latex: str | None, save: str | None, plots: str | None, as_json: bool, **table: Any) -> None:
    """Cross-validate linear fits, gradient descent, k-NN and the automatic model, and recommend one."""
    settings = {name: table.pop(name) for name in SETTINGS}
    dataset = read(**table)
    for path in filter(None, (latex, save)):
        check_output(path, dataset.sources)
    result = sf.compare(dataset, **settings)
    if save is not None:
        result.model.save(save)
        remark(f"Saved the recommended model, {result.recommended}, to {save}.")
    if latex is not None:
        write_file(latex, f"{result.latex()}\n".encode(), dataset.sources)
        remark(f"Wrote the table to {latex}.")
    draw(result, plots)
    if as_json:
        show_json(result.to_dict() | {"n_dropped": dataset.n_dropped}, dataset.notes)
    else:
        print(result.summary())
