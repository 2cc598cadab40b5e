"""The keyword arguments of each procedure, as types for editors and type checkers.

A keyword is the command's flag with `_` for `-`, and `None` selects its default. The library validates the keywords,
so these classes have no effect at run time. Where a list is expected, one value denotes a list of one.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import pandas as pd

from ._inputs import FilePath
from ._progress import ProgressCallback

if TYPE_CHECKING:
    import polars as pl

Names: TypeAlias = str | Sequence[str] | None
Counts: TypeAlias = int | Sequence[int] | None
Numbers: TypeAlias = float | Sequence[float] | None
Codes: TypeAlias = str | float | Sequence[str | float]


class RunOptions(TypedDict, total=False):
    """The options of every procedure.

    Attributes:
        seed: The seed of all random choices (default: 1, or the seed of a fit or design).
        threads: The number of threads, on which no result depends (default: all cores).
        progress: Whether to draw a progress bar on standard error (default: in a terminal or notebook), or a function
            that receives the task's name, the completed count and the total.
    """

    seed: int | None
    threads: int | None
    progress: bool | ProgressCallback | None


class ReaderOptions(RunOptions, total=False):
    """The options for reading data.

    Attributes:
        cov: Whether the data are a covariance or correlation matrix of `n` cases.
        na: Further missing codes, for all columns or as a mapping from columns to codes.
        keep_outliers: Whether to accept values that look like missing codes.
        names: The column names of an array, or of a file without a header.
        levels: Response labels from lowest to highest, which are read as 1, 2 and so on.
    """

    cov: bool
    n: Counts
    next_group: FilePath | Sequence[FilePath] | None
    na: Codes | Mapping[str, Codes] | None
    keep_outliers: bool
    names: Sequence[str] | None
    encoding: str | None
    levels: Sequence[str] | None
    delimiter: str | None
    decimal: str | None
    sheet: str | int | None
    skip: Counts


class RotationOptions(RunOptions, total=False):
    """The settings of a rotation.

    Attributes:
        block_rotation: A mapping from an exploratory block to its own criterion.
        target: A frame of items by factors, in which a missing value is unspecified, or a CSV file.
    """

    block_rotation: Mapping[str, str] | Names
    target: "pd.DataFrame | pl.DataFrame | FilePath | None"
    epsilon: float | None
    gamma: float | None
    kappa: float | None
    orthogonal: bool
    kaiser: bool
    rotation_starts: int | None


class AnalysisOptions(ReaderOptions, RotationOptions, total=False):
    """The options of every procedure that fits a model.

    Attributes:
        estimator: ml, mlm, mlr, gls, uls, wls, dwls, wlsmv or ulsmv (default: mlr; wlsmv for ordinal items).
        ordered: The ordinal items, or "all". Ordered categoricals are always ordinal.
        missing: fiml, impute, pairwise or listwise.
        group: The column whose values define the groups.
        equal: The parameters that are equal across groups, such as ["loadings", "intercepts"].
        partial: The parameters that are exempt from `equal`, such as "x3 ~ 1".
        rotation: The criterion of exploratory blocks (default: geomin).
    """

    estimator: str | None
    ordered: Names
    repeated: Names | Sequence[Sequence[str]]
    parameterization: str | None
    missing: str | None
    uncorrelated_repeats: bool
    defaults: str | None
    uncorrelated_factors: bool
    means: bool
    std_lv: bool
    weights: str | None
    cluster: str | None
    strata: str | None
    imputation: str | None
    auxiliary: Names
    group: str | None
    group_order: Sequence[str | int] | None
    equal: Names
    partial: Names
    convention: str | None
    unbounded: bool
    extraction_starts: int | None
    rotation: str | None


class ReportOptions(RunOptions, total=False):
    """The options of `Fit.report` and `Fit.write_up`."""

    details: bool
    modindices: bool
    tests: bool
    no_cutoffs: bool


class FitOptions(AnalysisOptions, ReportOptions, total=False):
    """The options of `fit`."""


class RotateOptions(RotationOptions, ReportOptions, total=False):
    """The options of `Fit.rotate`."""


class CutoffOptions(RunOptions, total=False):
    """The options of `Fit.cutoffs`."""

    method: str | None
    replications: int | None
    rule: str | int | None
    indices: Names
    max_level: int | None
    alpha: float | None
    distribution: str | None
    undeflated: bool


class CutoffsOptions(CutoffOptions, AnalysisOptions, total=False):
    """The options of `cutoffs`."""


class AssessmentOptions(CutoffOptions, total=False):
    """The options of `Fit.assess`."""

    details: bool


class AssessOptions(AssessmentOptions, AnalysisOptions, total=False):
    """The options of `assess`, which include the statistics of a published fit."""

    chisq: float | None
    df: int | None
    baseline_chisq: float | None
    baseline_df: int | None
    cfi: float | None
    tli: float | None
    rmsea: float | None
    srmr: float | None
    items: int | None
    factors: int | None
    npar: int | None
    groups: int | None


class CompareOptions(AnalysisOptions, total=False):
    """The options of `compare`."""

    test: str | None


class InvarianceOptions(AnalysisOptions, total=False):
    """The options of `invariance`."""

    steps: Names
    permutations: int | None
    show: str | None


class ResamplingOptions(RunOptions, total=False):
    """The options of `Fit.bootstrap`."""

    replications: int | None
    confidence: float | None
    admissible_only: bool


class BootstrapOptions(ResamplingOptions, AnalysisOptions, total=False):
    """The options of `bootstrap`."""


class RewritingOptions(RunOptions, total=False):
    """The options of `Fit.within_cfa`."""

    blocks: Names
    anchors: Names


class WithinCfaOptions(RewritingOptions, AnalysisOptions, total=False):
    """The options of `within_cfa`."""


class PowerOptions(RunOptions, total=False):
    """The options of `power`."""

    df: int
    n: int | None
    rmsea0: float | None
    rmsea1: float | None
    alpha: float | None
    power: float | None
    groups: int | None
    items: int | None
    npar: int | None
    convention: str | None


class FactorsOptions(AnalysisOptions, total=False):
    """The options of `factors`."""

    items: Names
    replications: int | None
    max_factors: int | None


class SearchOptions(AnalysisOptions, total=False):
    """The options of `search`."""

    method: str | None
    criterion: str | None
    steps: int | None
    kinds: Names
    candidates: Names
    across_groups: bool
    unscreened: bool
    folds: int | None
    hold_out: float | None
    no_validation: bool


class ScoringOptions(ReaderOptions, total=False):
    """The options of `Fit.scores`."""

    method: str | None
    id: Names
    se: bool


class ScoresOptions(ScoringOptions, AnalysisOptions, total=False):
    """The options of `scores`."""


class SimulateOptions(RunOptions, total=False):
    """The options of `simulate`."""

    n: Counts
    condition: int | None
    means: Numbers
    skewness: float | None
    kurtosis: float | None
    shaped_items: Names
    categories: int | None
    proportions: Numbers
    thresholds: Numbers
    ordinal_items: Names
    missing_rate: float | None
    missing_mechanism: str | None
    missing_cause: str | None
    missing_items: Names
    cluster_size: int | None


class StudyOptions(RunOptions, total=False):
    """The options of `study`."""

    out: FilePath | None
    replications: int | None
    shard: str | None
    each_replication: bool
    check: bool


class MergeOptions(RunOptions, total=False):
    """The options of `merge`."""

    out: FilePath
