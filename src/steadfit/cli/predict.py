"""`steadfit predict`."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from steadfit.cli._console import show_notes
from steadfit.cli._options import FILE, READING, option, with_options


@with_options("reading", READING)
def command(
    model: Annotated[str, typer.Argument(metavar="MODEL.json", help="A model written by --save.")],
    file: Annotated[str, FILE],
    reading: dict[str, Any],
    output: Annotated[str, option("OUT.csv", "Default: standard output.", "--output", "-o")] = "-",
    interval: Annotated[bool, option(None, "Add a 95% prediction interval.", "--interval")] = False,
    mean: Annotated[bool, option(None, "Make it the interval of the mean prediction.", "--mean")] = False,
    level: Annotated[float | None, option("P", "Add an interval of this level, such as 0.8.")] = None,
) -> None:
    """Predict from a saved model: the table's own rows as CSV, with a prediction added to each."""
    from steadfit.models.load import load
    from steadfit.present.predictions import write_predictions

    level = 0.95 if (interval or mean) and level is None else level
    with suppress(BrokenPipeError):  # the reader has all that it wants, as under `| head`
        show_notes(write_predictions(load(model), file, output, level, reading, [model], of_mean=mean))
