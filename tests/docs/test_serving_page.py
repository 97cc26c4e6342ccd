"""The examples of docs/serving.md, on the demo's database."""

import json
import re

import pytest

from sidx import Indexer
from sidx.testing import builders as b
from sidx_blend import demo
from tests.docs.blocks import blocks
from tests.support.api import jsonl, served


@pytest.mark.slow
def test_the_examples_do_what_the_page_says(workdir, capsys):
    _, asking, reply, paging, _, embedding, *_ = (block.text for block in blocks("serving.md"))
    with Indexer() as indexer, served(indexer) as api:
        indexer.ingest(b.write_lake(workdir / "lake", demo.ledgers()))
        indexer.backfill("blend")
        page, shown = api.get(re.search("8080(.*)'", asking)[1]).json(), json.loads(reply)
        assert (page.keys(), page["rows"][0]["action"]) == (shown.keys(), "borrow")
        assert [page[key] for key in ("complete_from", "complete_through")] == [*shown.values()][2:]
        exec(paging, names := {})
        rows = list(names["rows"](str(api.base_url).rstrip("/"), "ledgers", limit=20))
        assert rows == jsonl(indexer, "SELECT * FROM ledgers ORDER BY ledger")
    exec(embedding, {})
    assert rows[0]["hash"] in capsys.readouterr().out
