"""A copy of the input with the suspect cells undone or blank, and a log of each change, batch by batch."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from steadfit.analysis.suspects import Outliers
from steadfit.analysis.suspects.repair import Change, repaired_chunks
from steadfit.core.errors import UsageError
from steadfit.core.files import atomic_write, check_output
from steadfit.core.wording import counted, general
from steadfit.present.sheets import as_typed, csv_bytes, defused, separator_for
from steadfit.tables.sources.opening import Opener
from steadfit.tables.table import Table
from steadfit.tables.text.decoding import BLOCK_BYTES, line_blocks
from steadfit.tables.text.records import split_records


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
    changes: list[Change] = []
    is_one_text = table.separator and not table.by_file
    write = _patched if is_one_text else _rewritten
    with atomic_write(path, inputs) as scratch, atomic_write(log_path, inputs) as log:
        with scratch.open("wb") as file:
            file.writelines(write(opener, table, found, separator, changes))
        log.write_bytes(_log(found, changes, several_files=len(inputs) > 1))
    undone = sum(new is not None for _, _, new in changes)
    done = f"{counted(undone, 'slip')} undone and {counted(len(changes) - undone, 'cell')} left blank"
    return f"Wrote {path}, with {done}. {log_path} lists each change."


def _patched(
    opener: Opener, table: Table, found: Outliers, separator: str, changes: list[Change]
) -> Iterator[bytes]:
    """One file of text, record by record. So titles, comments and ragged rows stay, on the same lines."""
    changes += chain.from_iterable(some for _, some in repaired_chunks(table, found.suspects))
    by_line: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for suspect, _, new in changes:
        by_line[suspect.line][table.names.index(suspect.column)] = new or ""
    (source,), first_line = opener.sources, 1
    with source.open() as stream:
        for block, _ in line_blocks(stream, source.name, opener.options.encoding, BLOCK_BYTES):
            lines = [line.decode() for line in block.splitlines(keepends=True)]
            records = dict(split_records(lines, table.separator))
            for at, row in records.items():
                for position, cell in by_line.get(first_line + at, {}).items():
                    row[position] = cell
            cells = pl.Series("cell", list(chain.from_iterable(records.values())), pl.String).to_frame()
            harmless, text = iter(cells.select(defused(pl.col("cell")))["cell"].to_list()), io.StringIO()
            rows = ([next(harmless) for _ in row] for row in records.values())
            csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
            yield text.getvalue().encode()
            first_line += len(lines)
    table.check()


def _rewritten(
    opener: Opener, table: Table, found: Outliers, separator: str, changes: list[Change]
) -> Iterator[bytes]:
    """Other formats, and several files as one. A ragged row has no place in these columns."""
    header = table.named
    for chunk, some in repaired_chunks(table, found.suspects):
        for row, fault in chunk.faults.items():
            raise UsageError(
                f"{table.places(chunk.ids[row])} {fault}. Mend it, or clean the files one by one."
            )
        changes += some
        frame = pl.DataFrame([as_typed(chunk.sound.frame.get_column(name)) for name in table.names])
        yield csv_bytes(frame, separator, header)
        header = False


def _log(found: Outliers, changes: list[Change], several_files: bool) -> bytes:
    def text(cell: Any) -> str | None:
        return None if cell is None else str(cell)

    names = ["line", "column", "was", "now", "expected", "cause"]
    rows = []
    for each, old, new in changes:
        place, expected = each.place if several_files else str(each.line), found.cell_texts(each, general)[1]
        rows.append([place, each.column, text(old), text(new), expected, each.cause])
    return csv_bytes(pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row"), ",", header=True)
