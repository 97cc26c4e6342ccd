"""One account's rows, or one transaction's, are found through a table's view without reading the others."""

import hashlib
import re

from sidx import Address, Array, Contracts, Each, Indexer, Maybe, Protocol, Row
from sidx.compiler.storage import index_ddl
from sidx.projector import Projector
from sidx.testing import builders as b

SHOP, ALICE = b.contract("shop"), b.account("alice")


class Sale(Row, table="shop_sales"):
    buyer = Address()
    agent = Address(optional=True)
    goods = Array(Address())


PROTOCOL = Protocol(
    "shop",
    parsers=[Contracts("shop", pubnet=[SHOP]).event("sale", Sale.buyer, Maybe(Sale.agent), data=Each(Sale.goods))],
)
CONDITIONS = [
    f"tx_hash = '{hashlib.sha256(b'77').hexdigest()}'",
    "buyer = 'B77'",
    "agent = 'A77'",
    "has(goods, 'G77')",
]


def granules_read(db, condition):
    plan = "\n".join(line for (line,) in db.rows(f"EXPLAIN indexes = 1 SELECT * FROM shop_sales WHERE {condition}"))
    return int(re.findall(r"Granules: (\d+)/", plan)[-1])


def test_few_granules_are_read_also_in_a_table_that_was_made_without_indexes(tmp_path):
    chain = b.Chain(first=100)
    chain.add(b.event(SHOP, "sale", ALICE, data=[SHOP]))
    b.write_lake(tmp_path / "lake", chain)
    with Indexer(tmp_path / "db") as indexer:
        indexer.ingest(tmp_path / "lake")
        db = indexer.writer()
        projector = Projector(db, PROTOCOL)
        projector.backfill()
        [sales] = projector.plan.targets
        synthetic = (
            f"INSERT INTO {sales.storage} SELECT sale.* REPLACE (SHA256(toString(number)) AS tx_hash_bytes, "
            "concat('B', number) AS buyer, concat('A', number) AS agent, [concat('G', number)] AS goods) "
            f"FROM numbers(8192 * 20) AS copy, (SELECT * FROM {sales.storage} WHERE buyer = '{ALICE}') AS sale"
        )
        db.command(synthetic)
        for condition in CONDITIONS:
            assert db.rows(f"SELECT buyer FROM shop_sales WHERE {condition}") == [("B77",)]
            assert granules_read(db, condition) <= 3

        db.command(f"ALTER TABLE {sales.storage} DROP INDEX _bloom_buyer")
        assert granules_read(db, "buyer = 'B77'") > 20
        db.command(index_ddl(sales))
        db.command(f"OPTIMIZE TABLE {sales.storage} FINAL")
        assert granules_read(db, "buyer = 'B77'") <= 3
