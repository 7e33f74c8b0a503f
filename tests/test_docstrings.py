"""Every public name has a numpydoc docstring that matches its signature, and an example that runs."""

import ast
import doctest
import importlib
import inspect
import re
import sys
from pathlib import Path

import pytest

import maxent_fast

docscrape = pytest.importorskip("numpydoc.docscrape")

REFERENCE = Path(__file__).parents[1] / "docs/api.md"
# A result's class is listed with empty brackets, since users do not call it.
LISTED = re.findall(r"^\.\. auto\w+:: maxent_fast\.([\w.]+)$", REFERENCE.read_text(), re.MULTILINE)
EXTRAS = {"nltk": "nltk", "plot": "matplotlib", "species": "rasterio", "sharded": "distributed"}
STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


@pytest.fixture(params=LISTED)
def documented(request):
    """The class or function, and then its methods."""
    name = request.param
    if extra := EXTRAS.get(name.partition(".")[0]):
        pytest.importorskip(extra)
    if "." in name:
        module, _, attribute = name.rpartition(".")
        public = getattr(importlib.import_module(f"maxent_fast.{module}"), attribute)
    else:
        public = getattr(maxent_fast, name)
    return [public, *(own_methods(public) if inspect.isclass(public) else [])]


def own_methods(public):
    """Those that the package defines, on the class or on a base. scikit-learn adds `set_fit_request` and the like."""
    for name, method in inspect.getmembers(public, inspect.isroutine):
        if not name.startswith("_") and (getattr(method, "__module__", None) or "").startswith("maxent_fast."):
            yield method


def test_the_reference_has_every_top_level_name():
    assert set(maxent_fast.__all__) <= set(LISTED)


def test_parameters_and_results_are_described(documented):
    for public in documented:
        name = public.__qualname__
        assert public.__doc__, name
        sections, signature = docscrape.NumpyDocString(inspect.getdoc(public)), inspect.signature(public)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
        names = [STARS.get(parameter.kind, "") + parameter.name for parameter in parameters]
        assert [entry.name for entry in sections["Parameters"]] == names, name
        for entry in sections["Parameters"] + sections["Attributes"] + sections["Returns"]:
            assert entry.type, (name, entry)
            assert entry.desc, (name, entry)
        for entry, parameter in zip(sections["Parameters"], parameters, strict=True):
            if entry.type.endswith(", optional"):
                # For a default that is no literal, such as a dataclass's factory.
                assert parameter.default is not parameter.empty, (name, entry)
            else:
                stated = entry.type.partition(", default=")[2]
                assert (ast.literal_eval(stated) if stated else parameter.empty) == parameter.default, (name, entry)
        assert bool(sections["Returns"]) == (signature.return_annotation not in (None, "None")), name
        assert bool(sections["Attributes"]) == hasattr(public, "fit"), name


def test_the_examples_run(documented, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    for public in documented:
        example = doctest.DocTestParser().get_doctest(inspect.getdoc(public), {}, public.__qualname__, None, 0)
        failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")
        assert not failed
        assert attempted or public is not documented[0], "A class or function needs an example."
