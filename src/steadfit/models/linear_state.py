"""A Fit in plain JSON types, and back. What comes back is checked, since a file may be damaged."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.data.dataset import Encoding
from steadfit.inference import ERROR_KINDS, Errors, Goodness, Noise
from steadfit.inference.axes import Axes
from steadfit.losses import MAE, MSE, Huber, Loss, Quantile
from steadfit.losses.bisquare import Bisquare
from steadfit.models.linear import Fit
from steadfit.solvers import Status

BUILT_IN: dict[str, Any] = {"mse": MSE, "mae": MAE, "quantile": Quantile, "huber": Huber, "mm": Bisquare}


@dataclass(frozen=True)
class LossName(Loss):
    """All that a file keeps of a user's own loss: loading runs no code, and predicting needs none."""

    label: str

    @property
    def name(self) -> str:
        return self.label

    def value(self, r: Floats) -> Floats:
        raise UsageError(f"A saved model keeps only the name of the loss {self.label}, not its code.")


def to_state(fit: Fit) -> dict[str, Any]:
    if not np.isfinite(fit.beta).all():
        raise DataError("Cannot save a fit that diverged: its coefficients are not finite.")
    learnt = fit.learn_all()
    return {
        "intercept": fit.intercept,
        "coef": fit.coef.tolist(),
        "has_intercept": fit.has_intercept,
        "aliased": list(fit.aliased),
        "encoding": fit.encoding.to_state(),
        "loss": loss_state(fit.loss),
        "objective": plain(fit.objective),
        "status": fit.status.value,
        "message": fit.message,
        "n_rows": fit.n_rows,
        "n_dropped": fit.n_dropped,
        "rank": fit.rank,
    } | {
        name: learnt[name] if isinstance(learnt[name], str) else write(learnt[name])
        for name, write in (("goodness", _goodness_state), ("errors", _errors_state), ("noise", _noise_state))
    }


def from_state(state: dict[str, Any]) -> Fit:
    encoding = Encoding.from_state(state["encoding"])
    coef = _array(state, "coef", (len(encoding.names),))
    beta = np.append(_array(state, "intercept", ()), coef)
    beta.setflags(write=False)
    fit = Fit(
        beta=beta,
        encoding=encoding,
        loss=_loss(state["loss"]),
        objective=_figure(state, "objective"),
        status=Status(state["status"]),
        message=_typed(state, "message", str),
        n_rows=_typed(state, "n_rows", int),
        rank=_typed(state, "rank", int),
        has_intercept=_typed(state, "has_intercept", bool),
        aliased=tuple(map(str, _typed(state, "aliased", list))),
        n_dropped=_typed(state, "n_dropped", int),
    )
    if not 0 <= fit.rank <= min(len(beta), fit.n_rows) or not 0 < fit.n_rows < 2**53:
        raise ValueError("'rank' or 'n_rows' is out of range")
    for name, read in (("goodness", _goodness), ("errors", _errors), ("noise", _noise)):
        fit.learnt[name] = (
            state[name] if isinstance(state[name], str) else read(fit, _typed(state, name, dict))
        )
    return fit


def plain(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if np.isfinite(value) else None


def loss_state(loss: Loss) -> dict[str, Any]:
    for kind, built_in in BUILT_IN.items():
        if type(loss) is built_in:
            return {"kind": kind} | {f.name: getattr(loss, f.name) for f in fields(BUILT_IN[kind]) if f.init}
    return {"kind": "own", "name": str(loss.name)}


def _loss(state: dict[str, Any]) -> Loss:
    kind = state["kind"]
    if kind == "own":
        return LossName(_typed(state, "name", str))
    if kind == "huber" and state["delta"] == 0:
        return Huber.from_scale(0.0)
    loss: Loss = BUILT_IN[kind](**{key: value for key, value in state.items() if key != "kind"})
    return loss


def _goodness_state(goodness: Goodness) -> dict[str, Any]:
    return {key: value if key == "caution" else plain(value) for key, value in asdict(goodness).items()}


def _goodness(fit: Fit, state: dict[str, Any]) -> Goodness:
    r2, adjusted, rmse = (_figure(state, key) for key in ("r2", "adjusted_r2", "rmse"))
    return Goodness(r2, adjusted, rmse, _typed(state, "caution", str))


def _errors_state(kinds: dict[str, Errors]) -> dict[str, Any]:
    return {kind: {"method": e.method, "stderr": list(map(plain, e.stderr))} for kind, e in kinds.items()}


def _errors(fit: Fit, state: dict[str, Any]) -> dict[str, Errors]:
    def read(kind: str) -> Errors:
        stderr = _array(state[kind], "stderr", fit.beta.shape, gaps=True)
        return Errors(fit.beta, stderr, fit.df, _typed(state[kind], "method", str))

    return {kind: read(kind) for kind in ERROR_KINDS}


def _noise_state(noise: Noise) -> dict[str, Any]:
    axes = noise.axes and {"centre": noise.axes.centre.tolist(), "basis": noise.axes.basis.tolist()}
    return {
        "probabilities": noise.probabilities.tolist(),
        "quantiles": noise.quantiles.tolist(),
        "axes": axes,
    }


def _noise(fit: Fit, state: dict[str, Any]) -> Noise:
    shape, axes = (len(state["quantiles"]),), state["axes"]
    probabilities, quantiles = _array(state, "probabilities", shape), _array(state, "quantiles", shape)
    inside = len(quantiles) > 1 and 0 < probabilities[0] < 0.5 < probabilities[-1] < 1
    if (
        fit.df < 1
        or not inside
        or any((steps[1:] < steps[:-1]).any() for steps in (probabilities, quantiles))
    ):
        raise ValueError("'noise' does not hold quantiles in order")
    if axes is not None:
        axes = Axes(_array(axes, "centre", fit.coef.shape), _array(axes, "basis", (len(fit.beta), fit.rank)))
    return Noise(probabilities, quantiles, fit.n_rows, fit.df, axes)


def _typed(state: dict[str, Any], key: str, kind: type) -> Any:
    if type(state[key]) is not kind:
        raise TypeError(f"{key!r} must be of type {kind.__name__}")
    return state[key]


def _figure(state: dict[str, Any], key: str) -> float:
    return float(_array(state, key, (), gaps=True))


def _array(state: dict[str, Any], key: str, shape: tuple[int, ...], gaps: bool = False) -> Floats:
    cells = np.array(state[key], dtype=object)
    allowed = {int, float, type(None)} if gaps else {int, float}
    if cells.shape != shape or not set(map(type, cells.flat)) <= allowed:
        raise ValueError(f"{key!r} must hold {' x '.join(map(str, shape)) or 'one'} numbers")
    values = cells.astype(np.float64)
    if not (gaps or np.isfinite(values).all()):
        raise ValueError(f"{key!r} must be finite")
    return values
