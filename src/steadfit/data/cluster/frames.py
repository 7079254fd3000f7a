"""A Dask frame as a Table, with the target and other columns that were given beside it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from operator import add
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from dask.task_spec import List

from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import listing, quote
from steadfit.data.cluster.arrays import row_chunks
from steadfit.data.inputs import check_length
from steadfit.data.pairing import check_paired, index_of
from steadfit.data.query import Query
from steadfit.rows.cluster import Partitions, current_client
from steadfit.tables.names import column_names
from steadfit.tables.sources.frames import as_frame, as_series
from steadfit.tables.table import Chunk, LazyChunk, Table, frame_table


@dataclass(frozen=True)
class DaskTable(Table):
    """`partitions(names)` leaves those columns on the workers. Each part is a function that lists chunks."""

    partitions: Callable[[Sequence[str]], Partitions] = field(kw_only=True)


def open_dask_frame(data: Any, query: Query) -> tuple[Table, Query]:
    if not _is_dask_frame(data):
        raise UsageError(f"Pass a Dask array or frame, not a {type(data).__name__}.")
    frame = data.to_frame() if data.ndim == 1 else data
    own = column_names(frame.columns)

    def is_own(name: str, values: Any) -> bool:
        return bool(getattr(values, "_name", None) == frame[frame.columns[own.index(name)]]._name)

    query = query.joined(own, is_own)
    added = query.roles.added
    names, partitions = (*own, *added), partial(_partitions, frame, added)
    table = DaskTable(names, lambda wanted: fetched(partitions(wanted or names)), partitions=partitions)
    return table, query


def fetched(partitions: Partitions, limit: int | None = None) -> Iterator[LazyChunk]:
    """The chunks brought to the client, a partition at a time: up to `limit` rows of each."""

    def cut(chunks: Any) -> Iterator[list[LazyChunk]]:
        for chunk in (lazy() for lazy in chunks()):
            yield [partial(Chunk, chunk.frame[:limit], chunk.ids[:limit])]

    for part in partitions.parts:
        yield from replace(partitions, parts=[part]).fold(cut, add) or []


def _is_dask_frame(values: Any) -> bool:
    return hasattr(type(values), "to_dask_array")


def _partitions(frame: Any, added: Mapping[str, Any], wanted: Sequence[str]) -> Partitions:
    own = column_names(frame.columns)
    used = [j for j, name in enumerate(own) if name in wanted] or [0]
    frame = frame.iloc[:, used]
    rows = Partitions.of(frame.persist() if current_client() else frame)
    heights = _heights(rows)
    if not sum(heights):
        raise DataError("The table has no rows of data.")
    beside = [_cut_like(values, heights, name) for name, values in added.items()]
    read = partial(_chunks, list(frame.columns), [own[j] for j in used], list(added))
    return Partitions.zipped([rows, *beside], heights).map(read)


def _heights(partitions: Partitions) -> list[int]:
    """The first work on a frame, and so where a damaged file behind it shows."""
    try:
        return partitions.fold(lambda part: [[len(part)]], add) or []
    except DataError:
        raise
    except (EOFError, KeyError, OSError, ValueError) as error:
        raise DataError(f"Dask could not compute the frame: {error}") from error


def _cut_like(values: Any, heights: list[int], name: str) -> Partitions:
    """Values in parts of these heights. A series keeps its index, to be checked against the frame's."""
    if _is_dask_frame(values):
        source = Partitions.of(values)
        spans = list(pairwise(accumulate(_heights(source), initial=0)))
    elif isinstance(values, pd.Series | pd.DataFrame):
        edges = [*accumulate(heights[:-1], initial=0), len(values)]
        spans = list(pairwise(edges))
        source = Partitions({}, [values.iloc[start:stop] for start, stop in spans])
    else:
        return row_chunks(values, heights, name)
    check_length(sum(heights), spans[-1][1], name)
    parts = []
    for start, stop in pairwise(accumulate(heights, initial=0)):
        overlapping = [
            List(part, max(start - first, 0), stop - first)
            for part, (first, last) in zip(source.parts, spans, strict=True)
            if first < stop and start < last
        ]
        parts.append(List(*overlapping))
    return replace(source, parts=parts).map(_joined)


def _joined(stretches: list[Any]) -> Any:
    return pd.concat([part.iloc[start:stop] for part, start, stop in stretches]) if stretches else None


def _chunks(columns: list[Any], names: list[str], added: list[str], part: list[Any]) -> Any:
    start, rows, *beside = part
    if list(rows.columns) != columns:  # Dask lets each file of `read_csv` keep its own header
        if len(rows.columns) != len(columns) or set(rows.columns) != set(columns):
            found, expected = (
                listing([quote(str(name)) for name in each]) for each in (rows.columns, columns)
            )
            raise DataError(f"The partition at row {start} has the columns {found}, not {expected}.")
        rows = rows[columns]
    inputs = {"X": rows, **dict(zip(added, beside, strict=True))}
    check_paired(**{name: values for name, values in inputs.items() if not _counts_anew(values, start)})
    series = [*as_frame(rows).iter_columns(), *map(as_series, beside, added)]
    frame = pl.DataFrame(dict(zip([*names, *added], series, strict=True)))
    return partial(frame_table(frame, start).chunks, None)


def _counts_anew(values: Any, start: int) -> bool:
    """Whether its index only counts the rows of each partition from 0, as that of `read_csv` does."""
    index = index_of(values)
    if index is None or index.dtype != np.int64:
        return False
    is_zero, follows = index == 0, np.diff(index) == 1
    return bool(is_zero[0 if start else 1 :].any() and (follows | is_zero[1:]).all())
