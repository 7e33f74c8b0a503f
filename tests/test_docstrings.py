"""Every public name has a numpydoc docstring that matches its signature, and an example that runs."""

import ast
import doctest
import inspect

import pytest

import maxent_fast

docscrape = pytest.importorskip("numpydoc.docscrape")
pytestmark = pytest.mark.parametrize("name", maxent_fast.__all__)


def test_parameters_and_results_are_described(name):
    public = getattr(maxent_fast, name)
    sections, signature = docscrape.NumpyDocString(inspect.getdoc(public)), inspect.signature(public)
    assert [entry.name for entry in sections["Parameters"]] == list(signature.parameters)
    for entry in sections["Parameters"] + sections["Attributes"] + sections["Returns"]:
        assert entry.type, entry
        assert entry.desc, entry
    for entry, parameter in zip(sections["Parameters"], signature.parameters.values(), strict=True):
        stated = entry.type.partition(", default=")[2]
        assert (ast.literal_eval(stated) if stated else parameter.empty) == parameter.default, entry
    assert bool(sections["Returns"]) == (signature.return_annotation is not None)
    assert bool(sections["Attributes"]) == hasattr(public, "fit")


def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(maxent_fast, name)), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed
