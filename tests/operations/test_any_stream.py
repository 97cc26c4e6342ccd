"""Whatever befalls a table, and wherever a client leaves off, its copy ends equal to it. `make soak` runs more."""

import os
import random
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import pytest

from sidx import Indexer, SidxError
from sidx.lake import lake_owners
from sidx.ranges import Spans
from sidx.server.stream import feed
from tests.operations import evm_histories as h
from tests.operations.histories import FIRST, eventually
from tests.operations.test_any_road import LEDGERS, Roads
from tests.operations.test_reorgs import reorganise
from tests.support.api import served
from tests.support.evm_node import FakeNode
from tests.support.streams import Replica, by_http, rows_of

pytestmark = pytest.mark.slow

SOAK = os.environ.get("SIDX_SOAK")
JOBS = 24 if SOAK else 8


class Audience:
    """Clients that come and go between jobs, one that listens during them, and a server that restarts."""

    def __init__(self, seed, indexer, tables, first, monkeypatch, may_expire=False):
        self.dice, self.indexer, self.tables, self.may_expire = random.Random(seed), indexer, tables, may_expire
        self.clients = [Replica(*tables), Replica(*tables[:2]), Replica(*tables[:2], first=first)]
        self.listener, self.serving = Replica(*tables), ExitStack()
        monkeypatch.setattr(feed, "EVENT_ROWS", self.dice.choice([2, 5, 1000] if SOAK else [5]))
        monkeypatch.setattr(feed, "SETTLE_SECONDS", 0.1)

    def __enter__(self):
        self.api = self.serving.enter_context(served(self.indexer))
        self.failures, self.is_leaving = [], threading.Event()
        self.thread = threading.Thread(target=self._listen)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.is_leaving.set()
        self.serving.close()
        self.thread.join()
        assert not self.failures

    def _listen(self):
        dice = random.Random(self.dice.random())
        while not self.is_leaving.is_set():
            try:
                with closing(by_http(self.api, self.tables, self.listener.cursor, wait=True)) as events:
                    for event in events:
                        self.listener.apply(event)
                        if dice.random() < 0.1:
                            break
            except (SidxError, AssertionError, httpx.TransportError, RuntimeError) as error:
                if self.may_expire and getattr(error, "code", None) == "cursor_too_old":
                    self.listener.start_again()
                elif not self.is_leaving.is_set():
                    self.failures.append(error)
                    return

    def visit(self):
        for client in self.clients:
            self._take(client, self.dice.choice([0, 1, 2, 5, None]))
        if self.dice.random() < 0.3:
            self.__exit__()
            self.__enter__()

    def _take(self, client, most):
        """What an event calls whole must be so at once."""
        try:
            events = client.take(self.dice.choice([self.api, self.indexer]), most)
        except SidxError as error:
            if not (self.may_expire and error.code == "cursor_too_old"):
                raise
            client.first = None
            client.start_again()
            events = client.take(self.api, most)
        if events and (event := events[-1])["complete_from"] is not None:
            first, last = client.whole[table := event["table"]]
            expected = rows_of(self.indexer, table, f"{event['ledger_column']} BETWEEN {first} AND {last}")
            assert client.held(table, range(first, last + 1)) == expected

    def require_equal_copies(self):
        """Beside the table's rows, a client may have those that `--keep` has dropped."""
        dropped = lake_owners(self.indexer.reader()).dropped
        for client in self.clients:
            self._take(client, None)
        for table in self.tables:
            is_kept_whole = table.endswith(("_pools", "_pairs"))
            compared = Spans.between() if is_kept_whole else ~dropped
            for client in (each for each in self.clients if table in each.tables):
                expected = rows_of(self.indexer, table, f"{client.columns[table]} >= {client.first or 0}")
                assert client.held(table, compared) == expected, table
            expected = rows_of(self.indexer, table)
            with suppress(AssertionError):
                eventually(lambda: self.failures or self.listener.held(table, compared) == expected)  # noqa: B023
            assert (self.failures, self.listener.held(table, compared)) == ([], expected), table


def finish_switch(indexer):
    """A job may have died in the middle of one. Old rows may rest on a version whose proof a whole ledger replaced."""
    outcome = indexer.backfill_all(["market"])["market"]
    if isinstance(outcome, SidxError):
        assert "would lose rows" in str(outcome)
        indexer.backfill("market", force=True)


@pytest.mark.parametrize("seed", range(16) if SOAK else [3])
def test_copies_equal_their_tables_after_any_mix_of_jobs(seed, indexer, workdir, monkeypatch):
    roads, tables = Roads(seed, workdir, monkeypatch), ["market_swaps", "market_pools", "soroban_events", "ledgers"]
    roads.keeps = [None, 5, 12] if seed % 2 else [None]
    indexer.ingest(roads.source, FIRST + 20, FIRST + 25)
    indexer.backfill("market")
    with Audience(seed, indexer, tables, FIRST + 15, monkeypatch, may_expire=seed % 2) as audience:
        for _ in range(JOBS):
            audience.visit()
            roads.take_one()
            if SOAK and roads.dice.random() < 0.3:
                with roads.indexer() as current:
                    finish_switch(current)
                audience.require_equal_copies()
        audience.visit()
        roads.edition += 1
        with roads.indexer() as current:
            current.repair(roads.source, FIRST, FIRST + LEDGERS - 1)
            current.backfill("market")
        audience.require_equal_copies()
    assert all(client.rows["market_swaps"] for client in audience.clients)
    assert any(client.counts["retract"] for client in audience.clients)


@pytest.mark.long
@pytest.mark.parametrize("engine", ["embedded", "server"])
@pytest.mark.parametrize("seed", range(4 if SOAK else 1))
def test_copies_equal_their_tables_after_any_reorgs(seed, engine, workdir, monkeypatch, request):
    Path("sidx.toml").write_text(h.settings())
    dice, tables = random.Random(seed), ["dex_trades", "uniswap_v2_pairs", "evm_logs"]
    location = request.getfixturevalue("server_database") if engine == "server" else None
    with FakeNode(h.started(dice, 90)) as node, Indexer(location) as indexer:
        indexer.ingest(node.url, 40)
        indexer.backfill("uniswap_v2")
        with Audience(seed, indexer, tables, 60, monkeypatch) as audience:
            monkeypatch.setattr(feed, "EVENT_ROWS", 40)
            for turn in range(JOBS // 3):
                audience.visit()
                reorganise(node, dice)
                indexer.ingest(node.url, max(dice.choice([40, 40 - 20 * turn]), 0))
                audience.visit()
                if dice.random() < 0.7:
                    indexer.backfill("uniswap_v2")
                if SOAK:
                    audience.require_equal_copies()
            indexer.follow(node.url, 0, node.chain[-1].number)
            audience.require_equal_copies()
    assert audience.clients[0].rows["dex_trades"]
    assert audience.listener.counts["retract"]
