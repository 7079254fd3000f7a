from typing import TYPE_CHECKING, Annotated

import typer

from steadfit.cli._options import with_dataset

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset


@with_dataset
def command(
    dataset: "Dataset",
    loss: Annotated[
        str, typer.Option(metavar="NAME", help="For the fits with and without suspects.")
    ] = "mse",
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many suspects to list.")] = 20,
    plots: Annotated[str | None, typer.Option(metavar="DIR", help="Draw the suspects here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every suspect, as one JSON object.")] = False,
) -> None:
    """Name the cells that look wrong, and their likely causes."""
    import json
    import sys

    from steadfit.analysis.suspects import outliers
    from steadfit.present.text import printable

    if plots is not None:
        from steadfit.present.plots import check_folder, write

        check_folder(plots)
    found = outliers(dataset, loss=loss)
    for path in [] if plots is None else write(found, plots):
        print(f"Wrote {printable(path)}.", file=sys.stderr)
    print(json.dumps(found.to_dict()) if as_json else found.summary(top))
