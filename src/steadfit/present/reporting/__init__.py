"""`sf.report`: numbers (study), then words, tables and pictures (one Report), then a file (formats)."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from steadfit.analysis.study import Study
from steadfit.analysis.training import read_with_blanks
from steadfit.core.files import StrPath
from steadfit.core.parallel import serial_blas
from steadfit.core.wording import counted, joined, printable, shortened
from steadfit.losses import Loss
from steadfit.models.knn import KNN
from steadfit.models.linear import Fit
from steadfit.present.reporting.effects import Effects
from steadfit.present.reporting.findings import findings
from steadfit.present.reporting.formats import check_path, write
from steadfit.present.reporting.sections import sections
from steadfit.text.document import Document, Section
from steadfit.text.html import html_fragment

ONE_A_ROW = ("data", "target", "weights", "counts", "groups", "cluster", "time")


@dataclass(frozen=True, repr=False)
class Report(Document):
    get_model: Callable[[], Fit | KNN] = field(kw_only=True, compare=False)

    @property
    def model(self) -> Fit | KNN:
        """The recommended model, fitted to all the rows."""
        return self.get_model()

    def save(self, path: StrPath) -> None:
        """Write the report as .html, .tex or .pdf, without working it out again."""
        write(self, path)

    def summary(self) -> str:
        """The findings as plain text."""
        blocks = ([f.title, *f.paragraphs, *(f"- {point}" for point in f.points)] for f in self.findings)
        return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)

    __repr__ = summary

    def _repr_html_(self) -> str:
        return html_fragment(*self.findings)


def report(
    data: Any,
    target: Any = None,
    path: StrPath | None = "report.html",
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss | None = None,
    groups: Any = None,
    time: Any = None,
    title: str | None = None,
    **reading: Any,
) -> Report:
    """Fit, check and compare models of a table, and write the findings to `path`: .html, .tex or .pdf.

    `loss`, `groups` and `time` are those of `sf.compare`. With `path=None` nothing is written.
    The result prints its findings, its `save` writes it again in any format, and its `model` predicts.
    """
    if path is not None:
        check_path(path)
    options = {"features": features, "weights": weights, "loss": loss, "groups": groups, "time": time}
    command = _call({"data": data, "target": target, "path": path}, options | {"title": title} | reading)
    reading |= {"features": features, "weights": weights, "groups": groups, "time": time}
    dataset = read_with_blanks(data, target, caller=report, **reading)
    if path is not None:
        check_path(path, dataset.sources)
    result = compose(Study.of(dataset, loss), command, title)
    if path is not None:
        result.save(path)
    return result


@serial_blas()  # its products are small, and idle BLAS threads would slow the drawing
def compose(study: Study, command: str, title: str | None = None, origin: str = "") -> Report:
    """`command` makes the same report again, and `origin` says where data that is in no file came from."""
    inputs, sources = study.dataset.encoding.inputs, study.dataset.sources
    if sources:
        origin = joined([Path(source).name for source in sources], most=3)
    facts = [origin, counted(study.n_rows, "row"), counted(len(inputs), "feature")]
    words = f"Made with Steadfit {version('steadfit')}. The same table gives the same figures."
    effects = Effects(study)
    body = sections(study, effects)
    return Report(
        title or f"Predicting {shortened(study.target)}",
        " · ".join(filter(None, facts)),
        findings(study, effects),
        [*body, Section("Reproduce this report", [words], code=command)],
        sources,
        get_model=study.model,
    )


def _call(arguments: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    given = [_typed(name, value) for name, value in arguments.items()]
    given += [f"{name}={_typed(name, value)}" for name, value in options.items() if value is not None]
    return f"import steadfit; steadfit.report({', '.join(given)})"


def _typed(name: str, value: Any) -> str:
    """A value as Python. The data itself, or whatever else cannot be typed, goes by its parameter's name."""
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    collection = isinstance(value, list | tuple | dict) and name not in ONE_A_ROW
    return repr(value) if collection or isinstance(value, str | int | float | None) else name
