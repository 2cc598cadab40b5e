"""Exploratory structural equation modelling (ESEM) and confirmatory factor analysis (CFA).

The examples in this package's docstrings assume the following names. `data` is a frame of Holzinger and Swineford's
scores `x1` to `x9` with the column `school`, `cfa` and `esem` are the syntaxes of two models with the factors `visual`,
`textual` and `speed`, and `directory` is a `pathlib.Path`.

Examples:
    >>> fit = esemfit.fit("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9", data)
    >>> round(fit.indices["chisq_scaled"], 1)
    87.1
"""

from . import _native, options
from ._errors import (
    ArgumentError,
    ConvergenceError,
    ConvergenceWarning,
    DataError,
    EsemError,
    EsemWarning,
    FileError,
    InadmissibleWarning,
    ModelError,
    ModelSyntaxError,
    NotFoundError,
    SimulationError,
)
from ._inputs import Moments
from ._procedures import (
    assess,
    bootstrap,
    compare,
    cutoffs,
    factors,
    fit,
    invariance,
    list_options,
    load,
    merge,
    models,
    power,
    scores,
    search,
    simulate,
    study,
    within_cfa,
)
from ._report import Figure, Report
from ._results import Fit, Result

__version__: str = _native.VERSION

__all__ = [
    "ArgumentError",
    "ConvergenceError",
    "ConvergenceWarning",
    "DataError",
    "EsemError",
    "EsemWarning",
    "Figure",
    "FileError",
    "Fit",
    "InadmissibleWarning",
    "ModelError",
    "ModelSyntaxError",
    "Moments",
    "NotFoundError",
    "Report",
    "Result",
    "SimulationError",
    "assess",
    "bootstrap",
    "compare",
    "cutoffs",
    "factors",
    "fit",
    "invariance",
    "list_options",
    "load",
    "merge",
    "models",
    "options",
    "power",
    "scores",
    "search",
    "simulate",
    "study",
    "within_cfa",
]

# Tracebacks and pickles name the public module, so that private modules can be renamed.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
