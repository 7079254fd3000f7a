"""`steadfit explore`."""

import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from steadfit.cli._options import flag, option, read, switch, table_command
from steadfit.core.errors import UsageError
from steadfit.core.wording import install_hint

DEMO = {"n": 60, "in_pounds": 2}  # few enough rows for one dragged point to bend a line


@table_command(
    option("--port", "N", "0 takes any free port. Default: 5006.", 5006, type=click.IntRange(0, 65535)),
    switch("--browser/--no-browser", "Whether to open the page in a browser. Default: yes.", True),
    file=click.argument("file", required=False),
)
def command(file: str | None, port: int, browser: bool, **table: Any) -> None:
    """Watch gradient descent and grid search in a browser, on FILE or on simulated data."""
    if find_spec("bokeh") is None:
        raise UsageError(f"The explorer needs Bokeh: {install_hint('explore')}.")
    import webbrowser

    from steadfit.analysis.lab import Sample
    from steadfit.data.dataset import as_dataset
    from steadfit.present.explorer.server import serve
    from steadfit.simulate import people

    if file is None:
        if given := [name for name, value in table.items() if value is not None]:
            raise UsageError(f"{flag(given[0])} needs a FILE.")
        dataset, source = as_dataset(people(**DEMO), "weight"), "Simulated heights and weights"
    else:
        dataset = read(file, **table)
        names = [Path(path).name for path in dataset.sources]
        source = names[0] if len(names) == 1 else f"{len(names):,} files" if names else "Standard input"

    def ready(address: str) -> None:
        print(f"The explorer is at {address} (Ctrl-C stops it).", flush=True)
        if browser:  # opening one may wait until it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(Sample.of(dataset), source, port, ready)
