import pandas as pd
import pytest
from support import CFA, DATA_DIRECTORY, ESEM

import esemfit


def read_scores():
    return pd.read_csv(DATA_DIRECTORY / "hs.csv")


@pytest.fixture
def data():
    return read_scores()


@pytest.fixture(scope="session")
def cfa_fit():
    return esemfit.fit(CFA, read_scores())


@pytest.fixture(scope="session")
def esem_fit():
    return esemfit.fit(ESEM, read_scores())
