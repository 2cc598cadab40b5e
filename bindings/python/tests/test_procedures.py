"""Every procedure, against the command's results."""

import pandas as pd
import polars as pl
import pytest
from support import CFA, COMMAND_OUTPUTS, DATA_DIRECTORY, ESEM, ITEMS, MODEL_DIRECTORY, ROOT, assert_matches_command

import esemfit

pytestmark = pytest.mark.filterwarnings("ignore::esemfit.EsemWarning")

DESIGN = """
format = 2
replications = 5
n = [100, 200]
population = { factors = 2, items_per_factor = 4, correlation = 0.3 }
model = [{ factors = [1, 2] }]
"""


def test_fit_computes_every_field_of_the_library(esem_fit):
    for name in esemfit._native.Fit.list_fields():
        value = getattr(esem_fit, "indices" if name == "fit" else name)
        assert (value is None) == (name in ("reference_group", "sampling_design")), name
    assert list(esem_fit.coefficients) == esem_fit.parameter_covariance.index.tolist()
    assert esem_fit.loadings.index.tolist() == ITEMS


def test_fit_options_select_report_content(data):
    fit = esemfit.fit(CFA, data, modindices=True, tests=True)
    assert_matches_command(fit, "cfa")
    assert set(fit.indices) > set(COMMAND_OUTPUTS["cfa"]["fit"])


def test_matrices_of_groups_are_keyed_by_label(data):
    fit = esemfit.fit(CFA, data, group="school")
    assert list(fit.loadings) == ["Pasteur", "Grant-White"]
    assert fit.groups["n"].tolist() == [156, 145]


def test_assess_published_statistics():
    assert_matches_command(esemfit.assess(chisq=85.306, df=24, n=301), "published")
    table = pd.read_csv(ROOT / "examples/published_results.csv")
    expected = COMMAND_OUTPUTS["published"]["t_size_rmsea"]
    assert esemfit.assess(data=table).rows["t_size_rmsea"][0] == pytest.approx(expected)


def test_cutoffs(data, cfa_fit):
    options = {"method": "null", "replications": 100, "seed": 7}
    assert_matches_command(esemfit.cutoffs(CFA, data, **options), "cutoffs")
    assert_matches_command(cfa_fit.cutoffs(threads=1, **options), "cutoffs")


def test_cutoffs_against_rival(data, cfa_fit):
    rival = esemfit.fit(MODEL_DIRECTORY / "hs_revised.lav", data)
    assert cfa_fit.cutoffs(method="roc", rival=rival, replications=100).cutoffs["auc"].max() > 0.9


def test_compare_fits_named_syntaxes(data):
    comparison = esemfit.compare({"cfa": CFA, "esem": ESEM}, data)
    assert_matches_command(comparison, "compare")
    assert comparison.models["name"].tolist() == list(comparison.fits) == ["cfa", "esem"]
    assert comparison.models["df_diff"].tolist() == [pd.NA, 12]


def test_invariance(data):
    result = esemfit.invariance(CFA, data, group="school", steps=["metric", "scalar"])
    assert_matches_command(result, "invariance")
    assert result.models["fit_df"].tolist() == [fit.indices["df"] for fit in result.fits.values()] == [48, 54, 60]


def test_bootstrap(data, cfa_fit):
    assert_matches_command(esemfit.bootstrap(CFA, data, replications=50), "bootstrap")
    assert_matches_command(cfa_fit.bootstrap(replications=50), "bootstrap")


def test_within_cfa(data, esem_fit):
    result = esem_fit.within_cfa()
    assert_matches_command(result, "within_cfa")
    assert esemfit.fit(result.model, data).indices["chisq"] == pytest.approx(esem_fit.indices["chisq"], abs=1e-3)


def test_power():
    assert_matches_command(esemfit.power(df=24, n=301), "power")


def test_factors(data):
    assert_matches_command(esemfit.factors(data[ITEMS], replications=100, max_factors=3), "factors")


def test_models(data):
    assert_matches_command(esemfit.models(pd.read_csv(MODEL_DIRECTORY / "hs_key.csv"), data), "models")


def test_search(data):
    result = esemfit.search(CFA, data, steps=1, folds=2)
    assert_matches_command(result, "search")
    assert result.fits["selected"].indices["df"] == 23


def test_search_validates_alternatives(data):
    result = esemfit.search(CFA, data, against={"revised": MODEL_DIRECTORY / "hs_revised.lav"}, folds=2)
    assert result.keys() == ["validation"]
    assert "revised" in str(result)


def test_scores_align_with_their_frame(data, cfa_fit):
    expected = pytest.approx(COMMAND_OUTPUTS["scores"]["values"][0])
    data.index += 1000
    scores = esemfit.scores(CFA, data)
    assert scores.index.equals(data.index)
    assert scores["visual"].tolist()[:12] == expected
    polars_scores = cfa_fit.scores(pl.read_csv(DATA_DIRECTORY / "hs.csv"), id="school")
    assert polars_scores["visual"].to_list()[:12] == expected
    assert polars_scores["school"][0] == "Pasteur"


def test_scores_use_missing_codes_of_fit(data):
    coded = data.assign(x1=data["x1"].mask(data.index < 5, -99))
    expected = esemfit.scores(ESEM, coded.replace(-99, float("nan")), rotation="quartimin")
    actual = esemfit.fit(ESEM, coded, na=-99).rotate("quartimin").scores(coded)
    pd.testing.assert_frame_equal(actual, expected, atol=1e-5)


def test_simulate(cfa_fit):
    rows = esemfit.simulate(MODEL_DIRECTORY / "population.lav", n=50, seed=3)
    assert rows["x6"][:12].tolist() == pytest.approx(COMMAND_OUTPUTS["simulate"]["x6"])
    assert cfa_fit.simulate(n=20).shape == (20, 9)
    assert esemfit.simulate(DESIGN, condition=2).shape == (200, 8)


def test_merged_shards_equal_study(tmp_path):
    expected = esemfit.study(DESIGN).rates
    for number in (1, 2):
        esemfit.study(DESIGN, shard=f"{number}/2", out=tmp_path / str(number))
    merged = esemfit.merge([tmp_path / "1", tmp_path / "2"], out=tmp_path / "merged")
    pd.testing.assert_frame_equal(merged.rates, expected)
    stored = pd.read_csv(tmp_path / "merged/rates.csv")
    assert stored["chisq"].tolist() == pytest.approx(expected["chisq"].tolist())


def test_saved_fit_is_loaded(esem_fit, tmp_path):
    esem_fit.save(tmp_path / "fit.json")
    loaded = esemfit.load(str(tmp_path / "fit.json"))
    pd.testing.assert_frame_equal(loaded.parameters, esem_fit.parameters)
    assert_matches_command(loaded.rotate("quartimin"), "quartimin")
    with pytest.raises(esemfit.EsemError, match="raw data"):
        loaded.bootstrap()


def test_reports_and_figures(cfa_fit, tmp_path):
    assert "87.1" in str(cfa_fit)
    assert "87.1" in cfa_fit.report().to_markdown()
    assert cfa_fit.report().to_latex().startswith(r"\documentclass")
    assert 'srcdoc="&lt;!DOCTYPE html&gt;' in cfa_fit._repr_html_()
    assert "srcdoc" in esemfit.power(df=24)._repr_html_()
    figure = cfa_fit.figures[0]
    figure.save(tmp_path / "figure.svg")
    assert (tmp_path / "figure.svg").read_text() == figure._repr_svg_()
    assert {path.suffix for path in cfa_fit.write_up(no_cutoffs=True).export(tmp_path)} >= {".csv", ".svg", ".tex"}


def test_unknown_result_field_is_attribute_error():
    result = esemfit.power(df=24)
    assert "required_n" in dir(result)
    with pytest.raises(AttributeError, match="requried_n"):
        _ = result.requried_n
