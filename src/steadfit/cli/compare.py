"""`steadfit compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

import steadfit as sf
from steadfit.cli._console import remark, show_json
from steadfit.cli._options import AsJson, Groups, KeptBlanks, Plots, Save, Time, draw, option, with_dataset
from steadfit.core.files import check_output, write_file

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset


@with_dataset
def command(
    dataset: "Dataset",
    loss: Annotated[
        str | None, option("NAME", "Descend, choose k and judge by this loss. Default: judge by mae.")
    ] = None,
    folds: Annotated[int | None, option("N", "The number of folds. Default: 5.")] = None,
    groups: Groups = None,
    time: Time = None,
    blanks: KeptBlanks = "fill",
    model: Annotated[list[str] | None, option("FORMULA", "Also try this model. It may be repeated.")] = None,
    auto: Annotated[bool, typer.Option(help="Whether to try the automatic model.")] = True,
    max_k: Annotated[int, option("K", "The largest k to try. Default: 200.")] = 200,
    max_rows: Annotated[int | None, option("N", "Sample this many rows. Default: up to 50,000.")] = None,
    seed: Annotated[int, option("N", "Shuffles the folds. Default: 0.")] = 0,
    latex: Annotated[str | None, option("TABLE.tex", "Also write the table as LaTeX.")] = None,
    save: Save = None,
    plots: Plots = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate linear fits, gradient descent, k-NN and the automatic model, and recommend one."""
    for path in filter(None, (latex, save)):
        check_output(path, dataset.sources)
    result = sf.compare(
        dataset,
        loss=loss,
        models=model or (),
        auto=auto,
        folds=folds,
        max_k=max_k,
        max_rows=max_rows,
        seed=seed,
    )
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
