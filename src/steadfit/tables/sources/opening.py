"""One Table from a file, or from several that have the same columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import listing, quote
from steadfit.tables.names import Names, key
from steadfit.tables.options import Options
from steadfit.tables.places import FILE_STRIDE, Places
from steadfit.tables.sources.delimited import open_text
from steadfit.tables.sources.files import Source, find_sources
from steadfit.tables.sources.formats import open_matlab, open_parquet, open_statistical
from steadfit.tables.sources.workbooks import open_workbook
from steadfit.tables.table import Chunk, LazyChunk, Table

_OPENERS = {"text": open_text, "parquet": open_parquet, "workbook": open_workbook, "matlab": open_matlab}


@dataclass(frozen=True)
class Opener:
    """What it takes to read the same files again. A stream is held as a copy."""

    sources: list[Source]
    hints: frozenset[str]
    options: Options

    @classmethod
    def of(cls, data: Any, wanted: Iterable[Any], options: Options) -> "Opener":
        """`wanted` are columns that the user named, which help to find the header."""
        hints = frozenset(key(name) for name in wanted if isinstance(name, str) and _is_name(name))
        return cls(find_sources(data), hints, options)

    def table(self) -> Table:
        sources = self.sources
        tables = [_open(source, self.hints, self.options) for source in sources]
        table = tables[0] if len(tables) == 1 and not sources[0].folders else _joined(sources, tables)
        return replace(table, check=self.check)

    def check(self) -> None:
        for source in self.sources:
            source.check()


def open_files(data: Any, wanted: Iterable[Any], options: Options) -> Table:
    return Opener.of(data, wanted, options).table()


def _is_name(text: str) -> bool:
    """Small numbers are positions, but 2020 may well be a name."""
    return bool(text.strip()) and not (text.strip(" -").isdigit() and len(text) < 4)


def _open(source: Source, hints: frozenset[str], options: Options) -> Table:
    kind = source.format()
    if options.sheet is not None and kind != "workbook":
        raise UsageError(f"{source.name} is not a workbook, so it has no sheets.")
    return _OPENERS.get(kind, open_statistical)(source, hints, options)


def _joined(sources: list[Source], tables: list[Table]) -> Table:
    first = tables[0]
    extra = [name for name in sources[0].folders if name not in first.names]
    extra = [name for name in extra if all(name in source.folders for source in sources)]
    by_mark = {mark: t.places.files[0] for t in tables for mark in ".," if t.marks == {mark}}
    if len(by_mark) > 1:
        raise DataError(
            f"The files do not match: {by_mark['.']} has decimal points, {by_mark[',']} decimal commas."
        )

    by_file = []
    for index, (source, table) in enumerate(zip(sources, tables, strict=True)):
        folders = {name: source.folders[name] for name in extra}
        by_file.append(partial(_chunks_of, table, _matched(first, table), folders, index * FILE_STRIDE))
    counts = [table.n_rows for table in tables if table.n_rows is not None]
    files = tuple(source.name for source in sources)
    notes = dict.fromkeys(note for table in tables for note in table.notes)
    return replace(
        first,
        names=(*first.names, *extra),
        chunks=lambda names: chain.from_iterable(chunks(names) for chunks in by_file),
        by_file=tuple(by_file),
        places=Places(files, first.places.word),
        notes=(f"Read {len(files):,} files: {listing(files, limit=3)}.", *notes),
        n_rows=sum(counts) if len(counts) == len(tables) else None,
        marks=frozenset().union(*(table.marks for table in tables)),
    )


def _chunks_of(
    table: Table, own_names: dict[str, str], folders: dict[str, str], offset: int, names: Sequence[str] | None
) -> Iterator[LazyChunk]:
    """One file's chunks, under the names of the first file and with the columns that its folders give."""

    def read(lazy: LazyChunk) -> Chunk:
        chunk = lazy()
        columns = [chunk.frame[own].alias(name) for name, own in own_names.items() if own in chunk.frame]
        frame = pl.DataFrame(columns).with_columns(pl.lit(text).alias(name) for name, text in folders.items())
        written = chunk.written and partial(read, chunk.written)
        marks = {name: chunk.marks.get(own, "") for name, own in own_names.items()}
        ids, empty = chunk.ids + offset, [line + offset for line in chunk.empty_lines]
        return replace(chunk, frame=frame, ids=ids, marks=marks, written=written, empty_lines=empty)

    own = None if names is None else [own_names[name] for name in names if name not in folders]
    return (partial(read, lazy) for lazy in table.chunks(own))


def _matched(first: Table, other: Table) -> dict[str, str]:
    """The other table's name for each column of the first. Order, case and spacing may differ."""
    names = Names(other.names)
    found = {name: other.names[j] for name in first.names if (j := names.named(name)) is not None}
    lacks = [quote(name) for name in first.names if name not in found]
    adds = [quote(name) for name in other.names if name not in found.values()]
    if lacks or adds or len(first.names) != len(other.names):
        how = [f"{verb} {listing(names)}" for verb, names in (("lacks", lacks), ("adds", adds)) if names]
        difference = f"{other.places.files[0]} {' and '.join(how) or 'has other columns'}"
        raise DataError(f"The files do not match: beside {first.places.files[0]}, {difference}.")
    return found
