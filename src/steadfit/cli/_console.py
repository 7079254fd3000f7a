"""Printing that cannot cost the user a result: not by a closed pipe, nor by the console's encoding."""

import io
import json
import os
import sys
from collections.abc import Iterable
from typing import Any

from steadfit.core.wording import printable


class Tolerant:
    """A standard stream that falls silent at its first failure, and raises it unless it is `ignored`."""

    def __init__(self, stream: Any, ignored: type[OSError]) -> None:
        self.stream, self.ignored = stream or open(os.devnull, "w"), ignored  # noqa: PTH123, SIM115
        if isinstance(self.stream, io.TextIOWrapper):
            self.stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        try:
            if text != "":  # Click tries a stream with this, and would swallow the failure
                self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            # What is left in the buffer would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
            if not isinstance(error, self.ignored):
                raise
        return len(text)

    def flush(self) -> None:
        self.write("")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def remark(text: str) -> None:
    """One line on standard error, which keeps standard output for the result."""
    print(printable(text), file=sys.stderr)


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        remark(f"Note: {note}")


def show_json(result: dict[str, Any], reading_notes: Iterable[str], indent: int | None = 2) -> None:
    """The result's notes follow those from reading the table. A number that is not finite is null."""
    own_notes = result.get("notes", [])
    show_notes(own_notes)
    text = json.dumps(result | {"notes": [*reading_notes, *own_notes]})
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=indent))
