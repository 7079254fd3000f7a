"""`steadfit compare`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from steadfit.cli._options import option, with_dataset
from steadfit.core.files import atomic_write, check_output
from steadfit.present.text import printable

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset


@with_dataset
def command(
    dataset: "Dataset",
    loss: Annotated[
        str | None, option("NAME", "Descend, choose k and judge by this loss. Default: judge by mae.")
    ] = None,
    folds: Annotated[int, option("N", "The number of folds. Default: 5.")] = 5,
    groups: Annotated[str | None, option("COL", "Keep rows with the same value in one fold.")] = None,
    time: Annotated[str | None, option("COL", "Predict later rows from earlier ones.")] = None,
    max_k: Annotated[int, option("K", "The largest k to try. Default: 200.")] = 200,
    max_rows: Annotated[int | None, option("N", "Sample this many rows. Default: up to 50,000.")] = None,
    seed: Annotated[int, option("N", "Shuffles the folds. Default: 0.")] = 0,
    latex: Annotated[str | None, option("TABLE.tex", "Also write the table as LaTeX.")] = None,
    plots: Annotated[str | None, option("DIR", "Draw the comparison and the learning curves here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Cross-validate the mean, linear fits, gradient descent and k-NN, and name the winner."""
    from steadfit.analysis.comparison import compare
    from steadfit.present.comparison_text import comparison_json

    if latex is not None:
        check_output(latex, dataset.sources)
    if plots is not None:
        from steadfit.present.plots import check_folder, write

        check_folder(plots)
    result = compare(
        dataset, loss=loss, folds=folds, groups=groups, time=time, max_k=max_k, max_rows=max_rows, seed=seed
    )
    if latex is not None:
        with atomic_write(latex, dataset.sources) as scratch:
            scratch.write_text(result.latex() + "\n", encoding="utf-8")
        print(f"Wrote the table to {printable(latex)}.", file=sys.stderr)
    if plots is not None:
        for path in write(result, plots):
            print(f"Wrote {printable(path)}.", file=sys.stderr)
    if as_json:
        for note in result.notes:
            print(f"Note: {printable(note)}", file=sys.stderr)
        print(
            json.dumps(comparison_json(result) | {"n_dropped": dataset.n_dropped}, indent=2, allow_nan=False)
        )
    else:
        print(result.summary())
