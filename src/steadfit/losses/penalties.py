"""Penalties on the size of the coefficients. A penalised fit minimises

    mean loss + strength x (l1_share x sum abs(b) + (1 - l1_share) x sum b²/2)

where b are the coefficients of the numeric columns divided by their deviations. The intercept is free.
"""

from dataclasses import dataclass, field
from numbers import Real

from steadfit.core.errors import UsageError
from steadfit.core.settings import one_of

STRONGEST = 1e200


@dataclass(frozen=True)
class Penalty:
    """Without a `strength`, cross-validation chooses it. With `scale=False`, b are in the columns' units."""

    strength: float | None = None
    l1_share: float = 0.5
    scale: bool = True

    def __post_init__(self) -> None:
        if self.strength is not None:
            object.__setattr__(self, "strength", _from_zero("strength", self.strength, STRONGEST))
        object.__setattr__(self, "l1_share", _from_zero("l1_share", self.l1_share, 1))
        object.__setattr__(self, "scale", one_of("scale", self.scale, (True, False)))

    @property
    def name(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.l1_share, "elastic net")


@dataclass(frozen=True)
class Ridge(Penalty):
    """strength x sum b²/2: shrinks every coefficient. Cross-validation chooses an open strength."""

    l1_share: float = field(default=0.0, init=False, repr=False, metadata={"saved": False})


@dataclass(frozen=True)
class Lasso(Penalty):
    """strength x sum abs(b): sets some coefficients to 0. Cross-validation chooses an open strength."""

    l1_share: float = field(default=1.0, init=False, repr=False, metadata={"saved": False})


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """A lasso for the share `l1_share` of the strength, and a ridge for the rest."""


AnyPenalty = Ridge | Lasso | ElasticNet

PENALTIES: dict[str, type[AnyPenalty]] = {"ridge": Ridge, "lasso": Lasso, "elasticnet": ElasticNet}


def as_penalty(penalty: str | AnyPenalty | None) -> AnyPenalty | None:
    if penalty is None or isinstance(penalty, Ridge | Lasso | ElasticNet):
        return penalty
    if isinstance(penalty, str) and penalty.lower() in PENALTIES:
        return PENALTIES[penalty.lower()]()
    raise UsageError(
        f"Unknown penalty {penalty!r}. Use one of {', '.join(PENALTIES)}, or a strength as in sf.Lasso(0.1)."
    )


def _from_zero(name: str, value: object, most: float) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= most:
        return float(value)
    raise UsageError(f"{name} must be a number from 0 to {most:g}, not {value!r}.")
