"""Contract, system and fee events."""

from sidx.chain import BY_CONTRACT, Column, Dataset, Kept, LakeTable, lookup_index
from sidx.chains.stellar.datasets._columns import CONTRACT, OPERATION, POSITION, by_transaction

UPGRADE_TOPIC = b"\0\0\0\x0f\0\0\0\x11executable_update\0\0\0"
IS_UPGRADE = r"is_system AND topic_0_xdr = '\0\0\0\x0f\0\0\0\x11executable_update\0\0\0'"

# 14 is a String and 15 a Symbol. With `IN` here, the engine would not match a query to the index.
_FIRST_TOPIC_TEXT = """if(
    bitOr(byteSwap(reinterpretAsUInt32(topic_0_xdr)), 1) = 15,
    substring(topic_0_xdr, 9, byteSwap(reinterpretAsUInt32(substring(topic_0_xdr, 5, 4)))),
    NULL
)"""

# The later topics are cut by words, since a lambda that read the whole string would copy it for each topic.
_ALL_TOPICS = """arrayConcat(
    arraySlice([toString(topic_0_xdr), topic_1_xdr, topic_2_xdr, topic_3_xdr], 1, topic_count),
    arrayReduceInRanges(
        'groupConcat',
        arrayMap(
            (size, beyond) -> (intDiv(beyond - size, 4) + 1, intDiv(size, 4)),
            later_topic_sizes,
            arrayCumSum(later_topic_sizes)
        ),
        arrayMap(word -> concat(word, ''), reinterpret(later_topics_xdr, 'Array(FixedString(4))'))
    )
)"""

TABLE = LakeTable(
    "soroban_events",
    "One row for each contract, system and fee event. Diagnostic copies are left out.",
    columns=(
        *POSITION,
        Column("event_index", "UInt32", "The number after the dash in the RPC event id"),
        CONTRACT,
        Column(
            "contract_id_hex",
            "String",
            "The contract's 32 raw bytes",
            alias="substring(tryBase32Decode(contract_id), 2, 32)",
        ),
        Column("is_system", "Bool", "Whether the host emitted it, as it does for an upgrade"),
        Column("topic_count", "UInt32", "The number of topics"),
        Column(
            "topic_0_sym",
            "Nullable(String)",
            "The text of the first topic if it is a Symbol or a String, else NULL",
            alias=_FIRST_TOPIC_TEXT,
        ),
        Column("topic_0_xdr", "LowCardinality(String)", "The first topic, empty if there is none"),
        Column("topic_1_xdr", "String", "The second", "ZSTD(3)"),
        Column("topic_2_xdr", "String", "The third", "ZSTD(3)"),
        Column("topic_3_xdr", "String", "The fourth", "ZSTD(3)"),
        Column("later_topics_xdr", "String"),
        Column("later_topic_sizes", "Array(UInt32)"),
        Column("topics_xdr", "Array(String)", "All the topics. Slower to read than the four", alias=_ALL_TOPICS),
        Column("body_xdr", "String", "The event's data", "ZSTD(3)"),
        Column(
            "op_args_xdr",
            "Nullable(String)",
            "The arguments of the operation's top-level call as one Vec, else NULL. "
            "That call may be to another contract",
            "ZSTD(3)",
        ),
    ),
    order_by=(*BY_CONTRACT, "event_index"),
    key=(*OPERATION, "event_index"),
    indexes=(
        # One set index could serve both, but would take a quarter of each insert.
        lookup_index("by_topic", "topic_0_xdr", granules=4),
        lookup_index("by_name", _FIRST_TOPIC_TEXT, granules=4),
        by_transaction(granules=4),
        lookup_index("by_topic_1", "topic_1_xdr"),
        lookup_index("by_topic_2", "topic_2_xdr"),
    ),
    # An account's events are scattered, and each costs a whole granule to read.
    granule_rows=4096,
    long_blocks=("tx_hash_bytes", "topic_1_xdr", "topic_2_xdr", "body_xdr"),
    count_column="event_count",
    # System events tell which code ran.
    is_always_written=True,
    kept=Kept(operations_with=IS_UPGRADE),
    staging="_incoming_events",
)

DATASETS = (
    Dataset("soroban", "Events of Soroban operations", (TABLE,)),
    Dataset("classic", "Asset events of classic operations", (TABLE,)),
    Dataset("fees", "Fee charges and refunds", (TABLE,)),
)
