"""The choices in words."""

from collections.abc import Sequence

from steadfit.analysis.auto.choice import Choice
from steadfit.analysis.auto.features import Feature
from steadfit.core.wording import counted, joined, quote
from steadfit.models.linear import Fit

PROOFS = {"group": "groups that it was not fitted to", "time": "later rows than it was fitted to"}


def described(
    choice: Choice, features: Sequence[Feature], fit: Fit, n_sampled: int, n_wild: int, chose_loss: bool
) -> tuple[str, ...]:
    """There is always at least one sentence, by which a Fit is known to be automatic."""
    target, notes = quote(fit.encoding.target), []
    if chose_loss and fit.loss.exact_form == "squared":
        notes.append(f"{target} is mostly one value, or has only two, so its mean is modelled.")
    elif chose_loss:
        notes.append(f"The {fit.loss.name} loss gives a typical {target}, whatever a few wild rows say.")
    if choice.transform:
        effects = "are in percent" if "log" in choice.transform else "grow with the prediction"
        notes.append(f"{fit.encoding.response} is fitted, so effects {effects}.")
    if n_wild:
        notes.append(f"In {counted(n_wild, 'row')}, {target} is very far from the fit.")
    if wild := [f"{each.n_wild:,} in {_column(each)}" for each in choice.features if each.n_wild]:
        notes.append(f"Cells that are too far out count as blanks: {joined(wild, most=6)}.")
    used = set(map(_column, choice.features))
    if too_wide := [_column(piece.features[0]) for piece in choice.too_wide]:
        notes.append(f"Left out, for having too many levels to fit beside the rest: {joined(too_wide)}.")
        used.update(too_wide)
    if not used:
        notes.append("No column predicts better than chance would, so the model is a constant.")
    elif unused := list(dict.fromkeys(name for name in map(_column, features) if name not in used)):
        notes.append(f"Left out, for adding nothing to the rest: {joined(unused, most=8)}.")
    else:
        notes.append("No column that was tried is left out.")
    if choice.scheme:
        notes.append(f"Each term had to help predict {PROOFS[choice.scheme]}.")
    if n_sampled < fit.n_rows:
        notes.append(
            f"The choices and these counts come from {counted(n_sampled, 'row')}, and the fit from all."
        )
    return tuple(notes)


def _column(feature: Feature) -> str:
    return quote(feature.variable.fields[0].name)
