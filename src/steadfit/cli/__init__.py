"""The command line: one thin file for each command, which imports its heavy parts only when it runs."""

import atexit
import gc
import io
import pkgutil
import signal
import sys
from importlib import import_module

import typer

from steadfit.cli._console import Tolerant, remark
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
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())  # one that is closed reads as empty
    sys.stdout, sys.stderr = Tolerant(sys.stdout, BrokenPipeError), Tolerant(sys.stderr, OSError)
    for stop in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(stop) is signal.SIG_DFL:  # not under nohup
            signal.signal(stop, _unwind)
    atexit.register(gc.freeze)  # the last search for garbage would take a tenth of a small run
    try:
        app(prog_name="steadfit", windows_expand_args=False)  # a glob names one table, and is ours to expand
    except (DataError, UsageError, OSError) as error:  # the last is a full disk behind standard output
        for line in f"Error: {error}".split("\n"):
            remark(line)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _unwind(number: int, frame: object) -> None:
    """Leave by an exception, so that scratch files are removed on the way out."""
    sys.exit(128 + number)
