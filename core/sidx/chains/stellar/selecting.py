"""`--only` on Stellar: some contracts' events from an RPC, and what proves which code they ran."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sidx.chain import LEDGERS, LakeTable
from sidx.chains.stellar.code import WASM, executable_in_topic
from sidx.chains.stellar.datasets import code, events, versions
from sidx.chains.stellar.datasets._columns import OPERATION
from sidx.chains.stellar.scanning import LedgerReader
from sidx.chains.stellar.sources.rpc import RpcSource
from sidx.chains.stellar.sources.rpc_contracts import CONTRACTS_PER_REQUEST, SCAN_LEDGERS, Entry, NodeContracts
from sidx.database import quote_all
from sidx.errors import SourceError
from sidx.lake.coverage import SOME, Coverage
from sidx.lake.selections import SelectionWriter, Selector
from sidx.lake.state import Lake
from sidx.ranges import Span, Spans
from sidx.ranges.positions import LAST_TRANSACTION, TOID, toid_of
from sidx.sources.base import LedgerGoneError, Source
from sidx.store import Store
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.wasm_sections import spec_xdr

RECENT_EVENTS = 2000
_EVENTS_PER_INSERT = 100_000
_WASMS_PER_REQUEST = 20

_EVENTS, _VERSIONS, _CODE = (each.TABLE.storage for each in (events, versions, code))
_TOID = expression(TOID)
_CONTRACT_DATA, _CONTRACT_CODE = (number.to_bytes(4) for number in (6, 7))
_PERSISTENT_INSTANCE = bytes.fromhex("00000014 00000001")
_VALUE_AT = 52
"""In the LedgerEntryData of an instance."""


class LoadedContract(NamedTuple):
    events: int
    ledgers: Spans
    wasm: bytes | None
    instance: bytes | None
    """The SCVal, as XDR."""


def load_contract(db: Store, source: Source, contract: str) -> LoadedContract:
    """Store a contract's code, its version, and its newest events: some thousands, or all that the node has."""
    selector, chosen = RpcSelector(db, source), frozenset([contract])
    unread, loaded, size = Spans([selector.window()]), Spans(), 100
    instance = selector.instances(chosen).get(contract)
    while unread and selector.writer.events < RECENT_EVENTS:
        piece = unread & Spans.between(unread.last - size + 1)
        try:
            selector.load_events(piece, chosen)
        except LedgerGoneError as gone:
            unread &= Spans.between(gone.oldest + 1)
        else:
            unread, loaded, size = unread - piece, loaded | piece, min(size * 10, SCAN_LEDGERS)
    if not (instance or selector.writer.events):
        raise SourceError(f"{source.name} knows no contract {contract}. Is it on another network? See --network")
    selector.load_code(loaded, chosen)
    digests = _hashes([_executable(instance)] if instance else [])
    wasm = next(iter(selector.wasms(digests).values()), None)
    return LoadedContract(selector.writer.events, loaded, wasm, instance.data[_VALUE_AT:] if instance else None)


class RpcSelector(Selector):
    scan_ledgers = SCAN_LEDGERS
    source: RpcSource

    def __init__(self, db: Store, source: Source) -> None:
        if not isinstance(source, RpcSource):
            raise SourceError(
                f"{source.name} is no RPC, and only an RPC can pick out some contracts. "
                "Give the http(s):// URL of one, or load this source whole, without --only"
            )
        self._db, self.source, self._node = db, source, NodeContracts(source.client)
        self.writer, source.reads_lake = SelectionWriter(db), False
        self._emitters: set[str] = set()
        self._settled: dict[tuple[str, int], bool] = {}
        """The contracts and runs that were looked at for code. False if an event would be a reason to look again."""
        self._wasms: dict[str, bytes | None] = {}

    def window(self) -> Span:
        return self.source.retained()

    def requests_per_scan(self, contracts: int) -> int:
        return -(-contracts // CONTRACTS_PER_REQUEST)

    def load_events(self, spans: Spans, contracts: frozenset[str], force: bool = False) -> None:
        with self.writer.writing(spans, contracts, force=force) as draft:
            waiting: list[pa.Table] = []
            for page in self._node.events(Span(spans.first, spans.last), contracts):
                self._emitters.update(page["contract_id"].unique().to_pylist())
                waiting.append(_within(page, draft.spans))
                if sum(map(len, waiting)) >= _EVENTS_PER_INSERT:
                    draft.insert(events.TABLE, pa.concat_tables(waiting).combine_chunks())
                    waiting.clear()
            if waiting:
                draft.insert(events.TABLE, pa.concat_tables(waiting).combine_chunks())
            draft.close_times.update(filter(None, [self._node.newest]))

    def load_operations(self, ledgers: Spans, datasets: frozenset[str], contracts: frozenset[str]) -> None:
        tables = [table for table in self._db.chain.tables_of(datasets)[1:] if table is not events.TABLE]
        operations = [row[0] for row in self._db.rows(self._lake(ledgers).select(_EVENTS, f"DISTINCT {_TOID}"))]
        with self.writer.writing(ledgers, parts=frozenset(SOME + name for name in datasets)) as draft:
            if draft.spans:  # Behind a load balancer, a node may yet lack the newest, whose events another has given.
                self.source.client.retried(partial(self.source.reserve, Spans.of([draft.spans.last])))
            for batch in LedgerReader(self._db, datasets).read(self.source, draft.spans, lambda _: None):
                for table in tables:
                    if rows := batch.tables.get(table.storage):
                        position = (rows[name].to_numpy().astype(np.uint64) for name in ("ledger", *OPERATION))
                        is_kept = np.isin(toid_of(*position), np.array(operations, np.uint64))
                        if table is versions.TABLE:
                            is_kept |= [each in contracts for each in rows["contract_id"].to_pylist()]
                        draft.insert(table, rows.filter(is_kept))

    def never_made(self, contracts: frozenset[str]) -> frozenset[str]:
        """A node returns archived instances too. It is not believed about a contract whose events it has given."""
        if absent := contracts.difference(self.instances(contracts)):
            emitters = self._lake(Spans.between()).select(_EVENTS, "DISTINCT contract_id", _is_among(absent))
            return absent - {contract for (contract,) in self._db.rows(emitters)}
        return absent

    def load_code(self, spans: Spans, contracts: frozenset[str]) -> None:
        selected = Coverage(self._db, Lake.read(self._db)).selections
        due: dict[Span, set[str]] = defaultdict(set)
        for covered, group in Coverage(self._db, self._lake(Spans.between())).by_spans(contracts).items():
            for run in (run for run in covered if Spans([run]) & spans & selected.spans):
                due[run] |= {each for each in group if self._is_due(each, run)}
        for run, group_in_run in due.items():
            if group_in_run:
                self._prove(run, selected.spans & Spans([run]), group_in_run)
        if self._emitters & contracts or any(due.values()):
            self._explain_upgrades(spans & selected.spans, contracts)

    def instances(self, contracts: Collection[str]) -> dict[str, Entry]:
        keys = {_CONTRACT_DATA + strkey.to_xdr(each) + _PERSISTENT_INSTANCE: each for each in contracts}
        return {keys[key]: entry for key, entry in self._node.entries(keys).items() if key in keys}

    def wasms(self, digests: Collection[str]) -> dict[str, bytes]:
        """By hash, those that the node has."""
        from stellar_sdk import xdr

        unasked = [digest for digest in digests if digest not in self._wasms]
        found = self._node.entries([_CONTRACT_CODE + bytes.fromhex(each) for each in unasked], _WASMS_PER_REQUEST)
        self._wasms |= dict.fromkeys(unasked)
        for entry in found.values():
            try:
                stored = xdr.LedgerEntryData.from_xdr_bytes(entry.data).contract_code
            except (ValueError, EOFError):
                raise SourceError(f"{self._node.name}: a reply to getLedgerEntries holds damaged code") from None
            self._wasms |= {hashlib.sha256(stored.code).hexdigest(): stored.code} if stored else {}
        return {digest: wasm for digest in digests if (wasm := self._wasms[digest]) is not None}

    def _lake(self, spans: Spans) -> Lake:
        return Lake.read(self._db).with_kept().within(spans)

    def _is_due(self, contract: str, run: Span) -> bool:
        is_settled = self._settled.get((contract, run.first))
        return is_settled is None or (not is_settled and contract in self._emitters)

    def _prove(self, run: Span, selected: Spans, contracts: set[str]) -> None:
        """Without an upgrade event in a run of all its events, one sighting anywhere in it gives a contract's code."""
        if not (place := self._last_header(selected)):
            return
        lake, chosen = self._lake(Spans([run])), _is_among(contracts)
        shown = [lake.select(_VERSIONS, "contract_id, 2 AS _sign", f"{chosen} AND tag IS NULL")]
        shown.append(lake.select(_EVENTS, f"contract_id, if({events.IS_UPGRADE}, 2, ledger <= {place[0]})", chosen))
        signs = dict(self._db.rows(f"SELECT contract_id, max(_sign) FROM ({' UNION ALL '.join(shown)}) GROUP BY 1"))
        instances = self.instances([each for each in contracts if signs.get(each) != 2])
        # One that has neither changed nor emitted by then may not have been made yet.
        existing = {key: each for key, each in instances.items() if signs.get(key) or each.unchanged.first <= place[0]}
        ran = self._executables_in(run, existing)
        rows = [{"contract_id": key, "previous_executable": each, "executable": each} for key, each in ran.items()]
        self._store(place, {versions.TABLE: rows, code.TABLE: self._new_code(_hashes(ran.values()))})
        self._settled |= {(each, run.first): each in ran or bool(signs.get(each)) for each in contracts}

    def _executables_in(self, run: Span, instances: dict[str, Entry]) -> dict[str, bytes]:
        """An instance that changed after the run needs the upgrade events in between. The first names the old code."""
        instances = {key: each for key, each in instances.items() if each.unchanged.last >= run.first}
        ran = {contract: _executable(entry) for contract, entry in instances.items()}
        later = {key: each.unchanged.first for key, each in instances.items() if each.unchanged.first > run.last}
        if not later:
            return ran
        try:
            pages = list(self._node.events(Span(run.last + 1, max(later.values())), later, "system"))
        except LedgerGoneError:
            return {contract: executable for contract, executable in ran.items() if contract not in later}
        for event in reversed([event for page in pages for event in page.to_pylist()]):
            if event["is_system"] and event["topic_0_xdr"] == events.UPGRADE_TOPIC:
                ran[event["contract_id"]] = executable_in_topic(event["topic_1_xdr"])
        return ran

    def _explain_upgrades(self, spans: Spans, contracts: frozenset[str]) -> None:
        """Fetch both codes. Only an operation's top-level call tells which gave its events after the upgrade."""
        lake, chosen = self._lake(spans), _is_among(contracts)
        upgrades = lake.select(_EVENTS, "ledger, topic_1_xdr, topic_2_xdr", f"{chosen} AND {events.IS_UPGRADE}")
        self._emitters.clear()
        if not (rows := self._db.rows(upgrades, binary=True)):
            return
        ledgers = Spans.of(row[0] for row in rows)
        if new := self._new_code(_hashes([executable_in_topic(topic) for _, *both in rows for topic in both])):
            self._store(self._last_header(ledgers), {code.TABLE: new})
        unread = ledgers - lake.headers.where(lambda commit: f"{SOME}calls" in commit.parts).spans
        operations = lake.within(unread).select(_EVENTS, f"*, {events.IS_UPGRADE} AS _is_upgrade", chosen)
        doubted = self._db.rows(
            f"SELECT ledger FROM ({operations}) GROUP BY contract_id, ledger, tx_index, op_index "
            "HAVING max(event_index) > minOrNullIf(event_index, _is_upgrade)"
        )
        if doubted and (readable := Spans.of(row[0] for row in doubted) & Spans([self.window()])):
            with suppress(LedgerGoneError):
                self.load_operations(readable, frozenset(["calls"]), frozenset())

    def _new_code(self, digests: set[str]) -> list[dict[str, Any]]:
        if digests := digests - self._wasms.keys():
            stored = self._lake(Spans.between()).select(
                _CODE, "wasm_hash", f"wasm_hash IN {quote_all(sorted(digests))}"
            )
            digests -= {digest for (digest,) in self._db.rows(stored)}
        found = self.wasms(digests) if digests else {}
        return [{"wasm_hash": digest, "wasm": wasm, "spec": spec_xdr(wasm)} for digest, wasm in found.items()]

    def _last_header(self, spans: Spans) -> tuple[int, datetime] | None:
        headers = Lake.read(self._db).within(spans).select(LEDGERS, "ledger, ledger_close_time")
        return next(iter(self._db.rows(f"{headers} ORDER BY ledger DESC LIMIT 1")), None)

    def _store(self, place: tuple[int, datetime] | None, tables: dict[LakeTable, list[dict[str, Any]]]) -> None:
        """What the node's state shows stands after all transactions of a ledger, and has no hash."""
        if place and any(tables.values()):
            position = {"ledger": place[0], "ledger_close_time": place[1], "tx_index": LAST_TRANSACTION}
            with self.writer.writing(Spans.of([place[0]])) as draft:
                for table, rows in tables.items() if draft.spans else ():
                    draft.insert(table, pa.Table.from_pylist([position | row for row in rows]))


def _is_among(contracts: Collection[str]) -> str:
    return f"contract_id IN {quote_all(sorted(contracts))}"


def _within(rows: pa.Table, spans: Spans) -> pa.Table:
    edges = [edge for span in spans for edge in (span.first, span.last + 1)]
    return rows.filter(np.searchsorted(edges, rows["ledger"].to_numpy(), "right") % 2 == 1)


def _executable(instance: Entry) -> bytes:
    """The ContractExecutable with which the value starts: a hash, an asset, or an owner and a tag."""
    rest = instance.data[_VALUE_AT + 4 :]
    tag = int.from_bytes(rest[40:44])
    return rest[: {0: 36, 1: 4}.get(int.from_bytes(rest[:4]), 44 + tag + -tag % 4)]


def _hashes(executables: Collection[bytes]) -> set[str]:
    return {each.removeprefix(WASM).hex() for each in executables if each.startswith(WASM) and len(each) == 36}
