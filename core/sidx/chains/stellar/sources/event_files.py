"""Saved getEvents and getTransactions replies, and files of their items."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.chains.stellar.sources.event_forms import EventForms
from sidx.chains.stellar.sources.event_json import Block, read_blocks
from sidx.chains.stellar.sources.event_rows import BadEventError, lake_rows
from sidx.chains.stellar.sources.json_text import BadLineError
from sidx.chains.stellar.sources.saved_files import as_text, open_saved, refuse_known_form, start_of
from sidx.errors import SourceError
from sidx.sources.base import EventSource, require_network
from sidx_decoders.stellar import strkey

_BYTES_PER_BATCH = 12 << 20


class EventFile(EventSource):
    def __init__(self, path: Path, passphrase: str) -> None:
        self.name, self._path, self._passphrase = str(path), path, passphrase

    def batches(self) -> Iterator[pa.Table]:
        forms = EventForms(self.name, self._passphrase)
        try:
            with open_saved(self._path) as stream, as_text(stream) as file, ThreadPoolExecutor(1) as parser:
                refuse_known_form(self.name, start_of(stream))
                yield from _gathered(self._real_events(_one_ahead(read_blocks(file, forms), parser)))
        except BadLineError as error:
            raise error.in_file(self.name) from None
        except UnicodeDecodeError:
            hint = "" if self._path.is_file() else ". A pipe cannot carry ledgers: save them in a file"
            raise SourceError(f"{self.name}: neither a ledger file nor JSON in UTF-8{hint}") from None
        forms.report()

    def _real_events(self, blocks: Iterator[Block]) -> Iterator[pa.Table]:
        from_rpc22 = []
        for rows in map(_checked_rows, blocks):
            self._prove_network(rows)
            if pc.any(rows["is_rpc22"]).as_py():
                from_rpc22.append(rows.filter(rows["is_rpc22"]))
                rows = rows.filter(pc.invert(rows["is_rpc22"]))
            yield _only_real(rows)
        if from_rpc22:
            yield _only_real(self._renumbered(pa.concat_tables(from_rpc22)))

    def _prove_network(self, rows: pa.Table) -> None:
        """Events do not name their network, but the address of the lumen's contract gives it away."""
        emitters = rows["contract_id"].unique().to_pylist()
        for passphrase in (PUBNET, TESTNET):
            if _lumen_contract(passphrase) in emitters:
                require_network(self.name, passphrase, self._passphrase)

    def _renumbered(self, rows: pa.Table) -> pa.Table:
        """RPC 22 counted diagnostics too. An event's later number is known only if all before it are there."""
        names = ("ledger", "tx_index", "event_index", "is_real")
        events = list(zip(*(rows[name].to_pylist() for name in names), strict=True))
        real_before: defaultdict[tuple[int, int], list[int]] = defaultdict(lambda: [0])
        for ledger, transaction, index, is_real in sorted(set(events)):
            counts = real_before[ledger, transaction]
            if index == len(counts) - 1:
                counts.append(counts[-1] + is_real)
            elif is_real:
                raise SourceError(
                    f"{self.name}: RPC 22 numbered events differently, and those of ledger {ledger}, transaction "
                    f"{transaction} are incomplete, so they cannot be renumbered. Fetch them from RPC 23 or later"
                )
        indexes = [real_before[ledger, tx][index] if is_real else 0 for ledger, tx, index, is_real in events]
        place = rows.column_names.index("event_index")
        return rows.set_column(place, "event_index", pa.array(indexes, pa.uint32()))


def _one_ahead(blocks: Iterator[Block], parser: Executor) -> Iterator[Block]:
    """The next block is parsed while this one is checked and stored."""
    coming = parser.submit(next, blocks, None)
    while block := coming.result():
        coming = parser.submit(next, blocks, None)
        yield block


def _checked_rows(block: Block) -> pa.Table:
    try:
        return lake_rows(block.events)
    except BadEventError as error:
        row, cause = error.args
        event_id = block.events["id"][row].as_py()
        raise BadLineError(block.line_of(row), f"{cause} (event {event_id!r:.40})" if event_id else cause) from None


def _only_real(rows: pa.Table) -> pa.Table:
    stored = rows.drop_columns(["is_real", "is_rpc22"])
    return stored if pc.all(rows["is_real"]).as_py() else stored.filter(rows["is_real"])


def _gathered(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """ClickHouse wants few large inserts."""
    waiting: list[pa.Table] = []
    size = 0
    for table in filter(len, tables):
        waiting.append(table)
        if (size := size + table.nbytes) >= _BYTES_PER_BATCH:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()


def _lumen_contract(passphrase: str) -> str:
    from_native_asset = (1).to_bytes(4, "big") + bytes(4)
    preimage = strkey.contract_preimage_prefix(passphrase) + from_native_asset
    return strkey.encode_contract(hashlib.sha256(preimage).digest())
