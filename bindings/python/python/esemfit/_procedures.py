"""One function for each procedure of the library."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack, overload

import pandas as pd

from . import _native
from ._call import NamedInputs, run_procedure
from ._inputs import Data, FilePath, convert_columns, convert_path, is_path
from ._results import Fit, Result, convert_model, convert_optional_model, convert_scores, create_fit
from .options import (
    AnalysisOptions,
    AssessOptions,
    BootstrapOptions,
    CompareOptions,
    CutoffsOptions,
    FactorsOptions,
    FitOptions,
    InvarianceOptions,
    MergeOptions,
    PowerOptions,
    ScoresOptions,
    SearchOptions,
    SimulateOptions,
    StudyOptions,
    WithinCfaOptions,
)

if TYPE_CHECKING:
    import polars as pl

Source: TypeAlias = str | os.PathLike[str]
"""Text as a string, or the file that holds it as a `pathlib.Path`."""

Model: TypeAlias = Source | Fit


def fit(model: Source, data: Data, **options: Unpack[FitOptions]) -> Fit:
    """Fit a model to data.

    Args:
        model: Syntax as in lavaan, or a `pathlib.Path` to it.
        data: A pandas or Polars frame, a NumPy array with `names`, a mapping of columns, `Moments`, or the path of a
            CSV, Excel, SPSS or Stata file. Ordered categoricals are ordinal items.
        **options: The estimator, groups, rotation and so on; see `esemfit.options.AnalysisOptions`.

    Raises:
        EsemError: If no result is possible. A fit that does not converge is returned, with a warning.

    Examples:
        >>> fit = esemfit.fit("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6", data, group="school")
        >>> fit.indices["df"]
        16
        >>> fit.parameters.loc[1, ["lhs", "op", "rhs"]].tolist()
        ['visual', '=~', 'x2']
    """
    return create_fit(*run_procedure("fit", options, [convert_model(model, "model")], data))


def load(path: FilePath) -> Fit:
    """Read a fit that `Fit.save`, the command or the R package wrote. It has no rows, so it cannot be bootstrapped.

    Examples:
        >>> esemfit.fit(cfa, data).save(directory / "fit.json")
        >>> esemfit.load(directory / "fit.json").n
        301
    """
    return Fit(_native.Fit.load(path))


def assess(
    model: Model | None = None,
    data: "Data | None" = None,
    *,
    rival: Model | None = None,
    **options: Unpack[AssessOptions],
) -> Result:
    """Judge the fit of a model, from its data or from a publication.

    Args:
        model: A fit, syntax with `data`, or syntax with standardised values and the option `n`.
        data: The rows. Without a model, a table with a row of statistics for each published fit.
        rival: The alternative model of `method="roc"`.
        **options: The settings of the simulation, or the published statistics.

    Returns:
        The `verdict`, its `summary` in words, the table `cutoffs` and the table `residuals`, among other fields.

    Examples:
        >>> assessment = esemfit.assess(chisq=85.306, df=24, n=301)
        >>> round(assessment.t_size_rmsea, 3)
        0.114
    """
    inputs = convert_optional_model(model, "model")
    return Result(*run_procedure("assess", options, inputs, data, convert_optional_model(rival, "rival")))


def cutoffs(
    model: Model, data: "Data | None" = None, *, rival: Model | None = None, **options: Unpack[CutoffsOptions]
) -> Result:
    """Simulate cutoffs of fit indices for one model and sample size. The arguments are those of `assess`.

    Returns:
        The table `cutoffs`, with a row for each level of misfit and index, and the `observed` indices.

    Examples:
        >>> result = esemfit.cutoffs(cfa, data, method="null", replications=100)
        >>> result.cutoffs["index"].tolist()
        ['chisq', 'cfi', 'tli', 'rmsea', 'srmr']
    """
    inputs = [convert_model(model, "model")]
    return Result(*run_procedure("cutoffs", options, inputs, data, convert_optional_model(rival, "rival")))


def compare(
    models: Sequence[Model] | Mapping[str, Model], data: "Data | None" = None, **options: Unpack[CompareOptions]
) -> Result:
    """Compare models by fit indices and information criteria, and test each against the one before it.

    Args:
        models: Two or more fits, or syntaxes with `data`. A mapping names them.
        data: The rows, if the models are not yet fitted.
        **options: The difference test, and how the models are fitted.

    Returns:
        The table `models`, and the `fits`.

    Examples:
        >>> comparison = esemfit.compare({"cfa": cfa, "esem": esem}, data)
        >>> comparison.models["fit_df"].tolist()
        [24, 12]
    """
    return Result(*run_procedure("compare", options, _convert_models(models, "models", "model"), data))


def invariance(model: Source, data: Data, **options: Unpack[InvarianceOptions]) -> Result:
    """Test measurement invariance across groups (`group`) or occasions (`repeated`).

    Returns:
        The table `models` with a row for each step, the `first_failure`, and the `fits` by step.

    Examples:
        >>> result = esemfit.invariance(cfa, data, group="school", steps=["metric"])
        >>> result.fits["metric"].indices["df"]
        54
    """
    return Result(*run_procedure("invariance", options, [convert_model(model, "model")], data))


def bootstrap(model: Model, data: "Data | None" = None, **options: Unpack[BootstrapOptions]) -> Result:
    """Compute percentile intervals of all estimates, from rows drawn with replacement.

    Returns:
        The table `parameters`, and the counts of `used` and `failed` replicates.

    Examples:
        >>> esemfit.bootstrap(cfa, data, replications=200).parameters["ci_lower"].notna().any().item()
        True
    """
    return Result(*run_procedure("bootstrap", options, [convert_model(model, "model")], data))


def within_cfa(model: Model, data: "Data | None" = None, **options: Unpack[WithinCfaOptions]) -> Result:
    """Write the confirmatory model that equals a fitted ESEM (ESEM-within-CFA).

    Returns:
        The syntax as `model`, and its `anchors`.

    Examples:
        >>> esemfit.fit(esemfit.within_cfa(esem, data).model, data).indices["df"]
        12
    """
    return Result(*run_procedure("within_cfa", options, [convert_model(model, "model")], data))


def power(**options: Unpack[PowerOptions]) -> Result:
    """Compute the power of a test of the RMSEA, and the number of cases that it requires.

    Examples:
        >>> esemfit.power(df=100).required_n
        132
    """
    return Result(*run_procedure("power", options))


def factors(data: Data, **options: Unpack[FactorsOptions]) -> Result:
    """Suggest the number of factors of the columns `items` (default: all), with a scree plot.

    Examples:
        >>> result = esemfit.factors(data, items="x1:x9", replications=100, max_factors=3)
        >>> len(result.figures)
        1
    """
    return Result(*run_procedure("factors", options, data=data))


def models(key: "Source | pd.DataFrame | pl.DataFrame", data: Data, **options: Unpack[AnalysisOptions]) -> Result:
    """Fit the CFA, the ESEM and their bifactor forms from an item key.

    Args:
        key: A frame or CSV file with the columns `item`, `factor` and optionally `reversed`, or the syntax of a CFA.
        data: The rows.
        **options: How the models are fitted.

    Returns:
        The table `models`, and the `fits`.

    Examples:
        >>> len(esemfit.models(cfa, data).models)
        4
    """
    converted = convert_model(key, "key") if is_path(key) else ("key", convert_columns(key, None, None, "key"))
    return Result(*run_procedure("models", options, [converted], data))


def search(
    model: Source,
    data: Data,
    *,
    against: Source | Sequence[Source] | Mapping[str, Source] = (),
    **options: Unpack[SearchOptions],
) -> Result:
    """Search for the parameters that a model lacks, and validate the result on held-out rows.

    Args:
        model: The initial model.
        data: The rows.
        against: Alternative models. If there are any, they and `model` are validated, and nothing is searched.
        **options: The strategy, the candidates and the validation.

    Returns:
        The table `added`, the selected syntax as `model`, the `validation`, and `fits["selected"]`.

    Examples:
        >>> esemfit.search(cfa, data, steps=1, no_validation=True).added.loc[0, ["lhs", "rhs"]].tolist()
        ['visual', 'x9']
    """
    rivals = _convert_models(against, "against", "alternative")
    return Result(*run_procedure("search", options, [convert_model(model, "model")], data, rivals))


@overload
def scores(model: Model, data: "pl.DataFrame", **options: Unpack[ScoresOptions]) -> "pl.DataFrame": ...  # type: ignore[overload-overlap]
@overload
def scores(model: Model, data: Data, **options: Unpack[ScoresOptions]) -> pd.DataFrame: ...
def scores(model: Model, data: Data, **options: Any) -> Any:
    """Return the factor scores of each row, as `Fit.scores` does. Syntax is first fitted to `data`.

    Examples:
        >>> esemfit.scores(cfa, data, se=True).shape
        (301, 6)
    """
    if isinstance(model, Fit):
        return model.scores(data, **options)
    return convert_scores(run_procedure("scores", options, [convert_model(model, "model")], data)[0], data)


def simulate(population: Model, **options: Unpack[SimulateOptions]) -> pd.DataFrame:
    """Draw `n` rows from syntax with values or from a fit, or draw one `condition` of a design.

    Examples:
        >>> esemfit.simulate("f =~ 0.8*x1 + 0.7*x2 + 0.6*x3", n=200, categories=5).shape
        (200, 3)
    """
    response, _ = run_procedure("simulate", options, [convert_model(population, "population")])
    table: pd.DataFrame = response.compute_tables()["data"]
    return table


def study(design: Source, **options: Unpack[StudyOptions]) -> Result:
    """Run a Monte Carlo study from a design in TOML. With `out`, the results are stored and a stopped run resumes.

    Returns:
        The tables `rates`, `indices` and `parameters`.

    Examples:
        >>> design = '''
        ... format = 2
        ... n = [100, 200]
        ... population = { factors = 2, items_per_factor = 4, correlation = 0.3 }
        ... model = [{ factors = 2 }]
        ... '''
        >>> esemfit.study(design, replications=10).rates["replications"].tolist()
        [10, 10]
    """
    return Result(*run_procedure("study", options, [convert_model(design, "design")]))


def merge(shards: Sequence[FilePath], **options: Unpack[MergeOptions]) -> Result:
    """Merge the directories that `study(..., shard="1/2", out=...)` and its other shards wrote into `out`."""
    directories = [shards] if is_path(shards) else shards
    return Result(*run_procedure("merge", options, [("shards", convert_path(path)) for path in directories]))


def list_options(procedure: str) -> dict[str, Any]:
    """Return the library's options of `procedure` with their defaults, which are `None` if they depend on the inputs.

    Examples:
        >>> esemfit.list_options("fit")["std_lv"]
        False
    """
    return dict(json.loads(_native.list_options(procedure)))


def _convert_models(models: object, argument: str, name_prefix: str) -> NamedInputs:
    """Name the models by their keys, or else by `name_prefix` and their positions."""
    if isinstance(models, Mapping):
        return [convert_model(model, argument, str(name)) for name, model in models.items()]
    sequence = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    return [convert_model(model, argument, f"{name_prefix} {number}") for number, model in enumerate(sequence, 1)]
