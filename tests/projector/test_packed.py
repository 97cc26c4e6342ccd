from sidx import U32, Array, Bytes, Contracts, Each, Packed, Protocol, Row
from sidx.testing import builders as b

POOL = b.contract("pool")


def test_packed_fields_in_a_list_fill_arrays(lake):
    class Batch(Row, table="packs_batches"):
        kinds = Array(U32())
        payloads = Array(Bytes())

    parser = Contracts("pool", pubnet=[POOL]).event("batch", data=Each(Packed(Batch.kinds, Batch.payloads)))
    lake.chain.add(b.event(POOL, "batch", data=[b"\0\0\0\1abc", b"\0\0\0\2"]))
    lake.load()
    lake.backfill(Protocol("packs", parsers=[parser]))
    assert lake.rows("packs_batches", "kinds, payloads") == [([1, 2], ["616263", ""])]
