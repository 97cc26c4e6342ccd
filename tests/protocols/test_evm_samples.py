"""The EVM plugins on real blocks of Ethereum give what eth-abi reads from the same receipts."""

import json

import eth_abi
import pytest
import zstandard

from sidx.evm import Address, Array, Contracts, Each, Indexed, Protocol, Row, Uint256
from sidx.testing import decode, evm
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

FOLDER = SHARED / "data" / "evm" / "ethereum"
BLOCKS = (11098450, 15753009, 17053184, 18000000)
V2_SWAP = "Swap(address,uint256,uint256,uint256,uint256,address)"
V3_SWAP = "Swap(address,address,int256,int256,uint160,uint128,int24)"
# By table: the signature, the places of its indexed arguments, and the columns in its order.
TABLES = {
    "erc20_transfers": ("Transfer(address,address,uint256)", [0, 1], "from to amount"),
    "erc20_approvals": ("Approval(address,address,uint256)", [0, 1], "owner spender amount"),
    "uniswap_v2_swaps": (V2_SWAP, [0, 5], "sender amount0_in amount1_in amount0_out amount1_out to"),
    "uniswap_v2_reserves": ("Sync(uint112,uint112)", [], "reserve0 reserve1"),
    "uniswap_v3_swaps": (V3_SWAP, [0, 1], "sender recipient amount0 amount1 sqrt_price_x96 liquidity tick"),
    "multi_batches": (
        "TransferBatch(address,address,address,uint256[],uint256[])",
        [0, 1, 2],
        "by from to ids amounts",
    ),
}


class Batch(Row, table="multi_batches"):
    by, from_, to = Address(), Address(), Address()
    ids, amounts = Array(Uint256()), Array(Uint256())


PARTIES = map(Indexed, [Batch.by, Batch.from_, Batch.to])
BATCH = Contracts("any", any_contract=True).event("TransferBatch", *PARTIES, Each(Batch.ids), Each(Batch.amounts))


def logs_of(signature):
    topic = f"0x{evm.keccak(signature.encode()).hex()}"
    for block in BLOCKS:
        with zstandard.open(FOLDER / f"{block}.eth_getBlockReceipts.json.zst") as file:
            yield from (log for each in json.load(file) for log in each["logs"] if log["topics"][:1] == [topic])


@pytest.fixture(scope="module")
def decoded():
    """The pools are older than these blocks, so whoever has a pool's events is listed as one."""
    pairs = {log["address"] for log in logs_of("Sync(uint112,uint112)")} | {log["address"] for log in logs_of(V2_SWAP)}
    members = {"pair": sorted(pairs), "pool": sorted({log["address"] for log in logs_of(V3_SWAP)})}
    files = [path for block in BLOCKS for path in FOLDER.glob(f"{block}.eth_*")]
    return decode(["erc20", "uniswap_v2", "uniswap_v3", Protocol("multi", parsers=[BATCH])], files, contracts=members)


@pytest.mark.parametrize("table", TABLES)
def test_the_rows_equal_eth_abi(decoded, table):
    signature, indexed, columns = TABLES[table]
    types = signature[signature.index("(") + 1 : -1].split(",")
    order = indexed + [place for place in range(len(types)) if place not in indexed]
    expected = []
    for log in logs_of(signature):
        if len(log["topics"]) == 1 + len(indexed):
            topics = [bytes.fromhex(topic[2:]) for topic in log["topics"][1:]]
            values = [eth_abi.decode([types[place]], topic)[0] for place, topic in zip(indexed, topics, strict=True)]
            values += eth_abi.decode([types[place] for place in order[len(indexed) :]], bytes.fromhex(log["data"][2:]))
            position = log["transactionHash"], int(log["logIndex"], 16), log["address"]
            in_order = [value for _, value in sorted(zip(order, values, strict=True))]
            expected.append((*position, *(list(each) if isinstance(each, tuple) else each for each in in_order)))
    assert expected
    assert decoded.pick(table, "transaction_hash", "log_index", "address", *columns.split()) == expected


def test_the_blocks_have_erc721_transfers_that_give_no_row(decoded):
    assert len(list(logs_of(TABLES["erc20_transfers"][0]))) > len(decoded["erc20_transfers"])


def test_real_pools_leave_no_failure_and_their_swaps_are_trades(decoded):
    assert decoded.failures == []
    assert len(decoded["dex_trades"]) == len(decoded["uniswap_v2_swaps"]) + len(decoded["uniswap_v3_swaps"])
