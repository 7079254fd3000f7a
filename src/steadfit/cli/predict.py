"""`steadfit predict`."""

from contextlib import suppress
from typing import Any

import click

from steadfit.cli._console import show_notes
from steadfit.cli._options import FILE, FILE_HELP, READING, option, switch


@click.command(epilog=f"MODEL.json was written by --save. {FILE_HELP}")
@click.argument("model", metavar="MODEL.json")
@FILE
@option("--output -o", "OUT.csv", "Default: standard output.", "-")
@switch("--interval", "Add a 95% prediction interval.", False)
@switch("--mean", "Make it the interval of the mean prediction.", False)
@option("--level", "P", "Add an interval of this level, such as 0.8.", type=float)
@READING
def command(
    model: str, file: str, output: str, interval: bool, mean: bool, level: float | None, **reading: Any
) -> None:
    """Predict from a saved model: the table's own rows as CSV, with a prediction added to each."""
    from steadfit.models.load import load
    from steadfit.present.predictions import write_predictions

    level = 0.95 if (interval or mean) and level is None else level
    with suppress(BrokenPipeError):  # the reader has all that it wants, as under `| head`
        show_notes(write_predictions(load(model), file, output, level, reading, [model], of_mean=mean))
