"""Dask frames and files, read on the workers by the same rules as any other table.

The work is cut into shares, each a function that lists some of the table's pieces. The client sees
the first chunk and the tallies. On a cluster the workers keep the parsed numbers, so text is parsed once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, compress, islice, repeat
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError, UsageError
from steadfit.data.cluster.arrays import row_chunks
from steadfit.data.dataset import Dataset
from steadfit.data.inputs import check_aligned, is_column
from steadfit.data.loading import blocks, dataset_of, width_of
from steadfit.rows import Block
from steadfit.rows.cluster import ClusterRows, Partitions, current_client
from steadfit.tables.labels import read_labels
from steadfit.tables.learn import learn
from steadfit.tables.names import Names, column_names
from steadfit.tables.options import Options, Request
from steadfit.tables.part import Part
from steadfit.tables.plan import Plan
from steadfit.tables.sources.frames import as_frame, as_series, frame_table
from steadfit.tables.sources.opening import open_files
from steadfit.tables.table import Chunk, Piece, Table
from steadfit.tables.tally import Tally, examine, usable

SHARE = 8  # pieces in one task, each of up to 32 MB
TEXT_SHARES = 32  # of one text file, since each task must skim all the lines before its own
FIRST_ROWS = 10_000  # of a frame, from which the client guesses the types

Share = Callable[[], Iterable[Piece]]


def file_dataset(data: Any, target: Any, features: Any, weights: Any, options: Options) -> Dataset:
    if not all(choice is None or is_column(choice) for choice in (target, weights)):
        raise UsageError("With a file, the target and the weights must be names of its columns.")
    table, client = open_files(data, [target], options), current_client()
    request = Request.of(table.names, target, features, weights, options)
    _check_workers(client, [Path(name).absolute() for name in table.places.files if Path(name).is_file()])

    names = [table.names[j] for j in dict.fromkeys((*request.outcomes, *request.features))]
    files = [partial(pieces, names) for pieces in table.by_file or [table.pieces]]
    counts = Partitions({}, files).fold(_count, add) or []
    size = min(SHARE, max(1, sum(counts) // max(1, sum(client.nthreads().values()))))
    shares = []
    for file, count in zip(files, counts, strict=True):
        step = size if table.n_rows is not None else max(size, -(-count // TEXT_SHARES))
        shares += [partial(_stretch, file, at, at + step) for at in range(0, count, step)]
    return _dataset(table, request, options, _first_chunk(table, names), Partitions({}, shares))


def frame_dataset(data: Any, target: Any, features: Any, weights: Any, options: Options) -> Dataset:
    if not hasattr(type(data), "to_dask_array"):
        raise UsageError(f"Pass a Dask array or frame, not a {type(data).__name__}.")
    frame = data.to_frame() if data.ndim == 1 else data
    names, beside, roles = list(column_names(frame.columns)), {}, {"y": target, "weights": weights}
    for role, values in roles.items():
        if values is not None and not is_column(values):
            roles[role] = name = _name_for(values, role, frame, names)
            if name not in names:
                names.append(name)
                beside[name] = values
    request = Request.of(tuple(names), roles["y"], features, roles["weights"], options)
    label = [] if options.label is None else [names.index(_label(names, options))]
    used = sorted({*request.outcomes, *request.features, *label})
    own = [j for j in used if j < len(frame.columns)]
    frame = frame.iloc[:, own or [0]]
    frame = frame.persist() if current_client() else frame

    heights = _heights(parts := frame.to_delayed())
    if not sum(heights):
        raise DataError("The table has no rows of data.")
    columns = [_paired(values, heights, name) for name, values in beside.items()]
    kept = [*(names[j] for j in own or [0]), *beside]
    starts = accumulate(heights, initial=0)
    shares = Partitions.zipped(starts, [parts, *columns], [data, target, weights])
    shares = shares.map(partial(_frame_share, kept))
    shares = replace(shares, parts=list(compress(shares.parts, heights)))
    table = Table(tuple(names), partial(_fetched, shares), n_rows=sum(heights))
    return _dataset(table, request, options, next(_fetched(shares, None, FIRST_ROWS))(), shares)


def _dataset(table: Table, request: Request, options: Options, first: Chunk, shares: Partitions) -> Dataset:
    parsed = shares

    def scan(plan: Plan) -> Tally:
        nonlocal parsed
        parsed = shares.map(partial(_examine, plan)).persist()
        try:
            return parsed.fold(lambda examined: (tally for _, tally in examined), add) or Tally()
        finally:
            table.check()

    learnt = learn(table, request, options, first, scan)
    partitions, read = (parsed, _kept_blocks) if shares.client else (shares, _fresh_blocks)
    rows = ClusterRows(partitions, partial(read, learnt.plan), width_of(learnt.plan))
    labels = (
        None if options.label is None else partial(read_labels, table, _label(table.names, options), options)
    )
    return replace(dataset_of(rows, table, learnt), labels=labels)


def _label(names: Sequence[str], options: Options) -> str:
    return names[Names(names).find(options.label)]


def _examine(plan: Plan, share: Share) -> list[tuple[Part, Tally]]:
    return [examine(plan, piece()) for piece in share()]


def _kept_blocks(plan: Plan, examined: list[tuple[Part, Tally]]) -> Iterator[Block]:
    return (block for part, _ in examined for block in blocks(plan, part))


def _fresh_blocks(plan: Plan, share: Share) -> Iterator[Block]:
    return (block for piece in share() for block in blocks(plan, usable(plan, piece())))


def _count(file: Share) -> Iterator[list[int]]:
    yield [sum(1 for _ in file())]


def _stretch(file: Share, start: int, stop: int) -> Iterable[Piece]:
    return islice(file(), start, stop)


def _first_chunk(table: Table, names: Sequence[str]) -> Chunk:
    for piece in table.pieces(names):
        return piece()
    return Chunk(pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)), np.arange(0))


def _check_workers(client: Any, paths: list[Path]) -> None:
    def lacks() -> str:
        from importlib.util import find_spec

        unseen = (
            f"cannot see {path}: workers read files by the same paths" for path in paths if not path.exists()
        )
        return next(unseen, "") if find_spec("steadfit") else "does not have Steadfit installed"

    for worker, problem in client.run(lacks, on_error="ignore").items():
        if problem:
            raise DataError(f"The worker at {worker} {problem}.")


def _name_for(values: Any, role: str, frame: Any, taken: list[str]) -> str:
    """The name of values given beside a frame. A column taken from the frame itself keeps its place."""
    label = values.name if hasattr(type(values), "index") and hasattr(values, "name") else None
    if label in frame.columns and getattr(values, "_name", None) == frame[label]._name:
        return taken[list(frame.columns).index(label)]
    return column_names([*taken, label if isinstance(label, str) and label else role])[-1]


def _paired(values: Any, heights: tuple[int, ...], name: str) -> list[Any]:
    """Rows pair by position. A series that is cut like the frame keeps its index, to be checked."""
    if hasattr(type(values), "to_dask_array") and _heights(parts := values.to_delayed()) == heights:
        return list(parts)
    return row_chunks(values, heights, name)


def _heights(parts: list[Any]) -> tuple[int, ...]:
    """The first work on a frame, and so where a damaged file behind it shows."""
    partitions = Partitions.zipped(repeat(0), [parts], None)
    try:
        return tuple(partitions.fold(lambda part: [[len(part[1])]], add) or [])
    except DataError:
        raise
    except (EOFError, OSError, ValueError) as error:
        raise DataError(f"Dask could not compute the frame: {error}") from error


def _frame_share(names: list[str], part: list[Any]) -> Share:
    start, rows, *beside = part
    for values, name in zip(beside, names[rows.shape[1] :], strict=True):
        check_aligned(rows, values, name)
    series = [*as_frame(rows).iter_columns(), *map(as_series, beside, names[rows.shape[1] :])]
    return partial(frame_table(pl.DataFrame(dict(zip(names, series, strict=True))), start).pieces, None)


def _fetched(shares: Partitions, names: Sequence[str] | None, limit: int | None = None) -> Iterator[Piece]:
    """Some columns brought to the client, a partition at a time: up to `limit` rows of each chunk."""

    def cut(share: Share) -> Iterator[list[Piece]]:
        for chunk in (piece() for piece in share()):
            yield [partial(Chunk, chunk.frame[:limit, list(names or chunk.frame.columns)], chunk.ids[:limit])]

    for share in shares.parts:
        yield from replace(shares, parts=[share]).fold(cut, add) or []
