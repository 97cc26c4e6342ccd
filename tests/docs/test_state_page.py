"""Runs the examples of the page on current state."""

import pytest

from sidx.testing import decode
from sidx_sep41 import fixtures
from tests.docs.blocks import blocks


def examples(language):
    return [block.text for block in blocks("state.md") if block.language == language]


def test_the_plugin_passes_its_own_assertions():
    page = {}
    exec(*examples("python"), page)
    assert len(page["decoded"]["bank_loan_changes"]) == 3


@pytest.mark.slow
def test_the_queries_give_what_the_page_says():
    decoded, (totals, holdings) = decode("sep41", fixtures.ledgers()), examples("sql")
    assert [row.held for row in decoded.query(totals)] == [None] * 3
    rows = decoded.query(holdings, {"holder": fixtures.ALICE})
    assert sorted(map(tuple, rows)) == [
        ("CUS", False, 32 / 1e6, 1002),
        ("GOLD", False, 33 / 1e7, 1002),
        ("XLM", True, 34 / 1e7, 1002),
    ]
