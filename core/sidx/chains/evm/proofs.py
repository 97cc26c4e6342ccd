"""What shows that a block's replies are complete, and of one block. Nodes send short and empty ones with no error."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from sidx.chains.evm.networks import ETHEREUM, GNOSIS
from sidx.chains.evm.replies import BLOCK, DIFFS, RECEIPTS, TRACES, ZERO_ADDRESS, Json, number
from sidx_decoders.evm.signatures import keccak


class Proof(NamedTuple):
    name: str
    """As the setting `skip_proofs` has it."""
    reply: str
    failure: str
    sql: str
    """A condition on what `evm/replies.sql.j2` selects."""


_THREE_BITS = ", ".join(f"byteSwap(reinterpretAsUInt16(substring(digest, {at}, 2))) % 2048" for at in (1, 3, 5))
_BLOOM_BITS = f"""arrayFlatten(arrayMap(digest -> [{_THREE_BITS}], arrayMap(
    item -> keccak256(unhex(substring(item, 3))), arrayDistinct(arrayConcat(logs.address, arrayFlatten(logs.topics)))
)))"""
_HEADER_BITS = """arrayFlatten(arrayMap(
    (word, place) -> arrayMap(bit -> toUInt16(bit + 64 * place), bitPositionsToArray(word)),
    reinterpret(reverse(leftPad(unhex(substring(block.logsBloom, 3)), 256, '\\0')), 'Array(UInt64)'), range(32)
))"""


def _names_transactions(hashes: str) -> str:
    """Polygon lists a block's state sync as a last transaction from the zero address, which Bor does not trace."""
    is_state_sync = f"block.transactions.from[-1] = '{ZERO_ADDRESS}'"
    listed = "block.transactions.hash"
    return f"({hashes} = {listed} OR ({is_state_sync} AND {hashes} = arrayPopBack({listed})))"


PROOFS = (
    Proof("gas", BLOCK, "it used gas, and has no transactions", "block_gas = 0 OR transaction_count > 0"),
    Proof(
        "receipts",
        RECEIPTS,
        "its receipts are not those of its transactions",
        # On Celo, logs of no transaction have a last receipt under the block's own hash.
        "arrayFilter(hash -> hash != block_hash_text, receipts.transactionHash) = block.transactions.hash "
        "AND arrayAll(hash -> hash = block_hash_text, receipts.blockHash)",
    ),
    Proof(
        "gas",
        RECEIPTS,
        "the gas of its receipts does not add up to its own",
        f"arrayMax(cumulativeGasUsed -> {number('cumulativeGasUsed')}, receipts.cumulativeGasUsed) = "
        # Amsterdam, the fork that adds this field, counts a header's gas otherwise (EIP-7778 and EIP-8037).
        "arraySum(receipts_gas) AND (arraySum(receipts_gas) = block_gas OR block.blockAccessListHash != '')",
    ),
    Proof(
        "log_index",
        RECEIPTS,
        "its logs are not numbered from 0 without a gap",
        f"arrayMap(logIndex -> {number('logIndex')}, logs.logIndex) = range(length(logs))",
    ),
    Proof(
        "bloom",
        RECEIPTS,
        "its bloom filter shows logs that its receipts lack",
        # Some chains leave their system's logs out of the filter, so the logs may have more bits.
        f"bitmapHasAll(bitmapBuild({_BLOOM_BITS}), bitmapBuild({_HEADER_BITS}))",
    ),
    Proof(
        "traces",
        TRACES,
        "its traces are not those of its transactions",
        _names_transactions("arrayFilter((hash, is_top) -> is_top, traces.transactionHash, is_top_call)")
        + " AND arrayAll(hash -> hash = block_hash_text, traces.blockHash)",
    ),
    Proof(
        "traces",
        TRACES,
        "a trace has other children than its `subtraces` says",
        # A parent's path is summed once for each child that it claims, and once for each that it has.
        "arraySum((path, children) -> cityHash64(path) * children, paths, traces.subtraces) = "
        "arraySum(path -> cityHash64(arrayPopBack(path)) * (length(path) > 1), paths) AND paths = arraySort(paths)",
    ),
    Proof(
        "diffs",
        DIFFS,
        "its state diffs are not those of its transactions",
        _names_transactions("diffs.transactionHash"),
    ),
)

HASH = Proof("hash", BLOCK, "its header does not give its hash", "")
"""It is checked by `has_true_hash`."""

# In the order of their encoding. Those that start with # are integers.
_HEADER = """parentHash sha3Uncles miner stateRoot transactionsRoot receiptsRoot logsBloom #difficulty #number #gasLimit
#gasUsed #timestamp extraData mixHash nonce #baseFeePerGas withdrawalsRoot #blobGasUsed #excessBlobGas
parentBeaconBlockRoot requestsHash"""
_IS_INTEGER = {name.lstrip("#"): name[0] == "#" for name in _HEADER.split()}
_BESIDE_THE_HEADER = {"hash", "size", "totalDifficulty", "transactions", "uncles", "withdrawals", "author"}
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def skipped_on(network: str) -> frozenset[str]:
    """Other chains hash their headers in ways of their own, and a reply need not show that."""
    return frozenset(() if network in (ETHEREUM, GNOSIS) else [HASH.name])


def has_true_hash(block: Json) -> bool:
    """A header with a field that is not known here passes, as those of a later fork, and Gnosis's before its merge."""
    try:
        fields = _FIELDS.decode(block)
        if fields.keys() - _IS_INTEGER.keys() - _BESIDE_THE_HEADER:
            return True
        values = {name: msgspec.json.decode(fields.get(name, b"null")) for name in (*_IS_INTEGER, "hash")}
        return bool(values["hash"] == "0x" + keccak(_encoded(values)).hex())
    except (ValueError, TypeError):
        return False


def _encoded(header: Mapping[str, str | None]) -> bytes:
    items = [
        _shortest(int(text, 16)) if is_integer else bytes.fromhex(text[2:])
        for name, is_integer in _IS_INTEGER.items()
        if (text := header[name]) is not None
    ]
    return _framed(b"".join(item if len(item) == 1 and item < b"\x80" else _framed(item, 0x80) for item in items), 0xC0)


def _framed(content: bytes, base: int) -> bytes:
    size = _shortest(len(content))
    return (bytes([base + len(content)]) if len(content) < 56 else bytes([base + 55 + len(size)]) + size) + content


def _shortest(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8)
