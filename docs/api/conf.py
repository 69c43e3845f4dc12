"""Sphinx's settings for `make docs`, which builds the API reference from the docstrings."""

project = "bosky"
html_title = "bosky's API"
html_theme = "furo"
html_show_copyright = False
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]

# Docstrings put code in single backticks.
default_role = "literal"
add_module_names = False
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
# Without this, `classes_` would lose its underscore.
strip_signature_backslash = True
napoleon_use_param = False
napoleon_use_rtype = False

# An estimator's methods come from private bases.
autodoc_default_options = {"members": True, "inherited-members": "tuple"}


def _skip_sklearn_member(app, what, name, member, skip, options):
    """scikit-learn documents its own methods."""
    return True if str(getattr(member, "__module__", "")).startswith("sklearn") else None


def setup(app):
    app.connect("autodoc-skip-member", _skip_sklearn_member)
