"""The steps of docs/guides/tutorial.md, with the numbers of the command."""

import pytest
from support import COMMAND_OUTPUTS, assert_contains, assert_matches_command

import esemfit


def test_confirmatory_fit(cfa_fit):
    expected = COMMAND_OUTPUTS["cfa"]
    assert_contains(cfa_fit.indices, expected["fit"])
    assert_contains(cfa_fit.leading, expected["leading"])
    assert list(cfa_fit.parameters.columns) == list(expected["parameters"][0])
    assert cfa_fit.parameters["est"][:12].tolist() == pytest.approx([row["est"] for row in expected["parameters"]])
    assert round(cfa_fit.indices["chisq_scaled"], 1) == 87.1
    assert cfa_fit.indices["df"] == 24
    assert round(cfa_fit.leading["cfi"], 3) == 0.930
    assert round(cfa_fit.leading["rmsea"], 3) == 0.093


def test_assessment(cfa_fit):
    with pytest.warns(esemfit.EsemWarning, match="level 2"):
        assessment = cfa_fit.assess()
    assert_matches_command(assessment, "assess")
    assert assessment.verdict == {"kind": "poor"}
    assert assessment.cutoffs.columns[:3].tolist() == ["level", "index", "cutoff"]


def test_modification_indices(cfa_fit):
    largest = cfa_fit.modindices.nlargest(1, "mi").iloc[0]
    assert largest[["lhs", "op", "rhs"]].tolist() == ["visual", "=~", "x9"]
    expected = [row["mi"] for row in COMMAND_OUTPUTS["cfa"]["modindices"]]
    assert cfa_fit.modindices["mi"][:12].tolist() == pytest.approx(expected)


def test_exploratory_fit(esem_fit):
    assert_matches_command(esem_fit, "esem")
    assert round(esem_fit.indices["chisq_scaled"], 1) == 23.9
    assert esem_fit.indices["df"] == 12
    assert esem_fit.standardised_loadings.loc["x5", "textual"] > 0.85
    assert_matches_command(esem_fit.rotate("quartimin"), "quartimin")


def test_comparison(cfa_fit, esem_fit):
    assert_matches_command(esemfit.compare([cfa_fit, esem_fit]), "compare")


def test_write_up(esem_fit, tmp_path):
    esem_fit.write_up().save(tmp_path / "hs.html")
    page = (tmp_path / "hs.html").read_text()
    assert "<svg" in page
    assert f"{esem_fit.indices['chisq_scaled']:.2f}" in page
