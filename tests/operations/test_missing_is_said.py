"""What a lake or a plugin cannot know is said, and never shown as nothing."""

import json

import pytest

from sidx import I128, Contracts, Protocol, Row, View
from sidx.projector import Projector
from sidx.registry import Registry
from sidx.testing import builders as b
from tests.operations.histories import FACTORY, POOL, steady_history, swap, swaps
from tests.shared import LEDGERS, needs_shared
from tests.support.market import CODE

TOKEN = b.contract("token")


def payments():
    class Payment(Row, table="payments_all"):
        amount = I128()

    whole = View("payments_whole", "SELECT number, payments_all_is_whole(number, number) AS whole FROM numbers(100, 5)")
    parser = Contracts("token", any_contract=True).event("paid", data=Payment.amount)
    return Protocol("payments", parsers=[parser], views=[whole], needs=["classic"])


def history(meta):
    chain = b.Chain(first=100)
    for version in (4, meta, None, meta, 4):
        paid = b.operation(b.event(TOKEN, "paid", data=1), classic=True)
        chain.add(*[b.transaction(paid, fee=100, meta=version)] if version else [])
    return chain


@pytest.mark.slow
def test_meta_without_classic_events_is_not_taken_for_none(sidx, workdir, monkeypatch):
    monkeypatch.setattr("sidx.indexer.Indexer.registry", registry_of(payments()))
    sidx("ingest", old := b.write_lake(workdir / "old", history(meta=3)))
    assert "3 ledgers (101-103): they were not in the source" in sidx("plugin", "backfill", "payments").stderr
    assert sidx.rows("SELECT number FROM payments_whole WHERE whole") == [(100,), (104,)]
    assert "lake: not in source: 3 ledgers (101-103)" in sidx("status").stdout
    assert "payments: not in source 101-103" in sidx("validate", code=1).stdout
    assert "Skipped 5 ledgers" in sidx("ingest", old).stdout

    sidx("repair", b.write_lake(workdir / "new", history(meta=4)))
    assert sidx.rows("SELECT countIf(whole), (SELECT count() FROM payments_all) AS paid FROM payments_whole") == [
        (5, 4)
    ]


def registry_of(protocol):

    registry = Registry()
    registry.add(protocol)
    return registry


def test_unified_meta_whose_exporter_left_the_events_out_lacks_them_too(indexer, workdir):
    chain = history(meta=4)
    chain[1].meta.v2.tx_processing[0].tx_apply_processing.v4.events.clear()
    indexer.ingest(b.write_lake(workdir / "source", chain))
    assert indexer.status().as_json()["lake"]["not_in_source"] == [{"first": 101, "last": 102}]
    indexer.backfill("market")
    assert indexer.validate().ok, "a plugin that needs no classic events misses nothing"


@needs_shared
def test_among_the_real_ledgers_only_those_of_old_meta_lack_them(indexer):
    indexer.ingest(LEDGERS / "pubnet")
    lacking = indexer.status().lake.lacking["not_in_source"]
    [(with_fees,)] = indexer.writer().rows(
        "SELECT groupUniqArray(ledger) FROM soroban_events WHERE topic_0_sym = 'fee'"
    )
    assert 53312000 in lacking
    assert (lacking.count + len(with_fees), [each for each in with_fees if each in lacking]) == (28, [])


@pytest.mark.slow
@pytest.mark.parametrize("job", ["backfill", "follow"])
def test_contracts_that_look_like_members_are_named_and_give_no_row(sidx, indexer, workdir, job):
    emitting, running, unlike = map(b.contract, ["emitting", "running", "unlike"])
    chain = steady_history(1)
    chain.add(swap(emitting, 1), b.sighting(running, CODE["v2"]), b.event(unlike, "swap", data="other"))
    chain.add(b.event(FACTORY, "pool", "usd", data=running))
    source = b.write_lake(workdir / "source", chain)
    if job == "follow":
        indexer.follow(source, 100, 101, plugins=["market"])
    else:
        indexer.ingest(source, 100, 101)
        assert f"market: {emitting} emits events of the role pool" in sidx("plugin", "backfill", "market").stdout
    status = sidx("status").stdout
    assert f"market: {running} runs the code of the role pool, and is not watched" in status
    assert [each in status for each in (emitting, unlike, POOL)] == [True, False, False]
    assert swaps(indexer.writer()) == [100]

    indexer.ingest(source)
    Projector(indexer.writer(), indexer.protocol("market")).backfill()
    [left] = json.loads(sidx("status", "--json").stdout)["plugins"]["market"]["lookalikes"]
    assert left == {"contract": emitting, "role": "pool", "runs_its_code": False, "kinds_of_event": 1}
