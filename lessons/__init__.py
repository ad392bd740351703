"""A course of notebooks. Their sources are the jupytext Markdown files in ``notebooks``.

A cell tagged ``solution`` is left out of the students' copy. One tagged ``check`` asserts what the text
before it claims, and is only for the tests.
"""

from crosslevel.lessons.handout import Handout, copy_lessons, names, notebook

__all__ = ["Handout", "copy_lessons", "names", "notebook"]
