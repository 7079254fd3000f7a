"""Results as HTML for notebooks, through the report's tables and template."""

from steadfit.core.wording import counted
from steadfit.models.linear import Fit
from steadfit.present import fit_text
from steadfit.present.reporting import tables
from steadfit.text.document import Section
from steadfit.text.html import html_fragment


def fit_html(fit: Fit) -> str:
    title = f"{fit.loss.name} fit of {fit.encoding.target} on {counted(fit.n_rows, 'row')}"
    title += f" ({fit.n_dropped:,} left out)" * bool(fit.n_dropped)
    status = f"{fit.status.capitalize()}. {fit.message}".strip()
    return html_fragment(*[Section(title, [status], fit_text.cautions(fit), [tables.estimates(fit)])])
