"""From a file or frame to Rows: in memory if it is small, and otherwise streamed."""

from collections.abc import Callable, Iterator, Sized
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError, UsageError
from steadfit.core.parallel import imap
from steadfit.core.progress import track
from steadfit.data.dataset import Dataset
from steadfit.data.encoding import Encoding
from steadfit.data.inputs import is_column, is_file, name_of
from steadfit.data.reservoir import Reservoir
from steadfit.data.scratch import Scratch
from steadfit.rows import ArrayRows, Block, Dense, Rows
from steadfit.rows.memory import BLOCK_CELLS
from steadfit.rows.streamed import StreamedRows, check_dense
from steadfit.tables.labels import read_labels
from steadfit.tables.learn import Learnt, learn
from steadfit.tables.names import Names
from steadfit.tables.options import Options, Request
from steadfit.tables.part import Part, by_level, design
from steadfit.tables.plan import Plan
from steadfit.tables.sources.frames import as_frame, as_series, frame_table
from steadfit.tables.sources.opening import open_files
from steadfit.tables.table import Chunk, Piece, Table
from steadfit.tables.tally import Tally, examine, usable

MEMORY_BYTES = 320 << 20  # a file with more numbers than this is streamed
SAMPLE_ROWS = 1 << 18
SAMPLE_CELLS = 12_000_000


def load(data: Any, target: Any, features: Any, weights: Any, options: Options) -> Dataset:
    if not is_file(data):
        frame, target = with_column(as_frame(data), target, "y")
        frame, weights = with_column(frame, weights, "weights")
        table = frame_table(frame)
    elif all(choice is None or is_column(choice) for choice in (target, weights)):
        table = open_files(data, [target], options)
    else:
        raise UsageError("With a file, the target and the weights must be names of its columns.")
    request = Request.of(table.names, target, features, weights, options)
    label = None if options.label is None else table.names[Names(table.names).find(options.label)]
    reader = _Reader(table, request, options)
    learnt = learn(table, request, options, reader.first, reader.scan)
    labels = None if label is None else partial(read_labels, table, label, options)
    return replace(dataset_of(reader.rows(learnt), table, learnt), labels=labels)


def dataset_of(rows: Rows, table: Table, learnt: Learnt) -> Dataset:
    encoding = Encoding.of(learnt.plan.features, learnt.plan.outcomes[0].name, len(table.names))
    return Dataset(rows, encoding, learnt.n_dropped, learnt.notes, table.places.files, table.places)


def blocks(plan: Plan, part: Part) -> Iterator[Block]:
    """The usable rows of one chunk, in blocks that fit the cache however many categories there are."""
    width = width_of(plan)
    for rows in by_level(part, plan.columns).slices(max(BLOCK_CELLS // (width + 3), 4 * width)):
        y, *w = rows.values[: len(plan.outcomes)]
        X = design(rows.values[len(plan.outcomes) :], plan.features, len(y))
        yield Block(Dense(X), np.ascontiguousarray(y), np.ascontiguousarray(w[0]) if w else None, rows.ids)


def width_of(plan: Plan) -> int:
    return sum(len(column.levels) - 1 if column.levels else len(column.powers) for column in plan.features)


def with_column(frame: pl.DataFrame, values: Any, role: str) -> tuple[pl.DataFrame, Any]:
    """Values given beside a frame join it as a column, unless they were taken from it."""
    if values is None or is_column(values):
        return frame, values
    series = as_series(values, role)
    if len(series) != frame.height:
        raise DataError(f"X has {frame.height} rows but {role} has {len(series)}.")
    name = name_of(values, role)
    if name in frame and frame.get_column(name).equals(series):
        return frame, name
    while name in frame:
        name += "_"
    return frame.with_columns(series.alias(name)), name


class _Reader:
    """Reads a table for `learn`. Its rows are held while they fit the budget. Past it, parsed text goes to
    scratch, and a table that is cheap to read again is not kept at all."""

    def __init__(self, table: Table, request: Request, options: Options) -> None:
        self.table, self.stream, self.passes = table, options.stream, 0
        names = [table.names[j] for j in dict.fromkeys((*request.outcomes, *request.features))]
        self.budget = MEMORY_BYTES if table.places.files and self.stream is None else np.inf
        if self.stream or 8 * (table.n_rows or 0) * (len(names) + 1) > self.budget:
            self.budget = -1
        self._check_size(table.n_rows or 0, len(request.features))
        pieces = table.pieces(names)
        self.n_pieces = len(pieces) if isinstance(pieces, Sized) else None
        rest = iter(pieces)
        empty = partial(Chunk, pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)), np.arange(0))
        first = self.first = next(rest, empty)()
        self.unread: Iterator[Piece] | None = chain([lambda: first], rest)

    def _check_size(self, n_rows: int, n_columns: int) -> None:
        if self.stream is False:
            check_dense(n_rows, n_columns)

    def scan(self, plan: Plan) -> Tally:
        pieces, self.unread = self.unread or self.table.pieces(plan.surveyed), None
        self.passes += 1
        self.held: list[Part] = []
        self.stored: list[Callable[[], Part]] = []
        self.reservoir = Reservoir(min(SAMPLE_ROWS, SAMPLE_CELLS // len(plan.columns)))
        tally, size, scratch = Tally(), 0, Scratch()
        results = imap(lambda piece: examine(plan, piece()), pieces)
        try:
            for part, found in track(results, f"Pass {self.passes}", self.n_pieces):
                tally, size = tally + found, size + part.nbytes
                self._check_size(tally.n_kept, len(plan.features))
                self.held.append(part)
                while self.held and size > self.budget:
                    self.reservoir.add(oldest := self.held.pop(0))
                    if self.table.n_rows is None:
                        self.stored.append(scratch.keep(oldest))
        finally:
            results.close()
            self.table.check()
        return tally

    def rows(self, learnt: Learnt) -> Rows:
        plan, shape = learnt.plan, (learnt.n_rows, width_of(learnt.plan))
        self._check_size(*shape)
        room = 2 * max(MEMORY_BYTES, sum(part.nbytes for part in self.held))
        if self.held and (self.stream is False or 8 * shape[0] * shape[1] <= room):
            return _dense(plan, self.held, shape)
        for part in self.held:  # the table is small, but not once its categories are expanded
            self.reservoir.add(part)
            self.stored.append(partial(part.take, slice(None)))
        names = [column.name for column in plan.columns]
        parts = self.stored or [partial(_usable, plan, piece) for piece in self.table.pieces(names)]
        pieces = [partial(_blocks, plan, part) for part in parts]
        check = (lambda: None) if self.held else self.table.check
        return StreamedRows(pieces, shape, partial(_drawn, plan, self.reservoir), check, self.passes)


def _usable(plan: Plan, piece: Piece) -> Part:
    return usable(plan, piece())


def _blocks(plan: Plan, part: Callable[[], Part]) -> Iterator[Block]:
    return blocks(plan, part())


def _drawn(plan: Plan, reservoir: Reservoir, size: int, seed: int) -> Block | None:
    parts = reservoir.draw(size, seed)
    return Block.join([block for part in parts for block in blocks(plan, part)]) if parts else None


def _dense(plan: Plan, parts: list[Part], shape: tuple[int, int]) -> Rows:
    X, y, ids = np.empty(shape), np.empty(shape[0]), np.empty(shape[0], np.int64)
    w = np.empty(shape[0]) if len(plan.outcomes) > 1 else None

    def fill(job: tuple[int, Part]) -> None:
        at, part = job
        for block in blocks(plan, part):
            rows, at = slice(at, at + block.n), at + block.n
            X[rows], y[rows], ids[rows] = block.X, block.y, block.ids
            if w is not None:
                w[rows] = block.w

    starts = np.cumsum([0, *(len(part.ids) for part in parts)]).tolist()
    list(imap(fill, list(zip(starts, parts, strict=False))))
    return ArrayRows(X, y, w, ids)
