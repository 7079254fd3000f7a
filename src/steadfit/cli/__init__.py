"""The command line: one thin file for each command, which imports its heavy parts only when it runs."""

import atexit
import gc
import io
import signal
import sys

import click

from steadfit.cli import auto, compare, demo, explore, fit, outliers, predict, report
from steadfit.cli._console import Tolerant, remark
from steadfit.core.errors import DataError, UsageError

COMMANDS = (auto, compare, demo, explore, fit, outliers, predict, report)

app = click.Group(
    commands={module.__name__.rpartition(".")[2]: module.command for module in COMMANDS},
    help="Linear regression that you can trust and see.",
    context_settings={"max_content_width": 120},
)


def main() -> None:
    """Exit with 0 when done, 1 for bad data or no converged fit, and 2 for wrong usage."""
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())  # one that is closed reads as empty
    sys.stdout, sys.stderr = Tolerant(sys.stdout, BrokenPipeError), Tolerant(sys.stderr, OSError)
    for stop in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(stop) is signal.SIG_DFL:  # not under nohup
            signal.signal(stop, _unwind)
    # Imports make many objects and no garbage, and searching them would take a sixth of a small run.
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="steadfit", windows_expand_args=False)  # a glob names one table, and is ours to expand
    except (DataError, UsageError, OSError) as error:  # the last is a full disk behind standard output
        for line in f"Error: {error}".split("\n"):
            remark(line)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _unwind(number: int, frame: object) -> None:
    """Leave by an exception, so that scratch files are removed on the way out."""
    sys.exit(128 + number)
