"""Synthetic ledgers and events in the forms that `sidx ingest` reads."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import zstandard
from stellar_sdk import StrKey, xdr

from sidx.ranges.positions import event_id
from sidx.testing.builders.ledgers import Ledger
from sidx.testing.builders.values import seeded_bytes
from sidx.testing.chains import START_TIME, write_whole


def batch_bytes(ledgers: Sequence[Ledger]) -> bytes:
    """The uncompressed LedgerCloseMetaBatch of consecutive ledgers."""
    bounds = xdr.Uint32(ledgers[0].sequence), xdr.Uint32(ledgers[-1].sequence)
    return xdr.LedgerCloseMetaBatch(*bounds, [ledger.meta for ledger in ledgers]).to_xdr_bytes()


def write_lake(
    folder: Path | str, ledgers: Iterable[Ledger], ledgers_per_batch: int = 1, batches_per_partition: int = 64_000
) -> Path:
    """Writes ascending ledgers to a SEP-54 directory, new or not, and returns it. Each file appears whole."""
    folder = Path(folder)
    for start, group in itertools.groupby(ledgers, lambda ledger: _round_down(ledger.sequence, ledgers_per_batch)):
        batch = list(group)
        manifest = {
            "networkPassphrase": batch[0].passphrase,
            "version": "1.0",
            "compression": "zstd",
            "ledgersPerBatch": ledgers_per_batch,
            "batchesPerPartition": batches_per_partition,
        }
        if not (folder / ".config.json").exists():
            write_whole(folder / ".config.json", json.dumps(manifest).encode())
        partition = _name(start, ledgers_per_batch * batches_per_partition) if batches_per_partition > 1 else ""
        write_whole(
            folder / partition / f"{_name(start, ledgers_per_batch)}.xdr.zst", zstandard.compress(batch_bytes(batch))
        )
    return folder


def _round_down(sequence: int, size: int) -> int:
    return sequence // size * size


def _name(sequence: int, size: int) -> str:
    start = _round_down(sequence, size)
    return f"{0xFFFFFFFF - start:08X}--{start}" + (f"-{start + size - 1}" if size > 1 else "")


def event_line(
    event: xdr.ContractEvent,
    ledger: int = 1000,
    tx_index: int = 1,
    op_index: int = 0,
    event_index: int = 0,
    *,
    tx_hash: str | None = None,
    close_time: datetime = START_TIME,
) -> str:
    """An event as RPC's `getEvents` gives it: one line of JSON, with its newline."""
    body = event.body.v0
    if body is None:
        raise ValueError("the event has no body")
    fields = {
        "type": event.type.name.lower(),
        "ledger": ledger,
        "ledgerClosedAt": f"{close_time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "contractId": StrKey.encode_contract(event.contract_id.contract_id.hash) if event.contract_id else "",
        "id": event_id(ledger, tx_index, op_index, event_index),
        "transactionIndex": tx_index,
        "operationIndex": op_index,
        "txHash": tx_hash or seeded_bytes("transaction", ledger, tx_index).hex(),
        "inSuccessfulContractCall": True,
        "topic": [topic.to_xdr() for topic in body.topics],
        "value": body.data.to_xdr(),
    }
    return json.dumps(fields) + "\n"


def event_lines(ledgers: Iterable[Ledger]) -> Iterator[str]:
    """The events of the ledgers' successful operations, each at the position that an ingest gives it."""
    for ledger in ledgers:
        for tx_index, (tx, tx_hash) in enumerate(zip(ledger.transactions, ledger.tx_hashes, strict=True), 1):
            for op_index, operation in enumerate(tx.operations if tx.successful else ()):
                for index, event in enumerate(operation.events):
                    position = ledger.sequence, tx_index, op_index, index
                    yield event_line(event, *position, tx_hash=tx_hash, close_time=ledger.close_time)
