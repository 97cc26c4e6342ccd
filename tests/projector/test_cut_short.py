"""A transaction whose diagnostics end early hides its inner calls, and the plugins that read calls say so."""

from contextlib import contextmanager

from sidx import I128, Contracts, Indexer, Protocol, Row
from sidx.chains.stellar.datasets import invocations
from sidx.cli.reports import status_lines, validation_lines
from sidx.registry import Registry
from sidx.testing import builders as b

SHOP, WRAPPER = b.contract("shop"), b.contract("wrapper")
shop = Contracts("shop", pubnet=[SHOP])


class Order(Row, table="orders_placed"):
    amount = I128()


class Sale(Row, table="sales_made"):
    amount = I128()


@contextmanager
def with_second_ledger_cut_short():
    chain = b.Chain()
    for amount in (1, 2):
        ledger = chain.add(b.invocation(WRAPPER, "run", does=[b.invocation(SHOP, "order", amount)]))
    del ledger.meta.v2.tx_processing[0].tx_apply_processing.v4.diagnostic_events[1:]
    with Indexer() as indexer:
        indexer.registry = Registry()
        indexer.registry.add(Protocol("orders", parsers=[shop.invocation("order", Order.amount)]))
        indexer.registry.add(Protocol("sales", parsers=[shop.event("sale", data=Sale.amount)]))
        yield indexer, b.write_lake("ledgers", chain)


def test_follow_names_the_ledgers_once(workdir, caplog):
    with with_second_ledger_cut_short() as (indexer, source):
        indexer.follow(source, plugins=["orders", "sales"], first=1000, last=1001)
    told = [line.partition(".")[0] for line in caplog.messages if "may lack" in line]
    assert told == ["orders: may lack rows of calls in ledgers 1001"]


def test_backfill_validate_and_status_name_the_ledgers(workdir):
    with with_second_ledger_cut_short() as (indexer, source):
        indexer.ingest(source)
        assert str(indexer.backfill("orders").cut_short) == "1001"
        assert not indexer.backfill("sales").cut_short
        assert indexer.reader().rows("SELECT amount FROM orders_placed") == [(1,)]
        search = f"SELECT ledger FROM _contract_invocations WHERE {invocations.TABLE.cut_short}"
        assert ("Name: by_cut_short",) in indexer.reader().rows(f"SELECT trim(*) FROM (EXPLAIN indexes = 1 {search})")
        found = indexer.validate()
        assert found.ok
        assert found.as_json()["cut_short"] == {"orders": [{"first": 1001, "last": 1001}]}
        assert next(validation_lines(found, "ledger")).startswith("orders: may lack rows of calls in 1 ledger (1001)")
        status = indexer.status()
        assert status.as_json()["plugins"]["orders"]["cut_short"] == [{"first": 1001, "last": 1001}]
        assert next(validation_lines(found, "ledger")) in status_lines(status, "ledger")
