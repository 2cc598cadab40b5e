import pandas as pd
import pytest
from support import CFA, DATA_DIRECTORY, MODEL_DIRECTORY

import esemfit


def test_two_level_fit_has_levels_and_lavaan_chi_square():
    model = (MODEL_DIRECTORY / "classes_two_level.lav").read_text()
    fit = esemfit.fit(model, pd.read_csv(DATA_DIRECTORY / "classes.csv"), cluster="class", estimator="ml")
    assert fit.indices["chisq"] == pytest.approx(60.80, abs=0.005)
    assert set(fit.parameters["level"]) == {1, 2}
    assert fit.icc["variable"].tolist() == [f"y{number}" for number in range(1, 7)]


def test_integer_weights_equal_repeated_rows(data):
    data["weight"] = 1 + data.index % 2
    weighted = esemfit.fit(CFA, data, weights="weight", std_lv=True)
    repeated = esemfit.fit(CFA, data.loc[data.index.repeat(data["weight"])], std_lv=True)
    assert weighted.parameters["est"].tolist() == pytest.approx(repeated.parameters["est"].tolist(), abs=1e-4)


def test_identical_imputed_tables_equal_one_fit(data):
    stacked = pd.concat([data.assign(table=number) for number in (1, 2)])
    with pytest.warns(esemfit.EsemWarning, match="identical"):
        pooled = esemfit.fit(CFA, stacked, imputation="table", estimator="ml")
    assert pooled.indices["chisq"] == pytest.approx(85.306, abs=0.001)
    assert pooled.parameters["fmi"].max() == pytest.approx(0, abs=1e-6)


@pytest.mark.filterwarnings("ignore::esemfit.EsemWarning")
def test_loaded_fit_scores_with_the_missing_codes_of_its_frame(data, tmp_path):
    data.loc[0, ["x1", "x2", "x3"]] = -99
    fit = esemfit.fit("visual =~ x1 + x2 + x3", data, na=-99)
    fit.save(tmp_path / "fit.json")
    scores = esemfit.scores(esemfit.load(tmp_path / "fit.json"), data)
    assert scores["visual"].isna().tolist() == [True] + [False] * 300
