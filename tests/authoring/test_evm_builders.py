"""The EVM builders, against known hashes and real replies."""

import json

import pytest
import rlp
import zstandard

from sidx.testing import evm
from sidx.testing.evm.replies import bloom_of
from tests.shared import SHARED, needs_shared

TOKEN, POOL, ALICE, BOB = evm.contract("token"), evm.contract("pool"), evm.account("alice"), evm.account("bob")
TRANSFER = "event Transfer(address indexed from, address indexed to, uint value);"
HEADER = """parentHash sha3Uncles miner stateRoot transactionsRoot receiptsRoot logsBloom +difficulty +number +gasLimit
+gasUsed +timestamp extraData mixHash nonce +baseFeePerGas withdrawalsRoot"""


def real(method):
    with zstandard.open(SHARED / "data" / "evm" / "ethereum" / f"17053184.{method}.json.zst") as file:
        return json.load(file)


def hash_of(block):
    fields = [int(block[n[1:]], 16) if n[0] == "+" else bytes.fromhex(block[n][2:]) for n in HEADER.split()]
    return "0x" + evm.keccak(rlp.encode(fields)).hex()


def test_a_signature_gives_the_known_topic_and_selector():
    log = evm.log(TOKEN, TRANSFER, ALICE, BOB, 5)
    assert log.topics[0].hex() == "ddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
    assert ([topic[12:].hex() for topic in log.topics[1:]], log.data) == ([ALICE[2:], BOB[2:]], (5).to_bytes(32))
    swap = "exactInput((bytes path, address to, uint256, uint256, uint256) calldata params) payable returns (uint256)"
    call = evm.call(POOL, swap, (b"", BOB, 1, 2, 3), returns=7)
    assert (call.input[:4].hex(), call.output) == ("c04b8d59", (7).to_bytes(32))


def test_indexed_values_that_fill_no_word_are_hashed():
    signature = "Noted(string indexed a, (uint8 n, string s)[] indexed b, int8 indexed c) anonymous"
    log = evm.log(TOKEN, signature, "hi", [(1, "x")], -1)
    assert log.topics == (evm.keccak(b"hi"), evm.keccak((1).to_bytes(32) + b"x" + bytes(31)), b"\xff" * 32)
    with pytest.raises(ValueError, match="takes 3 values, not 1"):
        evm.log(TOKEN, signature, "hi")


@needs_shared
def test_blooms_and_hashes_are_made_as_those_of_a_real_block():
    block, built = real("eth_getBlockByNumber"), evm.Chain().add(evm.log(TOKEN, TRANSFER, ALICE, BOB, 5))
    logs = [
        evm.raw_log(log["address"], *log["topics"]) for each in real("eth_getBlockReceipts") for log in each["logs"]
    ]
    assert bloom_of(logs).hex() == block["logsBloom"][2:]
    assert (hash_of(block), hash_of(built.replies["eth_getBlockByNumber"])) == (block["hash"], built.hash)


def test_a_revert_keeps_its_traces_and_loses_its_logs():
    lost, kept = (evm.log(TOKEN, TRANSFER, ALICE, BOB, amount) for amount in (1, 2))
    inner = evm.call(TOKEN, reverts=True, inside=[lost, evm.call(BOB, value=5)])
    replies = evm.Chain().add(evm.transaction(evm.call(POOL), inner, kept, sender=ALICE)).replies
    assert [int(log["data"], 16) for log in replies["eth_getBlockReceipts"][0]["logs"]] == [2]
    traces = [(each["traceAddress"], each["action"]["from"], each.get("error")) for each in replies["trace_block"]]
    assert traces == [([], ALICE, None), ([0], POOL, "Reverted"), ([0, 0], TOKEN, None)]


def test_forks_share_their_past_and_nothing_after_it():
    chain = evm.Chain(first=0, network="gnosis")
    chain.add_empty(3)
    forks = [chain.fork(1), chain.fork(1), chain.fork(0).fork(1)]
    heads = [chain[-1], *(fork.add() for fork in forks)]
    assert {(head.number, head.replies["eth_getBlockByNumber"]["parentHash"]) for head in heads} == {(2, chain[1].hash)}
    assert (len({head.hash for head in heads}), len(chain)) == (4, 3)
