"""A copy of the input with the suspect cells undone or blank, and a log of each change, batch by batch."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl

from steadfit.analysis.suspects import Outliers
from steadfit.analysis.suspects.repair import Change, repaired_chunks
from steadfit.core.errors import UsageError
from steadfit.core.files import atomic_write, check_output
from steadfit.core.wording import counted, general
from steadfit.present.sheets import as_typed, csv_bytes, defused, separator_for
from steadfit.tables.table import Table
from steadfit.tables.text.decoding import BLOCK_BYTES, line_blocks
from steadfit.tables.text.records import split_records

RUNNABLE = "text that a spreadsheet would run"


def checked_paths(output: str, inputs: Iterable[str]) -> tuple[Path, Path]:
    """The cleaned file and its log. Call it before long work."""
    if output == "-":
        raise UsageError("The cleaned table needs a file, as its log goes beside it.")
    separator_for(output, "The cleaned table is")
    path = check_output(output, inputs)
    return path, check_output(path.with_name(f"{path.stem}.changes.csv"), inputs)


def write_clean(found: Outliers, output: str) -> str:
    """Returns a note on what was written."""
    opener, inputs = found.dataset.opener, found.dataset.sources
    assert opener
    (path, log_path), table = checked_paths(output, inputs), opener.table()
    separator = separator_for(output, "The cleaned table is")
    if separator == "," and table.separator == ";":  # which goes with decimal commas
        separator = ";"
    log = _Log()
    write = _patched if table.separator and not table.by_file else _rewritten
    with atomic_write(path, inputs) as scratch, atomic_write(log_path, inputs) as log_scratch:
        with scratch.open("wb") as file:
            file.writelines(write(found, table, separator, log))
        log_scratch.write_bytes(log.csv(found))
    undone = sum(new is not None for _, _, new in log.changes)
    done = f"{counted(undone, 'slip')} undone and {counted(len(log.changes) - undone, 'cell')} left blank"
    escaped = f" {counted(len(log.escaped), 'cell')} of {RUNNABLE} got an apostrophe." if log.escaped else ""
    return f"Wrote {path}, with {done}.{escaped} {log_path} lists each change."


class _Log:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.escaped: list[tuple[int, str, str]] = []  # a row's id, the column and the text

    def csv(self, found: Outliers) -> bytes:
        rows: list[tuple[Any, ...]] = [
            (each.id, each.column, old, new, found.cell_texts(each, general)[1], each.cause)
            for each, old, new in self.changes
        ]
        rows += [(label, column, text, f"'{text}", None, RUNNABLE) for label, column, text in self.escaped]
        where = found.dataset.place if len(found.dataset.sources) > 1 else found.dataset.line
        texts = [
            [None if cell is None else str(cell) for cell in (where(label), *rest)]
            for label, *rest in sorted(rows, key=itemgetter(0))
        ]
        names = ["line", "column", "was", "now", "expected", "cause"]
        return csv_bytes(pl.DataFrame(texts, dict.fromkeys(names, pl.String), orient="row"), ",", header=True)


def _patched(found: Outliers, table: Table, separator: str, log: _Log) -> Iterator[bytes]:
    """One file of text, record by record. So titles, comments and ragged rows stay, on the same lines."""
    log.changes += chain.from_iterable(some for _, some in repaired_chunks(table, found.suspects))
    edits: defaultdict[int, dict[int, str]] = defaultdict(dict)  # by line and position
    for suspect, _, new in log.changes:
        edits[suspect.line][table.names.index(suspect.column)] = new or ""
    opener = found.dataset.opener
    assert opener
    (source,), first_line, names = opener.sources, 1, dict(enumerate(table.names))
    # A spreadsheet could make other cells of a line with a stray quote, and run one of them.
    field = f'(?:(?:"[^"]*")+|[^"{separator}]*)'
    well_quoted = re.compile(f"{field}(?:{separator}{field})*\\r?\\n?")
    with source.open() as stream:
        for block, _ in line_blocks(stream, source.name, opener.options.encoding, BLOCK_BYTES):
            lines, text = [line.decode() for line in block.splitlines(keepends=True)], io.StringIO()
            records = dict(split_records(lines, table.separator))
            runnable = set(
                _runnable(pl.Series(list(chain.from_iterable(records.values())), dtype=pl.String)).values()
            )
            for (start, row), stop in zip(records.items(), [*records, len(lines)][1:], strict=True):
                line, written = first_line + start, "".join(lines[start:stop])
                changed = edits.pop(line, {})
                for j in [j for j, cell in enumerate(row) if cell in runnable and j not in changed]:
                    log.escaped.append((line, names.get(j, ""), row[j]))
                    changed[j] = f"'{row[j]}"
                is_well_quoted = '"' not in written or well_quoted.fullmatch(written)
                if changed or separator != table.separator or not is_well_quoted:
                    ending = "\r\n" if written.endswith("\r\n") else "\n"
                    cells = [changed.get(j, cell) for j, cell in enumerate(row)]
                    csv.writer(text, delimiter=separator, lineterminator=ending).writerow(cells)
                else:
                    text.write(written)
            yield text.getvalue().encode()
            first_line += len(lines)
    table.check()


def _rewritten(found: Outliers, table: Table, separator: str, log: _Log) -> Iterator[bytes]:
    """Other formats, and several files as one. A ragged row has no place in these columns."""
    header = table.named
    for chunk, changes in repaired_chunks(table, found.suspects):
        for row, fault in chunk.faults.items():
            place = table.places(chunk.ids[row])
            raise UsageError(f"{place} {fault}. Mend it, or clean the files one by one.")
        log.changes += changes
        frame = pl.DataFrame([as_typed(chunk.sound.frame.get_column(name)) for name in table.names])
        for column in frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)):
            log.escaped += [
                (int(chunk.sound.ids[row]), column.name, cell) for row, cell in _runnable(column).items()
            ]
        yield csv_bytes(frame, separator, header)
        header = False


def _runnable(cells: pl.Series) -> dict[int, str]:
    """The cells that a spreadsheet would run, by position."""
    found = pl.DataFrame({"cell": cells}).with_row_index().filter(defused(pl.col("cell")) != pl.col("cell"))
    return dict(found.iter_rows())
