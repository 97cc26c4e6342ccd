"""`format-2.tar.xz` holds databases as format 2 was first written. Never regenerate it: add one for a new format.

All is synthetic. `stellar` has followed `History(3, 30)` to ledger 25 with `--keep 5` and the plugin `bank`, and then
loaded `far_ledger()`, so it has a base of state, kept rows, a gap and rows in every table of the lake.
`evm` has all datasets of `blocks()`, decoded by `pairs`, and a reorg has replaced its last block once.
"""

from pathlib import Path

import pytest

from sidx import Indexer, evm
from sidx.chains.choosing import open_store
from sidx.testing import builders as b
from sidx.testing import evm as e
from tests.database.test_format import COLUMNS, unpacked
from tests.state.bank import ALICE, BANK, CODE, banking, rate
from tests.state.histories import GOLD, History, shown
from tests.support.evm_node import FakeNode

PAIR = e.contract("pair")


class Sync(evm.Row, table="pairs_syncs"):
    reserve = evm.Uint256()


def pairing(location):
    indexer = Indexer(location, "ethereum")
    indexer.registry.add(
        evm.Protocol("pairs", parsers=[evm.Contracts("pair", ethereum=[PAIR]).event("Sync", Sync.reserve)])
    )
    return indexer


def far_ledger():
    call = b.transaction(b.invocation(BANK, "set", does=[rate("xlm", 9)]), b.upload(b"\0asm\1\0\0\0"), fee=100)
    trade = b.transaction(b.fill("native", 5, GOLD, 7), b.balance(ALICE, "native", 9, 4), source=ALICE)
    return b.Chain(first=40).add(call, trade, b.sighting(BANK, CODE))


def blocks():
    """The fork that was replaced, and the one that stayed."""
    chain, diff = e.Chain(), e.state_diff(PAIR, balance=(0, 1), nonce=(0, 1), code=(None, b"\1"), storage={1: (2, 3)})
    chain.add(e.transaction(e.creation(PAIR, value=1), diff), e.withdrawal(PAIR, 5))
    chain.add(e.log(PAIR, "Sync(uint256)", 2**200))
    chain.add(e.log(PAIR, "Sync(uint256)", 1))
    (fork := chain.fork(1)).add(e.log(PAIR, "Sync(uint256)", 2))
    return chain, fork


@pytest.fixture
def saved(tmp_path):
    return Path(unpacked(tmp_path / "saved", version=2))


def assert_all_tables_have_rows(db):
    empty = [each.name for each in db.chain.tables if not db.rows(f"SELECT 1 FROM {each.name} LIMIT 1")]
    assert empty == []


def test_stellar_keeps_its_rows_and_its_state_and_goes_on_with_no_rebuild(saved):
    history = History(3, 30)
    with banking(saved / "stellar") as indexer:
        assert_all_tables_have_rows(db := indexer.writer())
        assert [str(each) for each in indexer.validate().problems] == ["lake: missing 26-39"]
        assert not indexer.backfill("bank").ledgers
        assert db.rows("SELECT trader, amount_sold, amount_bought FROM classic_trades") == [(ALICE, 5, 7)]

        indexer.ingest(b.write_lake(saved / "source", history.chain), 26)
        assert indexer.backfill("bank").ledgers.count == 6
        expected = history.expected[31]
        rates = sorted([each for each in expected["rates"] if each[0] != "xlm"] + [("xlm", 9, 40)])
        found, _ = shown(db)
        assert [row[:3] for row in found.pop("vaults")] == [row[:3] for row in expected.pop("vaults")] != []
        assert found == expected | {"rates": rates}


def test_evm_keeps_its_rows_and_goes_on_with_no_rebuild(saved):
    _, chain = blocks()
    chain.add(e.log(PAIR, "Sync(uint256)", 3))
    with pairing(saved / "evm") as indexer, FakeNode(chain) as node:
        assert_all_tables_have_rows(db := indexer.writer())
        assert indexer.validate().problems == []
        assert indexer.ingest(node.url, chain.first).loaded.count == indexer.backfill("pairs").ledgers.count == 1
        assert db.rows("SELECT reserve FROM pairs_syncs ORDER BY block_number") == [(2**200,), (2,), (3,)]


@pytest.mark.parametrize(("chain", "network"), [("stellar", b.PUBNET), ("evm", evm.ETHEREUM)])
def test_the_columns_of_the_lake_change_only_with_the_format(saved, chain, network):
    with open_store(str(saved / "new"), network) as new:
        columns = set(new.rows(COLUMNS))
    with open_store(str(saved / chain), None) as old:
        assert {each for each in old.rows(COLUMNS) if each[0] in {table for table, *_ in columns}} == columns
