"""Frames, arrays, matrices and files as data, against lavaan's results."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import CFA, DATA_DIRECTORY, ITEMS, assert_matches_lavaan, read_lavaan_model

import esemfit

LAVAAN_OPTIONS = {"estimator": "ml", "convention": "lavaan"}
ORDINAL_ITEMS = ["y1", "y2", "y3", "y6", "y7"]
# The labels are not in alphabetical order, and no item has the last.
LABELS = ["never", "rarely", "often", "always", "unused"]

CONVERTERS = {
    "pandas": lambda frame: frame,
    "pandas_nullable": lambda frame: frame.astype("Float64"),
    "pandas_float32": lambda frame: frame.astype("float32"),
    "pandas_objects": lambda frame: frame.astype(object).where(frame.notna(), None),
    "pandas_text": lambda frame: frame.astype("str"),
    "pandas_sparse": lambda frame: frame.astype(pd.SparseDtype(float)),
    "polars_nan": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "polars_null": lambda frame: pl.DataFrame(frame.to_dict("list")).fill_nan(None).cast(pl.Float32),
    "lists": lambda frame: frame.to_dict("list"),
    "series": dict,
    "structured_array": lambda frame: frame.to_records(index=False),
}
ARRAY_CONVERTERS = {
    "row_major": np.ascontiguousarray,
    "column_major": np.asfortranarray,
    "big_endian": lambda array: array.astype(">f8"),
    "masked": lambda array: np.ma.array(np.nan_to_num(array, nan=5), mask=np.isnan(array)),
}


@pytest.fixture
def incomplete():
    return pd.read_csv(DATA_DIRECTORY / "hs_missing.csv")[ITEMS]


@pytest.mark.parametrize("converter", CONVERTERS)
def test_missing_values_in_tables(incomplete, converter):
    fit = esemfit.fit(CFA, CONVERTERS[converter](incomplete), **LAVAAN_OPTIONS)
    assert_matches_lavaan(fit, "missing/cfa-fiml")


@pytest.mark.parametrize("converter", ARRAY_CONVERTERS)
def test_missing_values_in_arrays(incomplete, converter):
    fit = esemfit.fit(CFA, ARRAY_CONVERTERS[converter](incomplete.to_numpy()), names=ITEMS, **LAVAAN_OPTIONS)
    assert_matches_lavaan(fit, "missing/cfa-fiml")


@pytest.mark.parametrize("codes", [-99, ["-99"], {"x1:x9": [-98, -99]}])
def test_missing_codes(incomplete, codes):
    assert_matches_lavaan(esemfit.fit(CFA, incomplete.fillna(-99), na=codes, **LAVAAN_OPTIONS), "missing/cfa-fiml")


def test_public_accessor_of_pandas_gives_same_columns(incomplete, monkeypatch):
    monkeypatch.delattr(pd.DataFrame, "_get_column_array")
    assert_matches_lavaan(esemfit.fit(CFA, incomplete, **LAVAAN_OPTIONS), "missing/cfa-fiml")


def read_labelled_columns():
    columns = pd.read_csv(DATA_DIRECTORY / "mixed.csv").to_dict("list")
    return columns | {item: [LABELS[value - 1] for value in columns[item]] for item in ORDINAL_ITEMS}


def create_pandas_categoricals(columns):
    return pd.DataFrame(columns).astype(dict.fromkeys(ORDINAL_ITEMS, pd.CategoricalDtype(LABELS, ordered=True)))


def create_polars_enums(columns):
    return pl.DataFrame(columns, schema_overrides=dict.fromkeys(ORDINAL_ITEMS, pl.Enum(LABELS)))


@pytest.mark.parametrize("create_frame", [create_pandas_categoricals, create_polars_enums])
def test_ordered_categoricals_are_ordinal_items(create_frame):
    model = read_lavaan_model("ordinal/cfa-mixed")
    columns = read_labelled_columns()
    assert_matches_lavaan(esemfit.fit(model, create_frame(columns), convention="lavaan"), "ordinal/cfa-mixed")
    columns["y2"][:7] = [None] * 7
    with pytest.warns(esemfit.EsemWarning, match="7 rows"):
        assert esemfit.fit(model, create_frame(columns), missing="listwise").n == 493


def test_integer_columns_are_ordinal_by_option():
    frame = pl.read_csv(DATA_DIRECTORY / "mixed.csv")
    fit = esemfit.fit(
        read_lavaan_model("ordinal/cfa-mixed"), frame, ordered=pd.Index(ORDINAL_ITEMS), convention="lavaan"
    )
    assert_matches_lavaan(fit, "ordinal/cfa-mixed")


SCHOOLS = ["Grant-White", "Pasteur"]


@pytest.mark.parametrize(
    "dtype",
    [
        "str",
        object,
        "category",
        pd.CategoricalDtype(SCHOOLS, ordered=True),
        pl.String,
        pl.Categorical,
        pl.Enum(SCHOOLS),
    ],
    ids=str,
)
def test_group_labels(data, dtype):
    if isinstance(dtype, pl.DataType | type(pl.String)):
        frame = pl.read_csv(DATA_DIRECTORY / "hs.csv").cast({"school": dtype})
    else:
        frame = data.astype({"school": dtype})
    fit = esemfit.fit(CFA, frame, group="school", equal="loadings", **LAVAAN_OPTIONS)
    assert_matches_lavaan(fit, "groups/cfa-metric")
    assert fit.groups["label"].tolist() == ["Pasteur", "Grant-White"]


def test_covariance_matrix():
    model = read_lavaan_model("core/cfa-covariance-input")
    path = DATA_DIRECTORY / "ability_cov.csv"
    matrix = pd.read_csv(path)
    for data, options in [
        (path, {"cov": True, "n": 112}),
        (matrix, {"cov": True, "n": 112}),
        (esemfit.Moments(pl.read_csv(path), n=112), {}),
        (esemfit.Moments(matrix.to_numpy(), n=np.int64(112)), {"names": matrix.columns}),
    ]:
        assert_matches_lavaan(esemfit.fit(model, data, convention="lavaan", **options), "core/cfa-covariance-input")


def test_moments_of_groups(data):
    groups = {
        label: esemfit.Moments(rows[ITEMS].cov(), len(rows), means=rows[ITEMS].mean()[::-1])
        for label, rows in data.groupby("school", sort=False)
    }
    fit = esemfit.fit(CFA, groups, equal="loadings", **LAVAAN_OPTIONS)
    assert_matches_lavaan(fit, "groups/cfa-metric")
    intercepts = fit.parameters.query("group == 1 and op == '~1' and lhs == 'x1'")
    assert intercepts["est"].item() == pytest.approx(data.query("school == 'Pasteur'")["x1"].mean())


@pytest.mark.parametrize("read_target", [lambda path: path, pd.read_csv, pl.read_csv])
def test_rotation_target(data, read_target):
    target = read_target(DATA_DIRECTORY / "lavaan/core/efa3-target/target.csv")
    fit = esemfit.fit(read_lavaan_model("core/efa3-target"), data, target=target, **LAVAAN_OPTIONS)
    assert_matches_lavaan(fit, "core/efa3-target")


def test_file_equals_frame(cfa_fit):
    assert esemfit.fit(CFA, str(DATA_DIRECTORY / "hs.csv")).indices == cfa_fit.indices


def test_unused_columns_may_have_any_type(data, cfa_fit):
    data["date"] = pd.Timestamp("2020-01-01")
    data[0] = [[1, 2]] * len(data)
    assert esemfit.fit(CFA, data).indices == cfa_fit.indices


def test_names_match_in_either_unicode_form(data, cfa_fit):
    fit = esemfit.fit(CFA.replace("x1", "\u00e9"), data.rename(columns={"x1": "e\u0301"}))
    assert fit.indices["chisq"] == pytest.approx(cfa_fit.indices["chisq"])
