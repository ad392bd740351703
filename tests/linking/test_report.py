"""Reports: users' text stays text, the page needs no network, and numbers say what they should."""

from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot

import crosslevel
from crosslevel.linking.report.page import Figures, Page, Picture
from crosslevel.linking.report.words import interval, listed

ODD = '=1+1 <script>"a"</script> $\\oops{$ [/bold] {{ 7*7 }}'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_text_stays_text_in_the_page_the_terminal_and_the_tables(study, tmp_path, capsys):
    study |= {"title": ODD, "question": ODD, "factors": [], "expect": []}
    study["conditions"] = ["healthy", {"name": "sharp", "label": ODD}]
    open_before = pyplot.get_fignums()
    result = crosslevel.link(study, jobs=1, out=tmp_path, progress=False)
    page = Parsed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "img" in page.tags and not page.tags & {"script", "link"} and page.text.count(ODD) > 3
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "script" not in Parsed(result._repr_html_()).tags and pyplot.get_fignums() == open_before
    result.page().show()
    assert ODD in capsys.readouterr().out
    assert "\n\"'=1+1" in (tmp_path / "design.csv").read_text()
    assert crosslevel.reopen(tmp_path).design.condition.tolist() == ["healthy", ODD]


def test_a_figure_that_fails_is_stated_and_the_page_survives():
    block = Figures("Caption.", [Picture(lambda: 1 / 0, "my diagram")])
    with pytest.warns(RuntimeWarning, match="my diagram"):
        text = Parsed(Page("", "Title", {}, [], opening=[block]).html()).text
    assert "could not be drawn (my diagram): ZeroDivisionError" in text


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.floats(-1e4, 1e4), st.floats(1e-4, 1e3))
def test_an_interval_is_rounded_by_far_less_than_its_width_and_keeps_its_signs(centre, reach):
    values = centre, centre - reach, centre + reach
    words = interval(*values).translate(str.maketrans("−()", "-  ", ",")).replace("to", "").split()
    assert list(map(float, words)) == pytest.approx(values, abs=reach / 9)
    assert [word[0] == "-" for word in words[1:]] == [value < 0 for value in values[1:]]


def test_a_long_list_is_cut_short():
    assert [listed("a"), listed("abc"), listed("abcdef", 3)] == ["a", "a, b and c", "a, b and 4 more"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_folder_in_the_first_format_still_opens():
    """Never regenerate this folder: it stands for the results that users have kept."""
    result = crosslevel.reopen(Path(__file__).with_name("format-1"))
    assert result.links.slope.tolist() == [0.03750492766700685, 0.3464336210771096]
    assert "q-learning’s beta" in Parsed(result.page().html()).text
