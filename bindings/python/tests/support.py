"""The paths, models and assertions that the tests share."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
DATA_DIRECTORY = ROOT / "tests/data"
MODEL_DIRECTORY = ROOT / "examples/models"
CFA = (MODEL_DIRECTORY / "hs_cfa.lav").read_text()
ESEM = (MODEL_DIRECTORY / "hs_esem.lav").read_text()
HEYWOOD_MODEL = "f =~ x1 + x2 + x4; g =~ x7 + x8"
ITEMS = [f"x{number}" for number in range(1, 10)]
COMMAND_OUTPUTS = json.loads(Path(__file__).with_name("command_outputs.json").read_text())


def assert_contains(actual, expected, path=""):
    """Assert that `actual` has every key and leading item of `expected`, with numbers equal to six digits."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-9), path
    else:
        assert actual == expected, path


def assert_matches_command(result, name):
    assert_contains(result.to_dict(), COMMAND_OUTPUTS[name], name)


def read_lavaan_model(case):
    return (DATA_DIRECTORY / "lavaan" / case / "model.lav").read_text()


def assert_matches_lavaan(fit, case):
    expected = json.loads((DATA_DIRECTORY / "lavaan" / case / "case.json").read_text())["expected"]
    assert fit.n == expected["n"]
    assert fit.indices["df"] == expected["fit"]["df"]
    assert fit.indices["chisq"] == pytest.approx(expected["fit"]["chisq"], abs=1e-3)
    estimates = fit.parameters.set_index(["group", "lhs", "op", "rhs"])["est"].to_dict()
    loadings = [row for row in expected["parameters"] if row["op"] in ("=~", "|")]
    assert loadings
    for row in loadings:
        assert estimates[row["group"], row["lhs"], row["op"], row["rhs"]] == pytest.approx(row["est"], abs=1e-3)
