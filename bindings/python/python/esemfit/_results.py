"""A fitted model, and the result of any other procedure."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, Unpack, overload

import pandas as pd

from . import _native
from ._call import CallRecord, FitInput, NamedInputs, run_procedure
from ._errors import ArgumentError, EsemError, issue_warning
from ._inputs import Data, FilePath, convert_path, is_polars_frame
from ._progress import track_progress
from ._report import Figure, Report
from .options import (
    AssessmentOptions,
    CutoffOptions,
    ReportOptions,
    ResamplingOptions,
    RewritingOptions,
    RotateOptions,
    ScoringOptions,
    SimulateOptions,
)

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")

_ROW_DEPENDENT_FIELDS = ("exact_fit", "modindices")
_REPORT_OPTIONS = ("details", "modindices", "tests", "no_cutoffs")
_CODING_OPTIONS = ("na", "levels", "keep_outliers")

_REFIT_TOLERANCE = 1e-6
"""The largest absolute or relative difference between a pickled estimate and that of its refit."""


class _Field(Generic[T]):
    """An attribute of a fit that the library computes on first access."""

    def __init__(self, description: str) -> None:
        self.__doc__ = description

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, fit: None, owner: type) -> Self: ...
    @overload
    def __get__(self, fit: "Fit", owner: type) -> T: ...
    def __get__(self, fit: "Fit | None", owner: type) -> Any:
        if fit is None:
            return self
        native = fit._restore_native() if self._name in _ROW_DEPENDENT_FIELDS else fit._native
        return vars(fit).setdefault(self._name, native.compute_field(self._name))


class Fit(FitInput):
    """A fitted model, as `fit` and `load` return it.

    Each attribute is computed on first access. An undefined value is `None`, or NaN within a frame. With several
    groups, a matrix attribute is a dictionary from each group's label to its frame.

    A pickle holds the estimates and the converted data. After unpickling, the first operation that requires the rows
    fits the model again.

    Examples:
        >>> fit = esemfit.fit(cfa, data)
        >>> fit
        <esemfit.Fit: MLR, n=301, chisq=85.306, df=24>
        >>> fit.standardised_loadings.loc["x5", "textual"].round(3).item()
        0.855
    """

    converged = _Field[bool]("Whether the optimiser converged.")
    admissible = _Field[bool]("Whether the solution is admissible; a negative variance, for example, is not.")
    n = _Field[int]("The number of cases that were analysed.")
    estimator = _Field[str]("The estimator's name.")
    leading = _Field[dict[str, Any]]("The CFI, TLI and RMSEA in the version that suits the estimator.")
    exact_fit = _Field[dict[str, Any] | None]("The calibrated test of exact fit, which may run a simulation.")
    groups = _Field[pd.DataFrame]("The label, size, chi-square and R-squared values of each group.")
    reference_group = _Field[str | None]("The label of the reference group, if there are several groups.")
    sampling_design = _Field[dict[str, Any] | None]("The weights, clusters and strata, if any were specified.")
    parameters = _Field[pd.DataFrame]("The estimates, with standard errors, tests and standardised values.")
    rotations = _Field[pd.DataFrame]("The criterion and local minima of each exploratory block.")
    reliability = _Field[pd.DataFrame | None]("The reliability of each factor.")
    diagnostics = _Field[pd.DataFrame]("The `kind` and `message` of each warning about the fit.")
    icc = _Field[pd.DataFrame]("The intraclass correlations of a two-level model.")
    syntax = _Field[str]("The model's syntax.")
    coefficients = _Field[dict[str, float]]("The free estimates, in the order of `parameter_covariance`.")
    parameter_covariance = _Field[pd.DataFrame]("The sampling covariance matrix of the free estimates.")
    modindices = _Field[pd.DataFrame]("The modification indices.")
    loadings = _Field[Any]("The loadings, as items by factors.")
    standardised_loadings = _Field[Any]("The standardised loadings, as items by factors.")
    factor_covariances = _Field[Any]("The covariance matrix of the factors.")
    factor_correlations = _Field[Any]("The correlation matrix of the factors.")
    residuals = _Field[Any]("The observed minus the implied covariances.")
    correlation_residuals = _Field[Any]("The observed minus the implied correlations.")
    mean_residuals = _Field[dict[str, Any]]("The observed minus the implied mean of each variable.")

    def __init__(self, native: _native.Fit, record: CallRecord | None = None, name: str = "fit") -> None:
        self._native = native
        self._record = record
        self._name = name
        self._requires_refit = False

    @cached_property
    def indices(self) -> dict[str, Any]:
        """The fit indices under lavaan's names, with `_` for `.`. It is empty unless the fit converged."""
        if self._select_options("tests").get("tests"):
            return self.to_dict()["fit"] or {}
        return self._native.compute_field("fit") or {}

    def report(self, **options: Unpack[ReportOptions]) -> Report:
        """Return the report that `print(fit)` shows, with any further sections.

        Examples:
            >>> "Modification indices" in str(esemfit.fit(cfa, data).report(modindices=True))
            True
        """
        return Report(self._run_report(options).create_report())

    def write_up(self, **options: Unpack[ReportOptions]) -> Report:
        """Return the tables, figures and methods paragraph of a results section.

        It simulates cutoffs for its assessment, unless `no_cutoffs` is true.

        Examples:
            >>> esemfit.fit(cfa, data).write_up(no_cutoffs=True).save(directory / "results.html")
        """
        response = self._run_report(options)
        with track_progress(options.get("progress")) as on_progress:
            return Report(response.create_document(on_progress))

    @property
    def figures(self) -> list[Figure]:
        """The figures of the write-up that require no simulation, such as the path diagram."""
        return self.write_up(no_cutoffs=True).figures

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that the command prints for this fit."""
        return dict(json.loads(self._run_report({}).to_json()))

    def save(self, path: FilePath) -> None:
        """Write the fit as JSON for `load`, the command or the R package. The file holds no rows of the data."""
        self._native.save(path)

    def rotate(self, rotation: str | None = None, **options: Unpack[RotateOptions]) -> "Fit":
        """Return the fit under another rotation, without refitting. No rotation option carries over.

        Examples:
            >>> esemfit.fit(esem, data).rotate("quartimin").rotations["method"].item()
            'oblique quartimin, at least 30 random starts'
        """
        inherited = self._select_options("threads")
        return create_fit(*run_procedure("rotate", {**inherited, "rotation": rotation, **options}, [("fit", self)]))

    def assess(self, *, rival: "Fit | None" = None, **options: Unpack[AssessmentOptions]) -> "Result":
        """Judge the fit by cutoffs that are simulated for this model and sample. See `esemfit.assess`."""
        return Result(*self._run("assess", options, rivals=convert_optional_model(rival, "rival")))

    def cutoffs(self, *, rival: "Fit | None" = None, **options: Unpack[CutoffOptions]) -> "Result":
        """Simulate cutoffs of fit indices for this model and sample. See `esemfit.cutoffs`."""
        return Result(*self._run("cutoffs", options, rivals=convert_optional_model(rival, "rival")))

    def bootstrap(self, **options: Unpack[ResamplingOptions]) -> "Result":
        """Compute percentile intervals of all estimates. See `esemfit.bootstrap`."""
        return Result(*self._run("bootstrap", options))

    def within_cfa(self, **options: Unpack[RewritingOptions]) -> "Result":
        """Write the confirmatory model that equals this exploratory fit. See `esemfit.within_cfa`."""
        return Result(*self._run("within_cfa", options))

    def simulate(self, **options: Unpack[SimulateOptions]) -> pd.DataFrame:
        """Draw `n` rows from the fitted population. See `esemfit.simulate`."""
        table: pd.DataFrame = self._run("simulate", options)[0].compute_tables()["data"]
        return table

    @overload
    def scores(self, data: "pl.DataFrame", **options: Unpack[ScoringOptions]) -> "pl.DataFrame": ...  # type: ignore[overload-overlap]
    @overload
    def scores(self, data: Data, **options: Unpack[ScoringOptions]) -> pd.DataFrame: ...
    def scores(self, data: Data, **options: Unpack[ScoringOptions]) -> Any:
        """Return the factor scores of each row of `data`, which is read with the fit's missing codes and levels.

        The result has the index of a pandas frame, and is a Polars frame if `data` is one.

        Examples:
            >>> esemfit.fit(cfa, data).scores(data.tail(100)).columns.tolist()
            ['visual', 'textual', 'speed']
        """
        response, _ = self._run("scores", {**self._select_coding_options(), **options}, data=data)
        return convert_scores(response, data)

    def _select_options(self, *names: str) -> dict[str, Any]:
        """Return those of the options `names` that the call of this fit specified."""
        return {} if self._record is None else self._record.select_options(names)

    def _select_coding_options(self) -> dict[str, Any]:
        """Return the options that recoded the data, which a rotated fit shares with the original."""
        models = [] if self._record is None else self._record.models
        for _, model in models:
            if isinstance(model, Fit):
                return model._select_coding_options()
        return self._select_options(*_CODING_OPTIONS)

    def _run(self, procedure: str, options: Mapping[str, Any], **arguments: Any) -> tuple[_native.Response, CallRecord]:
        return run_procedure(procedure, {**self._select_options("threads"), **options}, [("fit", self)], **arguments)

    def _run_report(self, options: Mapping[str, Any]) -> _native.Response:
        return self._run("report", {**self._select_options(*_REPORT_OPTIONS), **options}, issues_warnings=False)[0]

    def _restore_native(self) -> _native.Fit:
        if self._requires_refit and self._record is not None:
            refit = None
            with suppress(EsemError):
                refit = dict(self._record.repeat().list_fits()).get(self._name)
            self._requires_refit = False
            if refit is not None and _have_equal_estimates(refit, self._native):
                self._native = refit
            else:
                issue_warning(
                    "refitting did not reproduce the pickled estimates, because a file or the package has changed; "
                    "the fit keeps those estimates but has no rows, like one from `esemfit.load`"
                )
        return self._native

    def __getstate__(self) -> dict[str, Any]:
        try:
            saved_json = self._native.to_saved_json()
        except EsemError:
            # JSON cannot hold estimates that are not finite, so unpickling refits the model at once.
            saved_json = None
        return {"saved_json": saved_json, "record": self._record, "name": self._name}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._record = state["record"]
        self._name = state["name"]
        self._requires_refit = state["saved_json"] is not None
        if self._requires_refit:
            self._native = _native.Fit.from_saved_json(state["saved_json"])
        else:
            self._native = dict(state["record"].repeat().list_fits())[self._name]

    def __repr__(self) -> str:
        chisq = self.indices.get("chisq")
        test = "no test statistic" if chisq is None else f"chisq={chisq:.3f}, df={self.indices['df']}"
        return f"<esemfit.Fit: {self.estimator}, n={self.n}, {test if self.converged else 'not converged'}>"

    def __str__(self) -> str:
        return str(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


class Result:
    """The result of a procedure, whose fields are attributes and items. `keys()` lists them.

    The fields are the keys of the command's JSON and the procedure's tidy tables. A table is a pandas frame, in which
    a nested record has a column for each field, such as `fit_chisq`.

    Examples:
        >>> result = esemfit.power(df=24, n=301)
        >>> result.required_n == result["required_n"]
        True
    """

    def __init__(self, response: _native.Response, record: CallRecord) -> None:
        self._response = response
        self._record = record

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return self._response.compute_values() | self._response.compute_tables()

    @cached_property
    def _json(self) -> str:
        return self._response.to_json()

    @cached_property
    def _report(self) -> Report:
        return Report(self._response.create_report())

    @cached_property
    def fits(self) -> dict[str, Fit]:
        """The fitted models of `compare`, `invariance`, `models` or `search`, by name."""
        given_fits = {name: model for name, model in self._record.models if isinstance(model, Fit)}
        fits = self._response.list_fits()
        return {name: given_fits.get(name) or Fit(native, self._record, name) for name, native in fits}

    @property
    def figures(self) -> list[Figure]:
        """The figures of the report."""
        return self._report.figures

    def report(self) -> Report:
        """Return the report that `print(result)` shows."""
        return self._report

    def keys(self) -> list[str]:
        """Return the names of the fields."""
        return list(self._fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that the command prints for this result."""
        return dict(json.loads(self._json))

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(f"the result has no field `{name}`; see `keys()`", name=name, obj=self)
        return self._fields[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("_fields", "_json", "_report", "fits")}

    def __repr__(self) -> str:
        return str(self._report)

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


def create_fit(response: _native.Response, record: CallRecord) -> Fit:
    """Return the only fit of `response`."""
    [(name, native)] = response.list_fits()
    return Fit(native, record, name)


def convert_model(model: object, argument: str, name: str | None = None) -> tuple[str, Any]:
    """Return syntax, a path or a fit as an input called `name`. Errors name it as `argument`."""
    if isinstance(model, os.PathLike):
        return name or argument, convert_path(model)
    if isinstance(model, str | Fit):
        return name or argument, model
    raise ArgumentError(f"`{argument}`: expected a string, a pathlib.Path or a Fit, got {type(model).__name__}")


def convert_optional_model(model: object, argument: str) -> NamedInputs:
    """Return a list of the converted `model`, which is empty for `None`."""
    return [] if model is None else [convert_model(model, argument)]


def convert_scores(response: _native.Response, data: object) -> Any:
    """Return the scores as a frame that aligns with `data`."""
    scores = response.compute_tables()["scores"]
    if is_polars_frame(data):
        import polars as pl

        return pl.DataFrame([pl.Series(name, column.tolist()) for name, column in scores.items()]).fill_nan(None)
    if isinstance(data, pd.DataFrame):
        scores.index = data.index
    return scores


def _have_equal_estimates(first: _native.Fit, second: _native.Fit) -> bool:
    first_estimates = first.compute_field("coefficients")
    second_estimates = second.compute_field("coefficients")
    return first_estimates.keys() == second_estimates.keys() and all(
        math.isclose(value, second_estimates[name], rel_tol=_REFIT_TOLERANCE, abs_tol=_REFIT_TOLERANCE)
        for name, value in first_estimates.items()
    )
