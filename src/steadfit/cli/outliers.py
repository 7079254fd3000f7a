"""`steadfit outliers`."""

from typing import TYPE_CHECKING, Annotated

import typer

import steadfit as sf
from steadfit.cli._console import remark, show_json
from steadfit.cli._options import AsJson, KeptBlanks, Plots, draw, option, with_dataset

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset


@with_dataset
def command(
    dataset: "Dataset",
    loss: Annotated[str, option("NAME", "For the fits with and without suspects. Default: mse.")] = "mse",
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many suspects to list.")] = 20,
    blanks: KeptBlanks = "fill",
    write_clean: Annotated[
        str | None,
        option("OUT.csv", "Write a copy: sure slips undone, other suspects blank. And a log."),
    ] = None,
    plots: Plots = None,
    as_json: AsJson = False,
) -> None:
    """Name the cells that look wrong, and their likely causes."""
    if write_clean is not None:
        from steadfit.present import cleaned

        cleaned.checked_paths(write_clean, dataset.sources)
    found = sf.outliers(dataset, loss=loss)
    if write_clean is not None:
        remark(cleaned.write_clean(found, write_clean))
    draw(found, plots)
    if as_json:
        show_json(found.to_dict(), dataset.notes, indent=None)
    else:
        print(found.summary(top))
