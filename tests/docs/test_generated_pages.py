"""The committed pages are those that the code gives."""

import pytest

from sidx import Indexer
from sidx.authoring.checking.coverage import Tally
from sidx.authoring.pages import decoded_examples, page
from sidx.registry import Registry
from sidx.testing import decoding
from tests.docs.blocks import DOCS, blocks
from tests.docs.generate import PAGES, built_in_plugins

STALE = "the page is stale: run `make docs`"


@pytest.fixture(scope="module")
def registry():
    return Registry.load()


@pytest.mark.parametrize("path", PAGES)
def test_a_reference_is_current(path):
    assert (DOCS / path).read_text(encoding="utf-8") == PAGES[path](), STALE


@pytest.mark.parametrize("name", built_in_plugins())
@pytest.mark.slow
def test_the_shipped_fixtures_reach_every_parser_and_give_the_page_whose_queries_run(registry, name, monkeypatch):
    monkeypatch.setattr(decoding, "observers", [tally := Tally(registry.get(name))])
    examples = decoded_examples(registry.get(name), registry.modules[name])
    assert tally.unreached == {}, "a wheel holds no tests, so `sidx plugin check` would fail after `pip install`"
    text = (DOCS / f"protocols/{name}.md").read_text(encoding="utf-8")
    assert text == page(registry.get(name), examples), STALE
    queries = [block.text for block in blocks(f"protocols/{name}.md") if block.text in text.split("## Queries")[1]]
    with Indexer(examples.location) as indexer:
        results = [list(indexer.query(sql)) for sql in queries]
    empty = {title for title, rows in zip(registry.get(name).queries, results, strict=False) if not rows}
    assert empty <= {"Statements with no settlement in the lake"}


def test_no_page_outlives_its_plugin():
    assert {path.stem for path in (DOCS / "protocols").iterdir()} == {"index", *built_in_plugins()}
