"""Sphinx's settings. From the checkout: sphinx-build -W docs build/manual"""

import ffas_fast

project = "ffas_fast"
author = "The ffas_fast authors"
release = ffas_fast.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"  # docstrings quote code in single backticks

autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "special-members": "__call__",
    "exclude-members": "stats, job, made_from",
    "show-inheritance": True,
}
autodoc_typehints = "none"  # most are private aliases; the docstrings say what each argument takes
autosummary_generate = False
add_module_names = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = False
