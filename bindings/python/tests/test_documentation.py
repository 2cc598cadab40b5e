"""The examples run, and the declared types match the library."""

import doctest
import re
import subprocess
import sys
import typing

import pytest
from support import CFA, ESEM, ROOT

import esemfit

pytestmark = pytest.mark.filterwarnings("ignore::esemfit.EsemWarning")

PROCEDURES = (
    "fit assess cutoffs compare invariance bootstrap within_cfa power factors models search simulate study merge"
)


def list_keywords(function):
    [options_type] = typing.get_args(function.__annotations__["options"])
    return set(options_type.__annotations__) - {"progress"}


@pytest.mark.parametrize("procedure", PROCEDURES.split())
def test_typed_keywords_are_the_library_options(procedure):
    assert list_keywords(getattr(esemfit, procedure)) == set(esemfit.list_options(procedure))


def test_typed_keywords_of_methods_are_the_library_options():
    assert list_keywords(esemfit.Fit.report) == set(esemfit.list_options("report"))
    assert list_keywords(esemfit.Fit.rotate) | {"rotation"} == set(esemfit.list_options("rotate"))
    assert list_keywords(typing.get_overloads(esemfit.scores)[0]) == set(esemfit.list_options("scores"))


def find_docstring_examples():
    finder = doctest.DocTestFinder()
    tests = [doctest.DocTestParser().get_doctest(esemfit.__doc__, {}, "esemfit", None, 0)]
    for name in esemfit.__all__:
        if callable(value := getattr(esemfit, name)):
            tests += finder.find(value, name, module=False)
    return [test for test in tests if test.examples]


@pytest.mark.parametrize("example", find_docstring_examples(), ids=lambda example: example.name)
def test_docstring_example(example, data, tmp_path):
    example.globs = {"esemfit": esemfit, "data": data, "cfa": CFA, "esem": ESEM, "directory": tmp_path}
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


def test_guide_runs(tmp_path, monkeypatch):
    for name in ("examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_import_does_not_require_polars():
    subprocess.run([sys.executable, "-c", "import sys, esemfit; assert 'polars' not in sys.modules"], check=True)
