"""The options that several commands share, and the reading of their table."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from steadfit.cli._console import show_notes
from steadfit.core.files import check_folder

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def option(flags: str, metavar: str, text: str, default: Any = None, **settings: Any) -> Decorator:
    """`flags` are apart by spaces, and the first long one names the parameter."""
    return click.option(*flags.split(), metavar=metavar, help=text, default=default, **settings)


def switch(flags: str, text: str, default: bool | None = None) -> Decorator:
    return click.option(*flags.split(), is_flag=True, help=text, default=default)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checked_folder(context: object, parameter: object, folder: str | None) -> str | None:
    """Runs before the table is read, which may take long."""
    if folder is not None:
        check_folder(folder)
    return folder


FILE = click.argument("file")
FILE_HELP = "FILE is a table, a folder, a quoted glob, or - for standard input."
PLOTS = option("--plots", "DIR", "Draw the pictures into a folder.", callback=_checked_folder)
JSON = switch("--json as_json", "Print the whole result as one JSON object.", False)
SAVE = option("--save", "MODEL.json", "Save the model, for `steadfit predict`.")
GROUPS = option("--groups --cluster", "COL", "Rows with the same value belong together.")
TIME = option("--time", "COL", "The rows are a series in this column.")
KEPT_BLANKS = option("--blanks", "fill|drop", "Rows with blank features. Default: fill.", "fill")
MODEL = together(
    option("--target", "COL", "The column to predict: a name, or a position from 1."),
    option("--formula", "TEXT", "The model, in place of --target: 'log(price) ~ s(area) + zone'."),
    option("--features", "A,B", "The columns to predict it from. Default: all the others."),
    option("--weights", "COL", "A column of weights, of which only the ratios matter."),
)
READING = together(
    option("--sheet", "NAME", "The sheet of a workbook: a name, or a position from 1."),
    switch("--header/--no-header", "Whether the first row names the columns."),
    option("--skip", "N", "Ignore the first N lines.", type=int),
    option("--separator", "CHAR", "What separates fields: a character, tab or space."),
    option("--decimal", "point|comma", "The decimal mark."),
    option("--dates", "dmy|mdy", "Whether 03/04/2020 has the day or the month first."),
    option("--clock", "h:m|m:s", "Whether 12:30 is hours and minutes, or minutes and seconds."),
    option("--first-year", "YEAR", "The earliest year that two digits can mean. Default: 1969.", type=int),
    option("--numbers", "A,B", "Columns to take as numbers, ignoring what is beside them: <0.1, 5+."),
    option("--missing", "A,B", "More values that mean missing, such as -999."),
    option("--encoding", "NAME", "The text encoding, if not UTF-8, UTF-16 or cp1252."),
)
TABLE = together(
    option("--counts", "COL", "A column that says how many times each row occurs."),
    option("--exclude", "A,B", "Columns to leave out."),
    option("--categories", "A,B", "Columns to take as categories, whatever they hold."),
    option("--powers", "A:3,B:2", "Add the powers of a column, up to this degree."),
    switch("--stream/--no-stream", "Read in passes, not into memory. Default: by size."),
    option("--scheduler", "ADDRESS", "Fit on the Dask cluster with this scheduler."),
    READING,
)


def table_command(*own: Decorator, file: Decorator = FILE) -> Decorator:
    """A command with FILE, its `own` options, and those that say how to read FILE, for `read`."""
    return together(click.command(epilog=FILE_HELP), file, MODEL, *own, TABLE)


def read(file: str, target: str | None, **reading: Any) -> "Dataset":
    from steadfit.data.dataset import as_dataset

    dataset = as_dataset(file, target, **reading)
    show_notes(dataset.notes)
    return dataset
