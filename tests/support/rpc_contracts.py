"""The test node's `getEvents` and `getLedgerEntries`, with the limits of stellar-rpc. It uses none of sidx's code."""

import hashlib
from bisect import bisect_left
from collections import Counter
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

from stellar_sdk import Address, StrKey, xdr

from tests.support.archives import key_of
from tests.support.rpc_server import RpcError

SCANNED_LEDGERS, MOST_FILTERS, MOST_KEYS = 10_000, 5, 200
LAST_TRANSACTION, LAST_OPERATION, LAST_INDEX = 2**20 - 1, 2**12 - 1, 2**32 - 1
INSTANCE = xdr.SCVal(xdr.SCValType.SCV_LEDGER_KEY_CONTRACT_INSTANCE)
_Type = xdr.LedgerEntryType


class Contracts:
    """The events and entries of a node's ledgers, and those that a test adds without any ledger."""

    def __init__(self, node):
        self._node, self._events, self._entries = node, [], {}
        self.largest_page = 10_000

    def add_events(self, events):
        """Items of a reply."""
        self._events = sorted([*self._events, *events], key=lambda event: event["id"])

    def add_code(self, wasm, modified=2):
        """Returns its hash."""
        digest = xdr.Hash(hashlib.sha256(wasm).digest())
        code = xdr.ContractCodeEntry(xdr.ContractCodeEntryExt(0), digest, wasm)
        self._put(xdr.LedgerEntryData(_Type.CONTRACT_CODE, contract_code=code), modified)
        return digest.hash.hex()

    def add_instance(self, contract, wasm_hash, modified=2):
        """One that is older than the ledgers, unless those change it."""
        kind = xdr.ContractExecutableType.CONTRACT_EXECUTABLE_WASM
        instance = xdr.SCContractInstance(xdr.ContractExecutable(kind, xdr.Hash(bytes.fromhex(wasm_hash))), None)
        value = xdr.SCVal(xdr.SCValType.SCV_CONTRACT_INSTANCE, instance=instance)
        place = Address(contract).to_xdr_sc_address(), INSTANCE, xdr.ContractDataDurability.PERSISTENT
        data = xdr.ContractDataEntry(xdr.ExtensionPoint(0), *place, value)
        self._put(xdr.LedgerEntryData(_Type.CONTRACT_DATA, contract_data=data), modified)

    def _put(self, data, modified):
        self._entries[key_of(data).to_xdr()] = data.to_xdr(), modified

    def get_events(self, params, oldest, latest):
        """A page that is not full ends with the cursor of the last ledger scanned, which may be far from the tip."""
        paging, filters = params.get("pagination") or {}, params.get("filters") or []
        limit, cursor = paging.get("limit") or 100, paging.get("cursor")
        self._check(params, limit, cursor, filters)
        toid, index = map(int, cursor.split("-")) if cursor else (params["startLedger"] << 32, -1)
        start, lowest = toid >> 32, _id(toid, (index + 1) & LAST_INDEX)
        if not oldest <= start <= latest:
            raise RpcError(-32600, f"startLedger must be within the ledger range: {oldest} - {latest}")
        beyond = min(start + SCANNED_LEDGERS, latest + 1, params.get("endLedger") or latest + 1)
        scanned = (each for each in self.events_in(start, beyond) if each["id"] >= lowest)
        events = list(islice((each for each in scanned if _passes(each, filters)), limit))
        return {
            "events": events,
            "cursor": events[-1]["id"] if len(events) == limit else _id((beyond << 32) - 1, LAST_INDEX),
            "latestLedgerCloseTime": str(self.close_time(latest)),
            "oldestLedgerCloseTime": str(self.close_time(oldest)),
        }

    def _check(self, params, limit, cursor, filters):
        faults = {
            "ledger ranges and cursor cannot both be set": cursor and {"startLedger", "endLedger"} & params.keys(),
            "startLedger must be positive": not cursor and not params.get("startLedger"),
            f"limit must not exceed {self.largest_page}": limit > self.largest_page,
            "maximum 5 filters per request": len(filters) > MOST_FILTERS,
        }
        for number, each in enumerate(filters, 1):
            contracts, invalid = each.get("contractIds", ()), f"filter {number} invalid:"
            faults |= {
                f"{invalid} filter type invalid": each.get("type") not in (None, "contract", "system"),
                f"{invalid} maximum 5 contract IDs per filter": len(contracts) > MOST_FILTERS,
                f"{invalid} maximum 5 topics per filter": len(each.get("topics", ())) > MOST_FILTERS,
                f"{invalid} contract ID invalid": not all(map(StrKey.is_valid_contract, contracts)),
            }
        for message in filter(faults.get, faults):
            raise RpcError(-32602, message)

    def get_ledger_entries(self, params, latest):
        """As of the newest ledger. What does not exist is left out."""
        keys = params["keys"]
        if len(keys) > MOST_KEYS:
            raise RpcError(-32602, f"key count ({len(keys)}) exceeds maximum supported ({MOST_KEYS})")
        for index, key in enumerate(keys):
            try:
                is_ttl = xdr.LedgerKey.from_xdr(key).type == _Type.TTL
            except (ValueError, EOFError):
                raise RpcError(-32602, f"cannot unmarshal key value {key} at index {index}") from None
            if is_ttl:
                raise RpcError(-32602, "ledger ttl entries cannot be queried directly")
        if not keys or len(set(keys)) < len(keys):
            raise RpcError(-32603, "could not query captive core")
        state = self.state_at(latest)
        fields = {"extXdr": "AAAAAA==", "liveUntilLedgerSeq": latest + 100_000}
        found = {key: state[key] for key in keys if state.get(key)}
        entries = [{"key": key, "xdr": data, "lastModifiedLedgerSeq": at} | fields for key, (data, at) in found.items()]
        return {"entries": entries, "latestLedger": latest}

    def events_in(self, first, beyond):
        low, high = (bisect_left(self._events, edge, key=lambda event: event["ledger"]) for edge in (first, beyond))
        own = [event for ledger in self.read_ledgers(first, beyond) for event in ledger.events]
        return sorted(own + self._events[low:high], key=lambda event: event["id"])

    def state_at(self, latest):
        return self._entries | {
            key: entry for ledger in self.read_ledgers(0, latest + 1) for key, entry in ledger.entries
        }

    def close_time(self, sequence):
        return _read(self._node.ledgers[sequence]).close_time

    def read_ledgers(self, first, beyond):
        return [_read(meta) for sequence, meta in sorted(self._node.ledgers.items()) if first <= sequence < beyond]


def _id(toid, index):
    return f"{toid:019}-{index:010}"


def _passes(event, filters):
    return not filters or any(
        each.get("type", event["type"]) == event["type"]
        and event["contractId"] in (each.get("contractIds") or [event["contractId"]])
        and any(_has_topics(event.get("topic", []), pattern) for pattern in each.get("topics") or [["**"]])
        for each in filters
    )


def _has_topics(topics, pattern):
    fixed = pattern[:-1] if pattern[-1] == "**" else pattern
    is_as_long = len(topics) >= len(fixed) if pattern[-1] == "**" else len(topics) == len(fixed)
    return is_as_long and all(wanted in ("*", topic) for wanted, topic in zip(fixed, topics, strict=False))


class _Ledger:
    def __init__(self, meta):
        parsed = xdr.LedgerCloseMeta.from_xdr_bytes(meta)
        body = getattr(parsed, f"v{parsed.v}")
        header = body.ledger_header.header
        self.sequence, self.close_time = header.ledger_seq.uint32, header.scp_value.close_time.time_point.uint64
        self.events, self.entries, self._counts = [], [], Counter()
        for order, applied in enumerate(body.tx_processing, 1):
            self._transaction(order, applied)

    def _transaction(self, order, applied):
        meta, outcome = applied.tx_apply_processing, applied.result.result.result.code.name
        is_successful = outcome in ("txSUCCESS", "txFEE_BUMP_INNER_SUCCESS")
        common = {"txHash": applied.result.transaction_hash.hash.hex(), "inSuccessfulContractCall": is_successful}
        body = getattr(meta, f"v{meta.v}") if meta.v else meta
        for number, operation in enumerate(body.operations if is_successful else ()):
            earlier = body.soroban_meta.events if meta.v == 3 and body.soroban_meta else []
            for event in getattr(operation, "events", earlier):
                self._event(event, order, number, common)
            for change in operation.changes.ledger_entry_changes:
                self._change(change)
        for fee in body.events if meta.v == 4 else ():
            self._event(fee.event, *[(0, 0), (order, LAST_OPERATION), (LAST_TRANSACTION, 0)][fee.stage], common)

    def _event(self, event, order, operation, common):
        toid, topics = self.sequence << 32 | order << 12 | operation, [each.to_xdr() for each in event.body.v0.topics]
        fields = {
            "type": event.type.name.lower(),
            "ledger": self.sequence,
            "ledgerClosedAt": f"{datetime.fromtimestamp(self.close_time, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "contractId": StrKey.encode_contract(event.contract_id.contract_id.hash) if event.contract_id else "",
            "id": _id(toid, self._counts[toid]),
            "operationIndex": operation,
            "transactionIndex": order,
        }
        self.events.append(
            fields | common | ({"topic": topics} if topics else {}) | {"value": event.body.v0.data.to_xdr()}
        )
        self._counts[toid] += 1

    def _change(self, change):
        written = change.created or change.updated or change.restored
        if written and written.data.type in (_Type.CONTRACT_DATA, _Type.CONTRACT_CODE):
            self.entries.append((key_of(written.data).to_xdr(), (written.data.to_xdr(), self.sequence)))
        elif change.removed:
            self.entries.append((change.removed.to_xdr(), None))


_read = lru_cache(4096)(_Ledger)
