"""The command line: one thin file for each command, which imports its heavy parts only when it runs."""

import pkgutil
import sys
from importlib import import_module

import typer

from steadfit.core.errors import DataError, UsageError

app = typer.Typer(
    help="Linear regression that you can trust and see.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for module in pkgutil.iter_modules(__path__):
    if not module.name.startswith("_"):
        app.command(module.name)(import_module(f"steadfit.cli.{module.name}").command)


def main() -> None:
    """Exit with 0 when done, 1 for bad data or no converged fit, and 2 for wrong usage."""
    try:
        app(prog_name="steadfit")
    except (DataError, UsageError, OSError) as error:  # the last is a full disk behind standard output
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
