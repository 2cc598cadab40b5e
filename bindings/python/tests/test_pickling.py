"""Fits, results, reports and exceptions survive pickling."""

import pickle
import shutil

import pandas as pd
import pytest
from support import CFA, DATA_DIRECTORY, assert_matches_command

import esemfit


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.filterwarnings("ignore:.*replicates")
def test_unpickled_fit_has_its_original_rows(data):
    fit = esemfit.fit(CFA, data)
    data.loc[:, "x1"] = 0.0
    restored = round_trip(round_trip(fit))
    assert restored.indices == fit.indices
    pd.testing.assert_frame_equal(restored.modindices, fit.modindices)
    assert_matches_command(round_trip(fit).bootstrap(replications=50), "bootstrap")


def test_pickle_omits_unused_columns(data):
    assert b"Pasteur" not in pickle.dumps(esemfit.fit(CFA, data))


def test_rotated_fit_is_unpickled(esem_fit):
    assert_matches_command(round_trip(esem_fit.rotate("quartimin")), "quartimin")


@pytest.mark.parametrize("change_file", [lambda path: path.unlink(), lambda path: pd.read_csv(path)[:200].to_csv(path)])
def test_changed_file_keeps_estimates_with_warning(tmp_path, cfa_fit, change_file):
    path = tmp_path / "hs.csv"
    shutil.copy(DATA_DIRECTORY / "hs.csv", path)
    pickled = pickle.dumps(esemfit.fit(CFA, path))
    change_file(path)
    restored = pickle.loads(pickled)
    with pytest.warns(esemfit.EsemWarning, match="did not reproduce"):
        assert restored.to_dict()["fit"] == cfa_fit.indices


def test_result_keeps_fields_fits_and_report(data, tmp_path):
    result = esemfit.invariance(CFA, data, group="school", steps="metric")
    restored = round_trip(round_trip(result))
    pd.testing.assert_frame_equal(restored.models, result.models)
    pd.testing.assert_frame_equal(restored.fits["metric"].modindices, result.fits["metric"].modindices)
    assert restored.to_dict() == result.to_dict()
    assert str(restored) == str(result)
    assert restored.figures == result.figures
    restored.report().save(tmp_path / "report.tex")
    assert (tmp_path / "report.tex").read_text() == result.report().to_latex()
    with pytest.raises(esemfit.EsemError, match="unpickled"):
        restored.report().export(tmp_path)


def test_exception_keeps_type_and_message():
    with pytest.raises(esemfit.FileError) as error:
        esemfit.load("absent.json")
    restored = round_trip(error.value)
    assert type(restored) is esemfit.FileError
    assert str(restored) == str(error.value)
