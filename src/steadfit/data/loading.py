"""From a file or frame to Rows, by the same steps in memory, streamed and on a cluster."""

from dataclasses import replace
from typing import Any

from steadfit.core.errors import UsageError
from steadfit.data.base import Dataset
from steadfit.data.encoding import Encoding
from steadfit.data.inputs import check_length
from steadfit.data.local import LocalStore
from steadfit.data.store import Layout, Store
from steadfit.rows import Rows
from steadfit.tables.kinds import is_file
from steadfit.tables.learn import learn
from steadfit.tables.options import Options, Request
from steadfit.tables.roles import Roles, is_column
from steadfit.tables.sources.frames import as_frame, as_series
from steadfit.tables.sources.opening import open_files
from steadfit.tables.table import Table, frame_table
from steadfit.terms import Powers

LEARNING_ROWS = 10_000  # from which terms learn their state


def load(data: Any, roles: Roles, features: Any, options: Options, on_cluster: bool) -> Dataset:
    if on_cluster:
        from steadfit.data.cluster.frames import open_dask_frame
        from steadfit.data.cluster.store import ClusterStore

    if is_file(data):
        if not all(is_column(choice) for _, choice in roles):
            raise UsageError(
                "With a file, the target, weights, groups, times and counts must be names of its columns."
            )
        table = open_files(data, [roles.one("y")], options)
    else:
        table, roles = (open_dask_frame if on_cluster else _open_frame)(data, roles)

    request = Request.of(table.names, roles, features, options)
    names = request.used
    store = ClusterStore(table, names) if on_cluster else LocalStore(table, names, options.stream)
    learnt = learn(table, request, options, store.first, store.scan)

    plan = learnt.plan
    encoding = Encoding.of(plan.features, request.powers, plan.outcomes[0].name, len(table.names))
    layout = _with_learnt_terms(Layout(plan, encoding, learnt.n_rows), store)
    rows = store.rows(layout)
    return Dataset(rows, layout.encoding, learnt.n_dropped, learnt.notes, table.places, request.roles)


def _open_frame(data: Any, roles: Roles) -> tuple[Table, Roles]:
    frame = as_frame(data)

    def is_own(name: str, values: Any) -> bool:
        return frame.get_column(name).equals(as_series(values, name))

    roles = roles.joined(frame.columns, is_own)
    for name, values in roles.added.items():
        series = as_series(values, name)
        check_length(frame.height, len(series), name)
        frame = frame.with_columns(series.alias(name))
    return frame_table(frame), roles


def _with_learnt_terms(layout: Layout, store: Store) -> Layout:
    """Terms with a state learn it from a sample of their fields, which is the same wherever rows are kept."""
    encoding = layout.encoding
    learners = [term for term in encoding.terms if isinstance(term, Powers)]
    if not learners:
        return layout
    plain = Encoding.of([term.field for term in learners], {}, encoding.target, encoding.width)
    rows = store.rows(replace(layout, encoding=plain))
    # Rows in memory have a quicker way of their own, which draws other rows.
    sample = Rows.sample(rows, LEARNING_ROWS) if rows.in_memory else rows.sample(LEARNING_ROWS)
    learnt = {term.field.name: term.learn(x, sample.w) for term, x in zip(learners, sample.X.T, strict=True)}
    terms = tuple(learnt.get(term.field.name, term) for term in encoding.terms)
    return replace(layout, encoding=replace(encoding, columns=terms))
