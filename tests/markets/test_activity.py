"""`account_activity`, for which a plugin's author writes nothing."""

import json

from sidx import Indexer
from sidx.projector import Projector, drop_plugin
from sidx.ranges import CommitLog, Span
from sidx.testing import builders as b
from tests.markets.booth import BOOTH, USDC, USDC_ASSET, XLM, booth, swap

ALICE, BOB = b.account("alice"), b.account("bob")


def test_an_address_is_found_in_the_lake_and_in_any_plugin(tmp_path):
    chain = b.Chain()
    chain.add(b.transaction(source=ALICE, successful=False), b.transaction(source=BOB, fee_payer=ALICE, fee_bump=True))
    chain.add(b.transaction(b.operation(*[b.fill("native", 5, USDC_ASSET, 1, maker=each) for each in (BOB, ALICE)])))
    chain.add(b.fill("native", 5, USDC_ASSET, 1, pool=b.pool(1)))
    chain.add(swap(XLM, 2**200, USDC, 1, ALICE, [BOB, ALICE, ALICE]), b.event(BOOTH, "swap", ALICE))
    of_lake = [
        ("lake", "transactions", "source", 1000, 1, 0),
        ("lake", "transactions", "fee_payer", 1000, 2, 0),
        ("lake", "classic_trades", "maker", 1001, 1, 1),
    ]
    of_booth = [("booth", "booth_swaps", role, 1003, 1, 0) for role in ("trader", "witnesses")]

    def activity(columns="protocol, `table`, role, ledger, tx_index, event_index"):
        return db.rows(
            f"SELECT {columns} FROM account_activity WHERE account = '{ALICE}' ORDER BY ledger, tx_index, role"
        )

    def through():
        return db.rows("SELECT ledger FROM complete_through WHERE table = 'account_activity'")[0][0]

    with Indexer(tmp_path / "db") as indexer:
        indexer.ingest(lake := b.write_lake(tmp_path / "lake", chain))
        db = indexer.writer()
        assert (activity(), through()) == (of_lake, 1003)
        Projector(db, booth).catch_up(Span(1000, 1001))
        assert (activity(), through()) == (of_lake, 1001)

        indexer.ingest(lake, force=True)
        for _ in range(2):
            Projector(db, booth).catch_up(force=True)
        assert (activity(), through()) == (of_lake + of_booth, 1003)
        failed, *_, swapped = [json.loads(text) for (text,) in activity("details")]
        assert (failed["successful"], swapped["amount_sold"], swapped["token_sold"]) == (False, 2**200, XLM)

        assert db.rows("SELECT count() FROM account_activity WHERE account IS NULL OR role = 'fee_payer'") == [(1,)]

        CommitLog(db).retract(Span(1001, 1001))
        assert (activity(), through()) == (of_lake[:2] + of_booth, 1000)
        drop_plugin(db, "booth")
        assert activity() == of_lake[:2]
