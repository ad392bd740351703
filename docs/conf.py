"""Sphinx's settings for the manual, which ``make docs`` builds."""

import sys
from importlib.metadata import version as installed
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("tools")))

project = "crosslevel"
release = installed(project)
author = "The crosslevel developers"
copyright = "2027, the crosslevel developers"

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton", "generated"]
exclude_patterns = ["tools"]
default_role = "code"
highlight_language = "text"
myst_heading_anchors = 4

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 900
nb_merge_streams = True
nb_render_image_options = {"alt": "The figure that the code above draws"}

autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
suppress_warnings = ["ref.python"]  # only that several results have an attribute of one name
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = ["static"]
html_css_files = ["manual.css"]
