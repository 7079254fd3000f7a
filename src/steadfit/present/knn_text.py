"""A k-NN model as plain text."""

from steadfit.core.wording import printable
from steadfit.models.knn import KNN


def describe(model: KNN) -> str:
    columns = f"{len(model.names):,} {'standardised' if model.scale else 'unscaled'} column"
    lines = [
        f"k-NN regression of {printable(model.encoding.target)}: k = {model.k:,}, {model.weighting} weights",
        f"{model.n_rows:,} rows, {columns}{'s' * (len(model.names) > 1)}",
    ]
    if (tuning := model.tuning) is not None:
        rows = "all rows" if tuning.n_rows == model.n_rows else f"a sample of {tuning.n_rows:,} rows"
        lines += [
            f"k was chosen from {tuning.ks[0]:,} to {tuning.ks[-1]:,} by {tuning.method} loss on {rows}.",
            f"Mean {printable(tuning.loss.name)} loss: {tuning.held_out[tuning.best]:.6g} held out, "
            f"{tuning.training[tuning.best]:.6g} in training",
        ]
        if model.k == tuning.ks[-1] and len(tuning.ks) < model.n_rows - 1:
            lines.append("The best k is the largest tried: a larger max_k may do better.")
    return "\n".join(lines)
