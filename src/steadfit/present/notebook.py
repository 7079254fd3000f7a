"""Results as HTML for notebooks, through the report's tables and template."""

from steadfit.analysis.comparison import Comparison
from steadfit.analysis.suspects import Outliers
from steadfit.core.wording import counted
from steadfit.models.linear import Fit
from steadfit.present import comparison_text, fit_text, outliers_text
from steadfit.present.reporting import tables
from steadfit.text.document import Section
from steadfit.text.html import html_fragment


def fit_html(fit: Fit) -> str:
    title = f"{fit.loss.name} fit of {fit.encoding.target} on {counted(fit.n_rows, 'row')}"
    title += f" ({fit.n_dropped:,} left out)" * bool(fit.n_dropped)
    status = f"{fit.status.capitalize()}. {fit.message}".strip()
    return html_fragment(*[Section(title, [status], fit_text.cautions(fit), [tables.estimates(fit)])])


def comparison_html(result: Comparison) -> str:
    folds = f"{result.folds} {comparison_text.FOLDS[result.scheme]}"
    title = f"Predicting {result.target}: {counted(result.n_rows, 'row')}, {folds}"
    verdict, table = comparison_text.verdict(result), tables.models(result, result.winner)
    return html_fragment(*[Section(title, [verdict], tables=[table])])


def outliers_html(found: Outliers) -> str:
    rows = counted(found.n_rows, "row")
    if not found:
        return html_fragment(*[Section(f"No suspects in {rows}")])
    causes = [outliers_text.sentence(group) for group in found.groups if len(group.suspects) > 1]
    shown = [tables.suspects(found), tables.with_and_without(found)]
    title = f"{counted(len(found), 'suspect')} in {rows}"
    return html_fragment(*[Section(title, ["The data has not been changed."], causes, shown)])
