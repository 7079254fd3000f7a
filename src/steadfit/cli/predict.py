import sys
from typing import Annotated, Any

import typer

from steadfit.cli._options import with_reading


@with_reading
def command(
    model: Annotated[str, typer.Argument(metavar="MODEL.json", help="A model written by --save.")],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A table, a folder, a quoted glob, or - for standard input.")
    ],
    reading: dict[str, Any],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT.csv", help="Where to write; - is standard output.")
    ] = "-",
    interval: Annotated[
        bool, typer.Option("--interval", help="Add the bounds of a 95% prediction interval.")
    ] = False,
    level: Annotated[
        float | None,
        typer.Option(metavar="P", help="Add the bounds of an interval of this level, such as 0.8."),
    ] = None,
) -> None:
    """Predict from a saved model: the table's own rows as CSV, with a prediction added to each."""
    from steadfit.models.storage import load
    from steadfit.present.predictions import write_predictions
    from steadfit.present.text import printable

    level = 0.95 if interval and level is None else level
    for note in write_predictions(load(model), file, output, level, reading, protect=[model]):
        print(f"Note: {printable(note)}", file=sys.stderr)
