import json
import signal
import threading
from pathlib import Path

import pytest
import urllib3

from sidx import I128, Contracts, Indexer, Protocol, Row, hookimpl
from sidx.errors import PluginPausedError
from sidx.lake import lake_owners
from sidx.live import follower, upkeep
from sidx.live.follower import Follower
from sidx.live.run import Run
from sidx.projector import Projector, stored_tables
from sidx.ranges import CommitLog, Spans
from sidx.registry import plugin_manager
from sidx.testing import builders as b
from tests.operations.histories import PATIENCE_SECONDS, POOL, eventually, steady_history, swaps
from tests.support.lake import MemorySource
from tests.support.market import market
from tests.support.rpc_server import HANG, Http, RpcServer

pytestmark = pytest.mark.slow

CHAIN = steady_history(30)


def ledgers(first, last):
    return list(range(first, last + 1))


def metas(chain):
    return {ledger.sequence: ledger.meta.to_xdr_bytes() for ledger in chain}


@pytest.fixture
def source(workdir):
    return b.write_lake(workdir / "source", CHAIN[:3])


def test_a_live_run_keeps_one_commit_for_each_table(indexer, following, source):
    db = indexer.writer()
    with following(indexer, source, 100) as live:
        for ledger in CHAIN[3:7]:
            b.write_lake(source, [ledger])
            live.until(lambda ledger=ledger: swaps(db) == ledgers(100, ledger.sequence))
    owners = CommitLog(db).owners(["lake", *(table.dataset for table in stored_tables(db))])
    assert [len(list(owned.within(Spans.between(103)))) for owned in owners.values()] == [1] * 5
    assert indexer.validate().ok


def test_an_empty_lake_starts_at_the_tip_and_a_restart_goes_on_from_there(sidx, market_installed, source):
    assert "Give --from" in sidx("follow", source, "--to", 101, code=1).stderr
    sidx("follow", source, "--to", 102, "--plugins", "market", "--datasets", "soroban")
    sidx("follow", b.write_lake(source, CHAIN[:6]), "--to", 105)
    assert sidx.rows("SELECT min(ledger), max(ledger), count() FROM ledgers") == [(102, 105, 4)]
    assert sidx.rows("SELECT DISTINCT parts FROM indexing_state WHERE dataset = 'lake'") == [(["soroban"],)]
    assert "Checked: the lake, market" in sidx("validate").stdout


def test_the_tip_goes_on_while_a_gap_is_being_filled(indexer, monkeypatch):
    """The gap holds the pool's creation, so filling it makes the tip's ledgers stale."""
    monkeypatch.setattr(follower, "LONGEST_CATCH_UP", 5)
    db, source, later = indexer.writer(), MemorySource(CHAIN[:20]), MemorySource(CHAIN[20:21])

    def read(ledger):
        if ledger == 100 and 120 not in source.batches:
            source.batches = source.batches | later.batches
            eventually(lambda: 120 in lake_owners(db).complete)
        return source.batches[ledger]

    source.read = read
    Follower(Run(db, source, [market()], first=100, last=120)).follow()
    assert swaps(db) == ledgers(100, 120)


def test_holes_and_damaged_ledgers_are_passed_by_and_healed_later(indexer, following, source):
    db = indexer.writer()
    with following(indexer, source, 100) as live:
        staged = b.write_lake(source.with_name("staged"), CHAIN[4:5])
        [path] = staged.glob("*/*.zst")
        (source / path.relative_to(staged)).write_bytes(b"not a ledger")
        b.write_lake(source, CHAIN[5:8])
        live.until(lambda: swaps(db) == [100, 101, 102, 105, 106, 107] and "gaps" in live.monitor.problems())
        assert path.name in live.monitor.problems()["gaps"]
        b.write_lake(source, CHAIN[3:5])
        live.until(lambda: swaps(db) == ledgers(100, 107) and not live.monitor.problems())


def test_a_bounded_run_fails_if_a_ledger_is_not_to_be_had(sidx, source):
    b.write_lake(source, CHAIN[5:7])
    assert "does not hold ledgers 103-104" in sidx("follow", source, "--from", 100, "--to", 106, code=1).stderr
    assert sidx.rows("SELECT count() FROM ledgers") == [(5,)]


def test_a_network_reset_ends_the_run(sidx, source, monkeypatch):
    monkeypatch.setattr(follower, "TRIES", 1)
    sidx("ingest", source)
    b.write_lake(source, b.Chain(first=103, seed=1).add_empty(1))
    assert "the hash chain is broken" in sidx("follow", source, code=1).stderr


def test_it_outlasts_an_outage_of_the_source(market_installed, following):
    with (
        RpcServer(metas(CHAIN[:3])) as node,
        Indexer(source_retries=0) as indexer,
        following(indexer, node.url, 100) as live,
    ):
        node.outage, node.ledgers = Http(503), metas(CHAIN[:6])
        live.until(lambda: "503" in live.monitor.problems().get("tip", ""))
        node.outage = None
        live.until(lambda: swaps(indexer.writer()) == ledgers(100, 105) and not live.monitor.problems())


def test_a_bucket_is_followed_as_it_grows(indexer, following, minio, source):
    def upload(chain):
        files = filter(Path.is_file, b.write_lake(source, chain).rglob("*"))
        minio.put(bucket, {str(path.relative_to(source)): path for path in files})

    bucket = minio.new_bucket()
    upload(CHAIN[:3])
    with following(indexer, f"s3://{bucket}", 100) as live:
        upload(CHAIN[3:6])
        live.until(lambda: swaps(indexer.writer()) == ledgers(100, 105))


def test_a_missing_bucket_and_wrong_credentials_end_the_run(sidx, minio, monkeypatch):
    assert "the bucket does not exist" in sidx("follow", "s3://absent", code=1).stderr
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    refusal = sidx("follow", f"s3://{minio.new_bucket()}", code=1).output
    assert ("credentials" in refusal, "wrong-secret" in refusal) == (True, False)


def test_a_ledger_outside_the_retention_window_is_named(sidx):
    with RpcServer(metas(CHAIN[10:13])) as node:
        refusal = sidx("follow", node.url, "--from", 100, code=1).stderr
    assert "ledger 100 is outside the RPC's retention window; it holds 110-112" in refusal


def test_a_slow_plugin_holds_up_neither_the_lake_nor_the_others(indexer, following, source, monkeypatch):
    monkeypatch.setattr(follower, "ROUND_SECONDS", 0.05)
    db, released, catch_up = indexer.writer(), threading.Event(), Projector.catch_up
    slow = [market(f"slow{number}") for number in range(3)]
    for protocol in slow:
        indexer.registry.add(protocol)

    def delayed(projector, *arguments, **options):
        assert projector.plan.protocol.name == "market" or released.wait(PATIENCE_SECONDS)
        return catch_up(projector, *arguments, **options)

    monkeypatch.setattr(Projector, "catch_up", delayed)
    with following(indexer, source, 100, plugins=[*(protocol.name for protocol in slow), "market"]) as live:
        b.write_lake(source, CHAIN[4:6])
        live.until(lambda: swaps(db) == [100, 101, 102, 104, 105])
        b.write_lake(source, CHAIN[3:4])
        live.until(lambda: 103 in lake_owners(db).complete)
        assert db.rows("SELECT count() FROM slow0_swaps") == [(0,)]
        released.set()
        live.until(lambda: db.rows("SELECT count() FROM slow0_swaps") == [(6,)])


def test_a_failing_table_is_tried_less_and_less_and_leaves_nothing(indexer, following, source, monkeypatch):
    class Sound(Row, table="shaky_sound"):
        sold = I128()

    class Broken(Row, table="shaky_broken"):
        sold = I128()
        ratio = I128(sql="intDiv(sold, sold - sold)")

    pool, pauses, back_off = Contracts("pool", pubnet=[POOL]), [], upkeep.Upkeep._back_off
    parsers = [pool.event("swap", data=[table.sold, I128]) for table in (Sound, Broken)]
    indexer.registry.add(Protocol("shaky", parsers=parsers))

    def noting(self, plugin):
        back_off(self, plugin)
        pauses.extend(pause for _, pause in self._backoffs.values())

    monkeypatch.setattr(upkeep.Upkeep, "_back_off", noting)
    with following(indexer, source, 100, plugins=["shaky"]) as live:
        live.until(lambda: len(pauses) > 2)
        assert "Division by zero" in live.monitor.problems()["plugin shaky"]
    assert pauses[:3] == [0.2, 0.4, 0.8]
    assert indexer.writer().rows("SELECT sum(rows) FROM system.parts WHERE table LIKE '_shaky%' AND active") == [(0,)]


def test_dropping_an_uninstalled_plugin_makes_a_follower_healthy(indexer, following, source):
    indexer.ingest(source)
    Projector(indexer.writer(), market("gone")).backfill()
    with following(indexer, source, plugins=None) as live:
        assert "`sidx plugin drop gone`" in live.monitor.problems()["plugin gone"]
        indexer.drop_plugin("gone")
        live.until(lambda: not live.monitor.problems())


def test_hooks_see_each_commit_and_cannot_stop_the_run(indexer, source, caplog):
    seen = []

    class Listener:
        @hookimpl
        def after_commit(self, indexer, plugin, first, last):
            table = "market_swaps" if plugin else "ledgers"
            seen.append((plugin, first, last, indexer.reader().rows(f"SELECT max(ledger) FROM {table}")[0][0]))
            raise RuntimeError("a bug in the hook")

    name = plugin_manager().register(Listener())
    try:
        indexer.follow(source, 100, 102, plugins=["market"])
    finally:
        plugin_manager().unregister(name=name)
    assert seen == [(None, 100, 102, 102), ("market", 100, 102, 102)]
    assert "a bug in the hook" in caplog.text


def test_a_plugin_that_another_version_overtakes_is_paused_and_the_lake_goes_on(indexer, following, source, caplog):
    db = indexer.writer()
    with pytest.raises(PluginPausedError), following(indexer, source, 100, 104) as live:  # noqa: PT012
        Projector(db, market(edition=1)).backfill()
        b.write_lake(source, CHAIN[3:4])
        live.until(lambda: "paused" in live.monitor.problems().get("plugin market", ""))
        b.write_lake(source, CHAIN[4:5])
        live.outcome.result(PATIENCE_SECONDS)
    assert lake_owners(db).complete.last == 104
    assert caplog.text.count("is paused") == 1


def test_cancelling_an_idle_follower_ends_it_quietly(indexer, source):
    indexer.cancel()
    indexer.follow(source, 100)
    assert not lake_owners(indexer.writer())


def test_sigterm_gives_exit_0_even_while_the_source_hangs(spawn, sidx):
    with RpcServer(metas(CHAIN[:3])) as node:
        child = spawn("follow", node.url, "--from", 100, "--metrics-port", 0, "--log-format", "json")
        port = json.loads(child.stderr.readline())["message"].split()[-1]
        eventually(lambda: urllib3.request("GET", f"http://127.0.0.1:{port}/health", retries=False).status == 200)
        assert b"sidx_lake_ledger 102.0" in urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data
        assert "No gaps" in sidx("validate").stdout
        node.outage, asked = HANG, len(node.requests)
        eventually(lambda: len(node.requests) > asked)
        child.send_signal(signal.SIGTERM)
        assert child.wait(PATIENCE_SECONDS) == 0
    assert {json.loads(line)["level"] for line in child.stderr} == {"info"}
