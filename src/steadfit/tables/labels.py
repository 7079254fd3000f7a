"""One more column beside the rows of a fit, such as the groups or times that folds must respect."""

import hashlib

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.core.parallel import imap
from steadfit.tables.cells.cells import Text
from steadfit.tables.cells.notation import misfits
from steadfit.tables.cells.spelling import NA
from steadfit.tables.cells.survey import Survey
from steadfit.tables.conventions import Conventions
from steadfit.tables.field import Field
from steadfit.tables.names import key
from steadfit.tables.options import Options
from steadfit.tables.table import Chunk, LazyChunk, Table


def read_labels(table: Table, name: str, options: Options, ids: Ints, ordered: bool = False) -> Floats:
    """Numbers and times as they are, other text as a code that is equal for equal text, and NaN if missing.

    Codes have no order, so `ordered` refuses them.
    """

    def wanted(lazy: LazyChunk) -> tuple[Chunk, Survey]:
        chunk = lazy().sound
        chunk = chunk.take(np.flatnonzero(np.isin(chunk.ids, ids)))
        return chunk, chunk.survey(name, options.missing)

    chunks, surveys = zip(*imap(wanted, table.chunks([name])), strict=True)
    table.check()
    survey = sum(surveys, Survey())
    conventions = Conventions.of(table, [survey], options)
    column = conventions.settle(Field(name, survey.kind, clock="h:m"), survey)
    if not misfits(column, survey):
        if problem := conventions.doubt(column, survey):
            raise DataError(problem)
        values = [chunk.cells(name, options.missing).values(column) for chunk in chunks]
    elif ordered:
        raise DataError(f"The rows cannot be put in order. {conventions.mixture(column, survey)}")
    else:
        column = Field(name, "category", levels=(NA,) if survey.keeps_na else ())
        values = [_coded(chunk.text(name, options.missing), column) for chunk in chunks]
    return np.concatenate(values)[np.concatenate([chunk.ids for chunk in chunks]).searchsorted(ids)]


def _coded(text: Text, column: Field) -> Floats:
    digests = (hashlib.blake2b(key(label).encode(), digest_size=6).digest() for label in text.spellings)
    codes = np.array([int.from_bytes(digest) for digest in digests], np.float64)
    return np.where(text.missing(column), np.nan, codes[text.codes])
