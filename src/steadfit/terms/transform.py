"""What a formula may do to its target. Each rises, so it keeps quantiles in their order."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np

from steadfit.core.arrays import Floats


class Transform(StrEnum):
    NONE = ""
    LOG = "log"
    LOG1P = "log1p"
    LOG2 = "log2"
    LOG10 = "log10"
    SQRT = "sqrt"

    def forward(self, y: Floats) -> Floats:
        """NaN or infinite where it is undefined."""
        with np.errstate(all="ignore"):
            return np.asarray(getattr(np, self.value)(y)) if self else y

    def inverse(self, z: Floats) -> Floats:
        """A root is never negative, so a fitted one below 0 stands for 0."""
        with np.errstate(over="ignore"):
            return np.asarray(_INVERSES[self](z)) if self else z

    def around(self, name: str) -> str:
        return f"{self}({name})" if self else name


_INVERSES: dict[Transform, Callable[[Floats], Floats]] = {
    Transform.LOG: np.exp,
    Transform.LOG1P: np.expm1,
    Transform.LOG2: np.exp2,
    Transform.LOG10: lambda z: 10.0**z,
    Transform.SQRT: lambda z: np.maximum(z, 0) ** 2,
}
