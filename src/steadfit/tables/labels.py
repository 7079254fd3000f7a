"""One more column beside the rows of a fit, such as the groups or times that folds must respect."""

import hashlib

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.core.parallel import imap
from steadfit.tables.cells.survey import Survey, as_category, as_values, doubt, mixture
from steadfit.tables.field import Field
from steadfit.tables.names import key
from steadfit.tables.options import Options
from steadfit.tables.plan import habits_of
from steadfit.tables.table import Chunk, Piece, Table


def read_labels(table: Table, name: str, options: Options, ids: Ints, ordered: bool = False) -> Floats:
    """Numbers and times as they are, other text as a code that is equal for equal text, and NaN if missing.

    Codes have no order, so `ordered` refuses them.
    """

    def wanted(piece: Piece) -> tuple[Chunk, Survey]:
        chunk = piece().sound
        rows = np.flatnonzero(np.isin(chunk.ids, ids))
        return Chunk(chunk.frame[rows], chunk.ids[rows], chunk.mark), chunk.survey(name, options.missing)

    chunks, surveys = zip(*imap(wanted, table.pieces([name])), strict=True)
    table.check()
    survey = sum(surveys, Survey())
    habits = habits_of(table, {name: survey}, options)
    column = as_values(Field(name, survey.kind), survey, habits)
    cells = [chunk.cells(name, options.missing) for chunk in chunks]
    if survey.fitting(column) == survey.filled:
        if problem := doubt(column, survey, habits, table.places):
            raise DataError(problem)
        values = [part.values(column) for part in cells]
    elif ordered:
        raise DataError(f"The rows cannot be put in order. {mixture(column, survey, table.places)}")
    else:
        column = as_category(Field(name, "category"), survey)
        values = [np.where(part.missing(column), np.nan, _coded(*part.labels())) for part in cells]
    return np.concatenate(values)[np.concatenate([chunk.ids for chunk in chunks]).searchsorted(ids)]


def _coded(labels: list[str], places: Ints) -> Floats:
    digests = (hashlib.blake2b(key(label).encode(), digest_size=6).digest() for label in labels)
    return np.array([int.from_bytes(digest) for digest in digests], np.float64)[places]
