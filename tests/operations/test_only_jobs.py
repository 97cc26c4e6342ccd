"""`--only` in `repair` and `follow`, beside a second writer, with bad input and on the command line."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from sidx import Indexer
from sidx.errors import PluginError, SettingsError, SourceError
from sidx.live import selecting as live
from sidx.testing import builders as b
from sidx.testing.chains import START_TIME
from tests.operations.histories import FIRST, PATIENCE_SECONDS, POOL, steady_history, swap, swaps
from tests.operations.selections import LATE, STRANGER, asked, emitters, grow, install, make, problems, through
from tests.support.market import CODE, market
from tests.support.rpc_server import RpcError, header_fields, serving

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_rate_limit")]


def test_repair_fills_gaps_and_mends_damage_for_all_the_contracts_there(indexer):
    chain, db = steady_history(6), indexer.writer()
    with serving(chain) as node:
        indexer.ingest(node.url, last=101, only="market")
        indexer.ingest(node.url, 104, only="market")
        indexer.backfill("market")
        db.command("ALTER TABLE _soroban_events DELETE WHERE ledger = 101", {"mutations_sync": 1})
        assert {("lake", "missing", "102-103"), ("lake", "wrong_count", "101")} <= set(problems(indexer))
        report = indexer.repair(node.url, only=[POOL])
        assert [str(each.kind) for each in report.remaining.problems] == ["incomplete"]
        assert indexer.repair(node.url, only="market").remaining.ok
        assert not asked(node, "getLedgers")
    assert swaps(db) == list(range(100, 106))


def test_repair_also_loads_the_ledgers_that_lack_a_member_which_it_has_just_found(indexer, workdir):
    chain = steady_history(4)
    chain.add(make(LATE))
    chain.add(swap(LATE, 7))
    install(indexer, market())
    with serving(chain) as node:
        indexer.ingest(node.url, last=103, only="market")
        indexer.ingest(node.url, 105, only="market")
    indexer.backfill("market")
    report = indexer.repair(b.write_lake(workdir / "source", chain))
    assert (report.remaining.problems, swaps(indexer.reader())) == ([], [100, 101, 102, 103, 7])
    assert 104 in report.reloaded
    assert 105 in report.decoded["market"]


def test_follow_keeps_a_window_and_still_knows_members_and_versions(indexer):
    chain, db = steady_history(4), indexer.writer()
    with serving(chain) as node:
        indexer.follow(node.url, FIRST, 103, only="market", keep=2)
        grow(node, chain.add(make(LATE, CODE["v2"])), *(chain.add(swap(POOL, n), swap(LATE, n)) for n in (1, 2, 3)))
        indexer.follow(node.url, last=107, only="market", keep=2)
    assert (sorted(swaps(db)), problems(indexer), through(db)["market_swaps"]) == ([-3, -2, 2, 3], [], 107)
    assert db.rows("SELECT DISTINCT token FROM market_swaps ORDER BY 1") == [("usd",), ("xlm",)]


def test_follow_takes_several_ledgers_a_round_and_rests_for_its_requests(indexer, monkeypatch):
    """The rests are noted and not taken. Three ledgers close during each."""
    chain, db, rests, seen = steady_history(10), indexer.writer(), [], []
    tokens = [b.contract(f"token {number}") for number in range(100)]
    with serving(chain[:1]) as node:

        def rest(seconds):
            if seconds > 0.5:
                rests.append(seconds)
                grow(node, *chain[len(node.ledgers) :][:3])
            return False

        monkeypatch.setattr(live, "SHARE_OF_RATE_LIMIT", 6 / 10_000 / 1000)
        monkeypatch.setattr(indexer.stop, "wait", rest)
        node.faults.extend([None, None, None, RpcError(-32603, "busy")])
        indexer.follow(node.url, last=109, only=["market", *tokens], after_commit=lambda *each: seen.append(each))
    assert [each[1:] for each in seen if each[0] is None] == [(100, 100), (101, 103), (104, 106), (107, 109)]
    assert [round(each, -2) for each in rests] == [1000] * 3
    assert len([each for each in asked(node, "getEvents") if each["startLedger"] == 104]) == 5
    assert swaps(db) == list(range(100, 110))
    growing = "SELECT max(last_ledger - first_ledger) FROM indexing_state WHERE dataset = 'lake'"
    assert db.rows(growing)[0][0] >= 8


@pytest.mark.parametrize("committing_last", [0, 1])
def test_two_writers_at_once_keep_each_others_contracts(server_database, committing_last):
    """Both have taken their attempts, in order, before either commits."""
    chain, contracts = b.Chain(first=FIRST), [POOL, STRANGER]
    chain.add(*(b.event(contract, "tick") for contract in contracts))
    has_asked, may_go = ([threading.Event() for _ in contracts] for _ in range(2))

    def load(writer):
        with serving(chain) as node, Indexer(server_database) as indexer:

            def hold():
                if asked(node, "getEvents"):
                    has_asked[writer].set()
                    may_go[writer].wait(PATIENCE_SECONDS)

            node.before_answer = hold
            return indexer.ingest(node.url, only=[contracts[writer]])

    with ThreadPoolExecutor(2) as pool:
        jobs = []
        for writer in range(2):
            jobs.append(pool.submit(load, writer))
            assert has_asked[writer].wait(PATIENCE_SECONDS)
        for writer in (1 - committing_last, committing_last):
            may_go[writer].set()
            jobs[writer].result()
    with serving(chain) as node, Indexer(server_database) as indexer:
        assert (emitters(indexer.writer()), problems(indexer)) == ({POOL: 1, STRANGER: 1}, [])
        assert not indexer.ingest(node.url, only=contracts).loaded


def test_bad_input_is_named_and_stores_nothing(indexer, workdir):
    chain = steady_history(5)
    folder = b.write_lake(workdir / "lake", chain)
    with serving(chain) as node:
        node.retention = 3
        refusals = [
            (
                node.url,
                "market",
                SourceError,
                r"ledgers 100-101: .* has dropped their events; it holds 102-104.*--from",
            ),
            (node.url, "sep41", PluginError, "sep41 watches every contract.*without --only"),
            (node.url, "band", PluginError, "band needs calls.*without --only"),
            (folder, "market", SourceError, "is no RPC.*without --only"),
            (node.url, "markte", PluginError, "market"),
            (node.url, POOL[:-1], SettingsError, "contract|address"),
            (node.url, "", SettingsError, "plugins' names or contracts"),
        ]
        for source, only, error, cause in refusals:
            for job in (indexer.ingest, indexer.follow):
                with pytest.raises(error, match=cause):
                    job(source, FIRST, 104, only=only)
        with pytest.raises(SourceError, match="is no RPC"):
            indexer.repair(folder, only="market")

        old = json.loads(b.event_line(swap(POOL, 1), 103)) | {"pagingToken": "x", "transactionIndex": None}
        replies = {
            "needs a node that serves getEvents": RpcError(-32601, "method not found"),
            "needs RPC 23 or later": {"events": [old], "cursor": old["id"], "latestLedger": 104},
            "do not follow one another": {"events": [old, old], "cursor": old["id"], "latestLedger": 104},
        }
        for cause, reply in replies.items():
            node.faults.extend([None, None, reply])
            with pytest.raises(SourceError, match=cause):
                indexer.ingest(node.url, only=[POOL])

        # The second page is damaged, after the first has come.
        node.contracts.largest_page = 1
        node.contracts.add_events(
            [{"id": f"{104 << 32:019}-{0:010}", "ledger": 104, "type": "contract", "contractId": POOL}]
        )
        with pytest.raises(SourceError, match="a reply to getEvents is damaged: `ledgerClosedAt` is missing"):
            indexer.ingest(node.url, only=[POOL])
    assert indexer.writer().rows("SELECT count() FROM indexing_state") == [(0,)]
    assert emitters(indexer.writer()) == {}


def test_the_command_line(market_installed, sidx):
    with serving([b.Chain(first=99, start_time=START_TIME - timedelta(seconds=5)).add(), *steady_history(4)]) as node:
        # Its lake has one ledger more, which has no events to ask for.
        node.retention, node.describe = 4, header_fields
        loaded = sidx("ingest", node.url, "--only", "market", "--from", "1h", "--to", 102).stdout
        assert loaded == "Loaded 3 ledgers (100-102) with 5 events, for 3 contracts.\n"
        sidx("follow", node.url, "--only", "market", "--to", 103)
        assert "lake: only some contracts' events: 4 ledgers (100-103)" in sidx("status").stdout
        checked = sidx("repair", node.url, "--only", "market").stdout
        assert checked.startswith("lake: only some contracts' events: 4 ledgers (100-103)\nNo gaps or damage")
        assert "it holds 100-103" in sidx("ingest", node.url, "--only", "market", "--to", 105, code=1).stderr
    assert sidx.rows("SELECT count() FROM market_swaps") == [(4,)]
