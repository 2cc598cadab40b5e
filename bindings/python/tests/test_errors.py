"""Exceptions and warnings."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import CFA, ESEM, HEYWOOD_MODEL, ITEMS

import esemfit


def create_circular_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimater": "ml"}, "no option `estimater`; the nearest is `estimator`"),
        ({"estimator": "mll"}, "`estimator`: .*mll"),
        ({"std_lv": "yes"}, "`std_lv`: .*boolean"),
        ({"seed": -1}, "`seed`: .*non-negative integer"),
        ({"threads": 0}, "`threads`: "),
        ({"epsilon": float("nan")}, "`epsilon`: .*finite"),
        ({"group": object()}, "`group`: .*got object"),
        ({"ordered": create_circular_list()}, "`ordered`: "),
        ({"group": "\ud800"}, "`group`: "),
        ({"progress": "yes"}, "`progress`: "),
        ({"names": ITEMS}, "`names`: "),
        ({"uncorrelated_repeats": True}, "`uncorrelated_repeats`: this option requires `repeated`"),
        ({"target": pd.DataFrame({"f1": [0.0]})}, "`target`: "),
    ],
)
def test_invalid_option_is_named(data, options, message):
    with pytest.raises(esemfit.ArgumentError, match=message) as error:
        esemfit.fit(CFA, data, **options)
    assert isinstance(error.value, TypeError)


@pytest.mark.parametrize(
    ("invalid_data", "message"),
    [
        (None, "`data`: "),
        ([[1, 2], [3, 4]], "`data`: .*got list"),
        (pl.LazyFrame({"x1": [1]}), "`data`: .*got LazyFrame"),
        (np.zeros(3), "2 dimensions"),
        (np.zeros((3, 9)), "`names`: .*9 columns"),
        ({"x1": 1.0}, "column `x1`: expected a one-dimensional sequence"),
        (esemfit.Moments(np.zeros((2, 3)), 10), "square"),
        (esemfit.Moments(pd.DataFrame({"a": [1.0]}), 1.5), "`n`: "),
        (esemfit.Moments(pd.DataFrame(np.eye(2), ["b", "a"], ["a", "b"]), 10), "same order"),
    ],
)
def test_invalid_data_is_argument_error(invalid_data, message):
    with pytest.raises(esemfit.ArgumentError, match=message):
        esemfit.fit(CFA, invalid_data)


@pytest.mark.parametrize(
    ("model", "error_type", "message"),
    [
        (3, esemfit.ArgumentError, "`model`: .*got int"),
        ("f =~ x1 +* x2", esemfit.ModelSyntaxError, "line 1"),
        ("f =~ x1 + x2 + x33", esemfit.EsemError, "x33"),
        ("f =~ x1 + x2", esemfit.ModelError, "degrees of freedom are negative"),
        (Path("absent.lav"), esemfit.FileError, "absent.lav"),
    ],
)
def test_invalid_model_has_typed_error(data, model, error_type, message):
    with pytest.raises(error_type, match=message):
        esemfit.fit(model, data)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda frame: frame.assign(x1=1.0), "x1"),
        (lambda frame: frame.assign(x1=np.inf), "x1"),
        (lambda frame: frame.assign(x1="text"), "x1"),
        (lambda frame: frame.assign(x1=pd.Timestamp("2020-01-01")), "`x1`: its type is not supported"),
        (lambda frame: pd.concat([frame, frame["x1"]], axis=1), "x1"),
        (lambda frame: frame.head(0), "rows"),
        (lambda frame: dict(frame) | {"x2": [1.0]}, "x2"),
    ],
)
def test_invalid_column_is_named(data, corrupt, message):
    with pytest.raises(esemfit.EsemError, match=message):
        esemfit.fit(CFA, corrupt(data))


def test_remedy_is_python_syntax(data):
    data.loc[:4, "x1"] = -99
    with pytest.raises(esemfit.DataError, match="`keep_outliers=True`") as error:
        esemfit.fit(CFA, data)
    assert "option `" not in str(error.value)


def test_hyphen_is_file_and_not_standard_input():
    with pytest.raises(esemfit.FileError):
        esemfit.fit(CFA, "-")


def test_unknown_index_is_lookup_error(cfa_fit):
    with pytest.raises(esemfit.NotFoundError, match="rmsae"):
        cfa_fit.cutoffs(indices="rmsae")


def test_inadmissible_solution_warns_once_at_caller(data):
    with pytest.warns(esemfit.InadmissibleWarning, match="negative") as warnings:
        fit = esemfit.fit(HEYWOOD_MODEL, data)
    assert {warning.filename for warning in warnings} == {__file__}
    assert not fit.admissible
    assert str(warnings[0].message) in fit.diagnostics["message"].tolist()
    assert "negative" in str(fit)


def test_nonconvergence_warns_and_dependent_results_fail():
    # One negative correlation among three indicators has no solution with a positive factor variance.
    correlations = pd.DataFrame([[1, 0.4, 0.4], [0.4, 1, -0.2], [0.4, -0.2, 1]], columns=["a", "b", "c"])
    with pytest.warns(esemfit.EsemWarning) as warnings:
        fit = esemfit.fit("f =~ a + b + c", correlations, cov=True, n=200, std_lv=True)
    assert esemfit.ConvergenceWarning in [warning.category for warning in warnings]
    assert not fit.converged
    assert fit.indices == {}
    assert "not converged" in repr(fit)
    with pytest.raises(esemfit.ConvergenceError):
        _ = fit.modindices


def test_fit_rejects_options_of_refitting(esem_fit, data):
    with pytest.raises(esemfit.ArgumentError, match="fixed"):
        esem_fit.bootstrap(estimator="ml")
    with pytest.raises(esemfit.ArgumentError, match="two or more"):
        esemfit.compare(ESEM, data)
