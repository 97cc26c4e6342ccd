"""Logs, which are the chain's events."""

from sidx.chain import BY_CONTRACT, BY_TIME, Column, Kept, lookup_index
from sidx.chains.evm.datasets._columns import (
    BLOCK_HASH,
    BY_TRANSACTION,
    OF_BLOCK,
    binary,
    contract,
    dataset,
    hex_or_empty,
    position,
)
from sidx.chains.evm.replies import RECEIPTS, BlockTable, data, number


def _topic(place: int, doc: str) -> tuple[Column, Column]:
    source = data(f"log.topics[{place + 1}]", 32, is_optional=True)
    stored, shown = binary(f"topic{place}", doc, source, f"topic_{place}_bytes", is_optional=True)
    return stored if place else stored._replace(type="LowCardinality(String)"), shown


TABLE = BlockTable(
    "evm_logs",
    "One row for each log.",
    columns=(
        *OF_BLOCK,
        *BLOCK_HASH,
        *position("log.transactionHash", number("log.transactionIndex", 32)),
        Column("event_index", "UInt32", source=number("log.logIndex", 32)),
        Column("log_index", None, "The log's place in the block, from 0", alias="event_index"),
        *contract("address", "The contract that emitted it", "log.address"),
        Column("topic_count", "UInt32", source="length(log.topics) + throwIf(length(log.topics) > 4, '<log.topics>')"),
        *_topic(0, "The first topic, which is the event's signature unless it is anonymous"),
        *_topic(1, "The second"),
        *_topic(2, "The third"),
        *_topic(3, "The fourth"),
        *binary("data", "The arguments that are not indexed", data("log.data")),
        Column("n_data_bytes", "UInt32", "Their length", alias="length(data_bytes)"),
    ),
    order_by=(*BY_CONTRACT, "event_index"),
    key=("tx_index", "event_index"),
    indexes=(
        BY_TIME,
        # A set index also serves functions of its column, and so `topic0`.
        "by_topic topic_0_bytes TYPE set(1024) GRANULARITY 1",
        BY_TRANSACTION,
        lookup_index("by_topic_1", hex_or_empty("topic_1_bytes")),
        lookup_index("by_topic_2", hex_or_empty("topic_2_bytes")),
    ),
    count_column="log_count",
    kept=Kept(),
    reply=RECEIPTS,
    each={"log": "logs"},
)

DATASETS = dataset(TABLE, "Logs", is_default=True)
