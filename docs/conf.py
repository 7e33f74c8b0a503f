"""The settings of the site that `make docs` builds with Sphinx."""

from sphinx.application import Sphinx

from maxent_fast import __version__

project, release = "maxent_fast", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", f"maxent_fast {__version__}"
html_show_copyright = False

# Quotation marks in the docstrings are those of Python's strings.
smartquotes = False
myst_heading_anchors = 3
# The docstrings put code between single backticks, as Markdown does.
default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,object,Exception,BaseException,tuple"}
autodoc_member_order = "bysource"
# The docstrings give each type in words.
autodoc_typehints = "none"
autodoc_mock_imports = ["dask", "distributed", "matplotlib", "nltk", "rasterio"]
napoleon_google_docstring = False
# The usual style for attributes drops the underscore from a name such as coef_, and garbles a list of names.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False


def skip_borrowed(app: object, what: str, name: str, member: object, skip: bool, options: object) -> bool:
    """scikit-learn documents the methods that it adds to every estimator."""
    return skip or (getattr(member, "__module__", None) or "").startswith("sklearn.")


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skip_borrowed)
