"""From a file or frame to Rows, by the same steps in memory, streamed and on a cluster."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from steadfit.core.errors import UsageError
from steadfit.data.base import Dataset
from steadfit.data.inputs import check_length, is_table
from steadfit.data.local import LocalStore
from steadfit.data.query import Query
from steadfit.data.store import Packer
from steadfit.tables.kinds import is_file
from steadfit.tables.learn import learn
from steadfit.tables.roles import is_column
from steadfit.tables.sources.frames import as_frame, as_series
from steadfit.tables.sources.opening import Opener
from steadfit.tables.table import Table, frame_table
from steadfit.terms.syntax import is_formula


def load(data: Any, query: Query, on_cluster: bool) -> Dataset:
    if on_cluster:
        from steadfit.data.cluster.frames import open_dask_frame
        from steadfit.data.cluster.store import ClusterStore

    opener = None
    if is_file(data):
        if is_formula(data) and is_table(query.roles.one("y")) and not Path(data).exists():
            raise UsageError(f"The data comes first, then the formula: (data, {data!r}).")
        if not all(is_column(choice) for _, choice in query.roles):
            raise UsageError(
                "With a file, the target, weights, groups, times and counts must be names of its columns."
            )
        opener = Opener.of(data, query.hints, query.options)
        table = opener.table()
    else:
        table, query = (open_dask_frame if on_cluster else _open_frame)(data, query)

    request, formula = query.request([name for name in table.names if name not in query.roles.added])
    names, options = request.used, query.options
    store = ClusterStore(table, names) if on_cluster else LocalStore(table, names, options.stream)
    learnt = learn(table, request, options, store.first, store.scan)

    encoding = query.encoding(request, formula, learnt.features, learnt.plan.fills)
    values = store.values(Packer(learnt.plan, encoding.inputs, learnt.n_rows))
    del store  # and with it the chunks, before terms are built
    dataset = Dataset(values, encoding, learnt.n_dropped, learnt.notes, table.places, request.roles)
    return replace(dataset, opener=opener, header=request.header).learnt(learnt.n_rows)


def _open_frame(data: Any, query: Query) -> tuple[Table, Query]:
    frame = as_frame(data)

    def is_own(name: str, values: Any) -> bool:
        return frame.get_column(name).equals(as_series(values, name))

    query = query.joined(frame.columns, is_own)
    for name, values in query.roles.added.items():
        series = as_series(values, name)
        check_length(frame.height, len(series), name)
        frame = frame.with_columns(series.alias(name))
    return frame_table(frame), query
