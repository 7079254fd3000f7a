"""`steadfit compare`."""

from typing import TYPE_CHECKING, Annotated

import steadfit as sf
from steadfit.cli._console import remark, show_json
from steadfit.cli._options import AsJson, Groups, Plots, Time, draw, option, with_dataset
from steadfit.core.files import check_output, write_file

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset


@with_dataset
def command(
    dataset: "Dataset",
    loss: Annotated[
        str | None, option("NAME", "Descend, choose k and judge by this loss. Default: judge by mae.")
    ] = None,
    folds: Annotated[int, option("N", "The number of folds. Default: 5.")] = 5,
    groups: Groups = None,
    time: Time = None,
    max_k: Annotated[int, option("K", "The largest k to try. Default: 200.")] = 200,
    max_rows: Annotated[int | None, option("N", "Sample this many rows. Default: up to 50,000.")] = None,
    seed: Annotated[int, option("N", "Shuffles the folds. Default: 0.")] = 0,
    latex: Annotated[str | None, option("TABLE.tex", "Also write the table as LaTeX.")] = None,
    plots: Plots = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate the mean, linear fits, gradient descent and k-NN, and name the winner."""
    if latex is not None:
        check_output(latex, dataset.sources)
    result = sf.compare(dataset, loss=loss, folds=folds, max_k=max_k, max_rows=max_rows, seed=seed)
    if latex is not None:
        write_file(latex, f"{result.latex()}\n".encode(), dataset.sources)
        remark(f"Wrote the table to {latex}.")
    draw(result, plots)
    if as_json:
        show_json(result.to_dict() | {"n_dropped": dataset.n_dropped}, dataset.notes)
    else:
        print(result.summary())
