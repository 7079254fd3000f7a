"""`steadfit outliers`."""

from typing import Any

import click

import steadfit as sf
from steadfit.cli._console import remark, show_json
from steadfit.cli._options import JSON, KEPT_BLANKS, PLOTS, option, read, table_command
from steadfit.cli._results import draw


@table_command(
    option("--loss", "NAME", "For the fits with and without suspects. Default: mse.", "mse"),
    option("--top", "N", "How many suspects to list. Default: 20.", 20, type=click.IntRange(0)),
    KEPT_BLANKS,
    option("--write-clean", "OUT.csv", "Write a copy: sure slips undone, other suspects blank. And a log."),
    *(PLOTS, JSON),
)
def command(
    loss: str, top: int, write_clean: str | None, plots: str | None, as_json: bool, **table: Any
) -> None:
    """Name the cells that look wrong, and their likely causes."""
    dataset = read(**table)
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
