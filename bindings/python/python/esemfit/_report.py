"""Reports and figures, and their display in notebooks."""

import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from . import _native
from ._errors import ArgumentError, EsemError, FileError
from ._inputs import FilePath


@dataclass(frozen=True)
class Figure:
    """A figure of a report, which a notebook displays.

    Attributes:
        title: The title.
        caption: The note that explains the symbols. It may be empty.
        svg: An `svg` element, which is valid both as a file and within an HTML page.
    """

    title: str
    caption: str = field(repr=False)
    svg: str = field(repr=False)

    def save(self, path: FilePath) -> None:
        """Write the figure to a file whose name ends in `.svg`."""
        if Path(path).suffix.lower() != ".svg":
            raise ArgumentError(f"`path`: the figure's file name `{path}` must end in .svg")
        _write_text(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg


class _RenderedReport:
    """The renderings of a native report, which replace it in a pickle."""

    def __init__(self, report: _native.Report) -> None:
        self._text = report.to_text()
        self._html = report.to_html()
        self._markdown = report.to_markdown()
        self._latex = report.to_latex()
        self._figures = report.draw_figures()

    def to_text(self) -> str:
        return self._text

    def to_html(self) -> str:
        return self._html

    def to_markdown(self) -> str:
        return self._markdown

    def to_latex(self) -> str:
        return self._latex

    def draw_figures(self) -> list[tuple[str, str, str]]:
        return self._figures

    def save(self, path: FilePath) -> None:
        renderings = {".html": self._html, ".md": self._markdown, ".tex": self._latex, ".txt": self._text}
        suffix = Path(path).suffix.lower()
        if suffix not in renderings:
            raise ArgumentError(f"`path`: the report's file name `{path}` must end in .html, .md, .tex or .txt")
        _write_text(path, renderings[suffix])

    def export(self, directory: FilePath) -> NoReturn:
        raise EsemError("an unpickled report has no separate tables; use `save`, or export it before pickling")


class Report:
    """A document of text, tables and figures. It prints as plain text, and a notebook displays it as HTML.

    Examples:
        >>> report = esemfit.fit(cfa, data).report()
        >>> report.to_html().startswith("<!DOCTYPE html>")
        True
        >>> report.save(directory / "fit.md")
    """

    def __init__(self, source: _native.Report | _RenderedReport) -> None:
        self._source = source

    @property
    def figures(self) -> list[Figure]:
        """The figures, in their order in the report."""
        return [Figure(*parts) for parts in self._source.draw_figures()]

    def to_html(self) -> str:
        """Return a self-contained page without scripts."""
        return self._source.to_html()

    def to_markdown(self) -> str:
        """Return the report as Markdown."""
        return self._source.to_markdown()

    def to_latex(self) -> str:
        """Return the report as LaTeX."""
        return self._source.to_latex()

    def save(self, path: FilePath) -> None:
        """Write the report in the format that the extension names: `.html`, `.md`, `.tex` or `.txt`."""
        self._source.save(path)

    def export(self, directory: FilePath) -> list[Path]:
        """Write each table as Markdown, LaTeX and CSV, and each figure as SVG. Return the files' paths."""
        return self._source.export(directory)

    def __repr__(self) -> str:
        return self._source.to_text()

    def _repr_html_(self) -> str:
        # The frame keeps the page's style sheet and the notebook's apart.
        style = "width: 100%; height: 36em; border: none; background: white; resize: vertical"
        return f'<iframe title="Report" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __reduce__(self) -> tuple[type["Report"], tuple[_RenderedReport]]:
        source = self._source
        return Report, (_RenderedReport(source) if isinstance(source, _native.Report) else source,)


def _write_text(path: FilePath, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from error
