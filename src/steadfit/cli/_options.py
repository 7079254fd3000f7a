"""The options that every command which reads a table shares."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

import steadfit as sf
from steadfit.cli._console import remark, show_notes
from steadfit.core.files import check_folder

Command = Callable[..., None]


def option(metavar: str | None, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, show_default=False)


def _check_folder(folder: str | None) -> str | None:
    """Runs before the table is read, which may take long."""
    if folder is not None:
        check_folder(folder)
    return folder


Plots = Annotated[
    str | None, typer.Option(metavar="DIR", callback=_check_folder, help="Draw the pictures into a folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole result as one JSON object.")]
Save = Annotated[str | None, option("MODEL.json", "Save the model, for `steadfit predict`.")]
Groups = Annotated[
    str | None, option("COL", "Rows with the same value belong together.", "--groups", "--cluster")
]
Time = Annotated[str | None, option("COL", "The rows are a series in this column.")]
KeptBlanks = Annotated[str, option("fill|drop", "Rows with blank features. Default: fill.")]

LOADING = ("groups", "time", "absorb", "blanks", "intercept")  # a command's own options that reading needs


def draw(result: Any, folder: str | None) -> None:
    """Write the pictures that --plots asks for."""
    if folder is not None:
        for path in sf.plots.write(result, folder):
            remark(f"Wrote {path}.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parameter(name: str, kind: Any, metavar: str | None, text: str, switch: str = "") -> inspect.Parameter:
    """An option that is None unless it is given."""
    annotation = Annotated[kind | None, option(metavar, text, switch or flag(name))]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


FILE = typer.Argument(metavar="FILE", help="A table, a folder, a quoted glob, or - for standard input.")
_COLUMNS = [
    parameter("target", str, "COL", "The column to predict: a name, or a position from 1."),
    parameter("formula", str, "TEXT", "The model, in place of --target: 'log(price) ~ s(area) + zone'."),
    parameter("features", str, "A,B", "The columns to predict it from. Default: all the others."),
    parameter("weights", str, "COL", "A column of weights, of which only the ratios matter."),
    parameter("counts", str, "COL", "A column that says how many times each row occurs."),
    parameter("exclude", str, "A,B", "Columns to leave out."),
    parameter("categories", str, "A,B", "Columns to take as categories, whatever they hold."),
    parameter("powers", str, "A:3,B:2", "Add the powers of a column, up to this degree."),
    parameter(
        "stream", bool, None, "Read in passes, not into memory. Default: by size.", "--stream/--no-stream"
    ),
    parameter("scheduler", str, "ADDRESS", "Fit on the Dask cluster with this scheduler."),
]
READING = [
    parameter("sheet", str, "NAME", "The sheet of a workbook: a name, or a position from 1."),
    parameter("header", bool, None, "Whether the first row names the columns.", "--header/--no-header"),
    parameter("skip", int, "N", "Ignore the first N lines."),
    parameter("separator", str, "CHAR", "What separates fields: a character, tab or space."),
    parameter("decimal", str, "point|comma", "The decimal mark."),
    parameter("dates", str, "dmy|mdy", "Whether 03/04/2020 has the day or the month first."),
    parameter("clock", str, "h:m|m:s", "Whether 12:30 is hours and minutes, or minutes and seconds."),
    parameter("first_year", int, "YEAR", "The earliest year that two digits can mean. Default: 1969."),
    parameter("numbers", str, "A,B", "Columns to take as numbers, ignoring what is beside them: <0.1, 5+."),
    parameter("missing", str, "A,B", "More values that mean missing, such as -999."),
    parameter("encoding", str, "NAME", "The text encoding, if not UTF-8, UTF-16 or cp1252."),
]


def with_options(
    name: str, shared: list[inspect.Parameter], build: Callable[..., Any] | None = None, leading: int = 0
) -> Callable[[Command], Command]:
    """Show Typer the `shared` options in place of the command's parameter `name`.

    The command gets those that were given as a dict, or what `build` makes of that and its own options.
    In the help, the first `leading` of them come before its own.
    """

    def add(command: Command) -> Command:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            given = {each.name: value for each in shared if (value := options.pop(each.name)) is not None}
            options[name] = build(given, options) if build else given
            command(**options)

        own = inspect.signature(command).parameters.values()
        kept = [each.replace(kind=each.KEYWORD_ONLY) for each in own if each.name != name]
        parameters = [*shared[:leading], *kept, *shared[leading:]]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return add


def with_dataset(command: Command) -> Command:
    """Add FILE, --target and the reading options. The command gets the loaded table as `dataset`.

    If `dataset` defaults to None, FILE may be left out.
    """
    dataset = inspect.signature(command).parameters["dataset"]
    file = dataset.replace(name="file", kind=dataset.KEYWORD_ONLY, annotation=Annotated[str | None, FILE])
    return with_options("dataset", [file, *_COLUMNS, *READING], _load, leading=5)(command)


def _load(reading: dict[str, Any], options: dict[str, Any]) -> Any:
    from steadfit.data.dataset import as_dataset

    if "file" not in reading:
        if reading:
            raise typer.BadParameter(f"{flag(next(iter(reading)))} needs a FILE.")
        return None
    file, target = reading.pop("file"), reading.pop("target", None)
    dataset = as_dataset(
        file, target, **reading, **{name: options[name] for name in LOADING if name in options}
    )
    show_notes(dataset.notes)
    return dataset
