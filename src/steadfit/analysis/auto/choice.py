"""What the search chose, as a formula and as terms."""

from dataclasses import dataclass, replace

import numpy as np

from steadfit.analysis.auto.features import Feature
from steadfit.analysis.auto.pieces import Kind, Piece
from steadfit.core.arrays import Floats
from steadfit.data.encoding import Encoding
from steadfit.losses import Loss
from steadfit.rows import Rows
from steadfit.terms import Blank, Number, Term
from steadfit.terms.formula import without_marks
from steadfit.terms.syntax import ticked
from steadfit.terms.transform import Transform

MOST_FURTHER_LEVELS = 3000


def _too_wide(evidence: dict[Piece, float]) -> list[Piece]:
    """The weakest of several huge categories. The solvers take one at little cost, but not the others."""
    sizes = {piece: len(piece.features[0].variable.levels) for piece in evidence if piece.kind is Kind.LEVELS}
    huge = sorted((piece for piece in sizes if sizes[piece] > piece.width), key=evidence.__getitem__)
    left_out = []
    while sum(sorted(sizes[piece] for piece in huge)[:-1]) > MOST_FURTHER_LEVELS:
        left_out.append(huge.pop(0))
    return left_out


@dataclass(frozen=True, eq=False)
class Choice:
    transform: Transform
    loss: Loss
    pieces: list[Piece]
    too_wide: list[Piece]  # useful, but with too many levels to fit beside the rest
    scheme: str | None  # "group" or "time", if pieces had to prove themselves on held-out rows

    @classmethod
    def of(
        cls, transform: Transform, loss: Loss, evidence: dict[Piece, float], scheme: str | None
    ) -> "Choice":
        """A number whose line is in its logarithm has its bends and pairs there too."""
        logs = {piece.features[0]: piece.features[0].logged() for piece in evidence if piece.kind is Kind.LOG}
        too_wide = _too_wide(evidence)
        kept = (piece for piece in evidence if piece not in too_wide)
        pieces = [replace(piece, features=tuple(logs.get(f, f) for f in piece.features)) for piece in kept]
        return cls(transform, loss, pieces, too_wide, scheme)

    @property
    def features(self) -> list[Feature]:
        """Those that are used, in the table's order."""
        used = {feature for piece in self.pieces for feature in piece.features}
        return sorted(used, key=lambda each: (each.variable.fields[0].position, each.label))

    def formula(self, target: str) -> str:
        """Bends take the place of their line. A pair needs at least the lines of its numbers."""
        needed = {f for piece in self.pieces if piece.kind is not Kind.YEARLY for f in piece.features}
        alone = {f: f"s({f.label})" if f.is_category else f.label for f in self.features if f in needed}
        alone |= {piece.features[0]: piece.label for piece in self.pieces if piece.is_bend}
        others = [piece.label for piece in self.pieces if piece.kind in (Kind.YEARLY, Kind.PAIR)]
        return f"{self.transform.around(ticked(target))} ~ {' + '.join([*alone.values(), *others]) or '1'}"

    def encoding(self, table: Encoding, values: Rows) -> Encoding:
        """The formula's terms, learnt from `values`, which has a column for each of the table's inputs."""
        features = {feature.label: feature for feature in self.features}
        encoding = table.with_formula(self.formula(table.target))
        bounded = [
            term.with_variables(lambda each: replace(each, bounds=features[each.label].bounds))
            for term in encoding.columns
        ]
        encoding = encoding.with_terms(bounded).learn(values, [field.name for field in table.inputs])
        kept = self._estimable(encoding.columns, features)
        unmarked = {term.field.name for term in encoding.columns if type(term) is Blank and term not in kept}
        return encoding.with_terms(without_marks(kept, unmarked))

    def _estimable(self, terms: tuple[Term, ...], features: dict[str, Feature]) -> list[Term]:
        """Without the marks of blanks that say nothing, or lines that are sums of others.

        Neither is shrunk, so either could leave a new row with a wild prediction or with none.
        """
        marked = {piece.features[0] for piece in self.pieces if piece.kind is Kind.BLANK}
        kept, basis = [], list[Floats]()
        for term in terms:
            if isinstance(term, Number):
                feature = features[term.variables[0].label]
                if isinstance(term, Blank) and feature not in marked:
                    continue
                x = feature.blanks if isinstance(term, Blank) else feature.x
                left = (x - x.mean()) / (np.ptp(x * 1.0) or 1.0)
                size = np.linalg.norm(left)
                for earlier in basis:
                    left -= (left @ earlier) * earlier
                if np.linalg.norm(left) <= 1e-5 * size:
                    continue
                basis.append(left / np.linalg.norm(left))
            kept.append(term)
        return kept
