"""`sidx plugin docs`, beyond the pages that are committed."""

import html
import re

import markdown
import pytest

from sidx.authoring.pages import decoded_examples
from sidx.authoring.pages.markdown import fenced, line
from sidx.errors import PluginError
from tests.support.bazaar import bazaar
from tests.support.specs import HOSTILE


def rendered(text):
    return markdown.markdown(text, extensions=["tables", "fenced_code"])


@pytest.mark.parametrize(
    "text",
    [
        "# a",
        "- a",
        "12. a",
        "> a",
        "---",
        "*a* __b__ a_b",
        "![a](b) <b>&amp;",
        "a | b",
        "``` `",
        "`<i>`",
        "~~~ \\* {: a}",
    ],
)
def test_text_stays_text_in_a_paragraph_and_in_a_cell(text):
    cell = re.search("<td>(.*)</td>", rendered(f"| Meaning |\n|---|\n| {line(text)} |"))[1]
    assert rendered(line(text)) == f"<p>{cell}</p>"
    assert (html.unescape(cell), "<" in cell) == (text, False)


def test_code_spans_are_kept():
    assert rendered(line("See `a_*`.")) == "<p>See <code>a_*</code>.</p>"


def test_code_cannot_leave_its_fence():
    assert re.findall(r"<(\w+)", rendered(fenced(f"```\n{HOSTILE}\n````\n# a", "sql"))) == ["pre", "code"]


def test_an_unknown_name_writes_nothing(sidx, workdir):
    assert "did you mean blend?" in sidx("plugin", "docs", "rozo", "blnd", "--out", "pages", code=1).stderr
    assert list(workdir.iterdir()) == []


def test_a_file_is_no_folder_for_pages(sidx, workdir):
    (workdir / "pages").write_text("mine")
    assert sidx("plugin", "docs", "rozo", "--out", "pages", code=1).stderr == "error: pages: File exists\n"
    assert (workdir / "pages").read_text() == "mine"


def test_an_example_query_on_a_renamed_table_is_an_error_that_names_it():
    queries = {
        "With a parameter": "SELECT * FROM bazaar_sales WHERE buyer = {buyer:String}",
        "Of another plugin": "SELECT count() FROM band_rates",
        "The best": "SELECT max(price) FROM bazaar_trades",
    }
    with pytest.raises(PluginError, match=r"the query 'The best' does not run: .*bazaar_trades"):
        decoded_examples(bazaar.model_copy(update={"queries": queries}), None)
