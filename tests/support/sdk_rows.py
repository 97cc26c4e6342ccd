"""The oracle for the scanner: the lake's rows, worked out from the objects of stellar-sdk and with none of our code."""

import hashlib
from collections import Counter
from datetime import UTC, datetime

from stellar_sdk import Network, StrKey, scval, xdr

from tests.support import sdk_passes

COUNTS = {
    "soroban_events": "event_count",
    "contract_calls": "call_count",
    "contract_versions": "version_count",
    "contract_storage": "storage_count",
}
# By dataset: its table, which the scanner gives only if it is asked to, and its count.
OPTIONAL = {
    "transactions": ("transactions", "tx_count"),
    "invocations": ("contract_invocations", "invocation_count"),
    "trades": ("classic_trades", "trade_count"),
    "balance_changes": ("balance_changes", "balance_change_count"),
    "code": ("contract_code", "code_count"),
    "lifetimes": ("contract_lifetimes", "lifetime_count"),
}
EVERY_DATASET = ("soroban", "classic", "fees", "calls", "storage", *OPTIONAL)


def expected_rows(metas, passphrase, datasets=EVERY_DATASET):
    ledgers = [_LedgerRows(body_of(meta), passphrase, datasets).rows for meta in metas]
    tables = "ledgers", *COUNTS, *(table for dataset, (table, _) in OPTIONAL.items() if dataset in datasets)
    return {table: [row for rows in ledgers for row in rows[table]] for table in tables}


def taken_rows(scanner):
    tables = scanner.take()
    for table in tables.values():
        table.validate(full=True)
    return {name: table.to_pylist() for name, table in tables.items()}


def body_of(meta):
    return getattr(meta, f"v{meta.v}")


def envelopes_of(ledger):
    if isinstance(ledger.tx_set, xdr.TransactionSet):
        return ledger.tx_set.txs
    envelopes = []
    for phase in ledger.tx_set.v1_tx_set.phases:
        for component in phase.v0_components or ():
            envelopes += component.txs_maybe_discounted_fee.txs
        for stage in phase.parallel_txs_component.execution_stages if phase.v else ():
            envelopes += [tx for cluster in stage.parallel_tx_execution_stage for tx in cluster.dependent_tx_cluster]
    return envelopes


def transaction_hash(envelope, passphrase):
    if envelope.v0:
        tagged = b"\0\0\0\2" + bytes(4) + envelope.v0.tx.to_xdr_bytes()
    else:
        tagged = envelope.type.to_xdr_bytes() + (envelope.v1 or envelope.fee_bump).tx.to_xdr_bytes()
    return hashlib.sha256(Network(passphrase).network_id() + tagged).digest()


def header_hash(header):
    return hashlib.sha256(header.to_xdr_bytes()).digest()


def _calls(envelope):
    signed = envelope.v0 or envelope.v1 or envelope.fee_bump.tx.inner_tx.v1
    invocations = {
        index: operation.body.invoke_host_function_op for index, operation in enumerate(signed.tx.operations)
    }
    calls = {index: invocation.host_function.invoke_contract for index, invocation in invocations.items() if invocation}
    return {index: call for index, call in calls.items() if call}


def _strkey(contract_id):
    return StrKey.encode_contract(contract_id.contract_id.hash) if contract_id else ""


def _bytes(value):
    return value.to_xdr_bytes() if value else b""


def _transitions(changes):
    """Each entry of contract data as (entry, value before, value after). One that is only shown has both the same."""
    transitions, latest = {}, {}
    for index, change in enumerate(changes.ledger_entry_changes):
        shown = change.state or change.restored
        written = shown or change.created or change.updated
        entry = written.data.contract_data if written else change.removed.contract_data
        if entry is None:
            continue
        key = _strkey(entry.contract.contract_id), entry.key.to_xdr_bytes(), entry.durability
        after = entry.val if written else None
        before = after if shown else None
        if (change.updated or change.removed) and key in latest:
            before, shown_at = latest[key]
            transitions.pop(shown_at, None)
        transitions[index] = entry, before, after
        latest[key] = after, index if shown else None
    return transitions.values()


def _executable(key, value):
    if value is None:
        return b""
    if key.executable_tag is None:
        return value.instance.executable.to_xdr_bytes() if value.instance else b""
    if value.bytes is None or len(value.bytes.sc_bytes) != 32:
        return b""
    wasm = xdr.ContractExecutableType.CONTRACT_EXECUTABLE_WASM
    return xdr.ContractExecutable(wasm, xdr.Hash(value.bytes.sc_bytes)).to_xdr_bytes()


def _lacks_asset_events(applied):
    meta = applied.tx_apply_processing.v4
    return meta is None or (applied.result.result.fee_charged.int64 != 0 and not meta.events)


class _LedgerRows:
    def __init__(self, ledger, passphrase, datasets):
        header = ledger.ledger_header.header
        self.rows = {table: [] for table in COUNTS}
        self._datasets, self._sighted, self._fee_counts = datasets, set(), Counter()
        self._when = {
            "ledger": header.ledger_seq.uint32,
            "ledger_close_time": datetime.fromtimestamp(header.scp_value.close_time.time_point.uint64, UTC),
        }
        envelopes = {transaction_hash(envelope, passphrase): envelope for envelope in envelopes_of(ledger)}
        calls = {tx_hash: _calls(envelope) for tx_hash, envelope in envelopes.items()}
        for self._tx_index, applied in enumerate(ledger.tx_processing, 1):
            self._tx_hash = applied.result.transaction_hash.hash
            self._transaction(applied, calls.get(self._tx_hash, {}))
        summary = {
            "hash_bytes": ledger.ledger_header.hash.hash,
            "previous_hash_bytes": header.previous_ledger_hash.hash,
            "protocol": header.ledger_version.uint32,
            "transaction_count": len(ledger.tx_processing),
            "lacks_asset_events": any(map(_lacks_asset_events, ledger.tx_processing)),
            "lacks_invocations": self._optional(ledger, envelopes, passphrase),
        }
        counts = {name: len(self.rows[table]) for table, name in (*COUNTS.items(), *OPTIONAL.values())}
        self.rows["ledgers"] = [self._when | summary | counts]

    def _optional(self, ledger, envelopes, passphrase):
        """Adds the rows of the optional tables, and returns whether invocations are lacking."""
        txs = [
            sdk_passes.Applied(tx_index, applied, envelopes[applied.result.transaction_hash.hash])
            for tx_index, applied in enumerate(ledger.tx_processing if OPTIONAL.keys() & self._datasets else (), 1)
        ]
        calls = [sdk_passes.Calls(tx) for tx in txs if "invocations" in self._datasets]
        found = {
            "transactions": sdk_passes.transactions(txs),
            "invocations": (row for each in calls for row in each.rows),
            "trades": sdk_passes.classic_trades(txs, passphrase),
            "balance_changes": sdk_passes.balance_changes(txs, passphrase),
            "code": sdk_passes.contract_code(txs),
            "lifetimes": sdk_passes.contract_lifetimes(txs, ledger),
        }
        for dataset, (table, _) in OPTIONAL.items():
            self.rows[table] = [self._when | row for row in found[dataset]] if dataset in self._datasets else []
        return any(each.are_lacking for each in calls)

    def _add(self, table, op_index, contract, **columns):
        position = {"tx_hash_bytes": self._tx_hash, "tx_index": self._tx_index, "op_index": op_index}
        self.rows[table].append(self._when | position | {"contract_id": _strkey(contract)} | columns)

    def _transaction(self, applied, calls):
        successful = applied.result.result.result.code.name in ("txSUCCESS", "txFEE_BUMP_INNER_SUCCESS")
        meta = applied.tx_apply_processing
        body = body_of(meta) if meta.v else meta
        arguments = {index: scval.to_vec(call.args).to_xdr_bytes() for index, call in calls.items()}
        for index, call in calls.items() if "calls" in self._datasets else ():
            columns = {"function": call.function_name.sc_symbol, "args_xdr": arguments[index], "successful": successful}
            self._add("contract_calls", index, call.contract_address.contract_id, **columns)
        if successful:
            self._operations(body, arguments)
        for fee in body.events if meta.v == 4 and "fees" in self._datasets else ():
            tx_index, op_index = [(0, 0), (self._tx_index, 4095), (1048575, 0)][fee.stage]
            self._event(fee.event, op_index, self._fee_counts[tx_index], None, tx_index=tx_index)
            self._fee_counts[tx_index] += 1

    def _operations(self, meta, arguments):
        soroban_meta = getattr(meta, "soroban_meta", None)
        event_lists = [getattr(operation, "events", []) for operation in meta.operations]
        if isinstance(soroban_meta, xdr.SorobanTransactionMeta):
            event_lists = [soroban_meta.events]
        is_chosen = ("soroban" if soroban_meta or arguments else "classic") in self._datasets
        for op_index, events in enumerate(event_lists):
            for event_index, event in enumerate(events):
                if is_chosen or event.type == xdr.ContractEventType.SYSTEM:
                    self._event(event, op_index, event_index, arguments.get(op_index))
        for op_index, operation in enumerate(meta.operations):
            transitions = _transitions(operation.changes)
            if "storage" in self._datasets:
                self._storage(op_index, transitions)
            self._versions(op_index, transitions)

    def _event(self, event, op_index, event_index, arguments, **position):
        if event.type == xdr.ContractEventType.DIAGNOSTIC:
            return
        topics = [topic.to_xdr_bytes() for topic in event.body.v0.topics]
        self._add(
            "soroban_events",
            op_index,
            event.contract_id,
            event_index=event_index,
            is_system=event.type == xdr.ContractEventType.SYSTEM,
            topic_count=len(topics),
            **{f"topic_{index}_xdr": b"".join(topics[index : index + 1]) for index in range(4)},
            later_topics_xdr=b"".join(topics[4:]),
            later_topic_sizes=[len(topic) for topic in topics[4:]],
            body_xdr=event.body.v0.data.to_xdr_bytes(),
            op_args_xdr=arguments,
            **position,
        )

    def _storage(self, op_index, transitions):
        changed = [(entry, _bytes(old), _bytes(new)) for entry, old, new in transitions if _bytes(old) != _bytes(new)]
        for index, (entry, before, after) in enumerate(changed):
            columns = {"change_index": index, "durability": entry.durability.name.lower(), "key_xdr": _bytes(entry.key)}
            contract = entry.contract.contract_id
            self._add("contract_storage", op_index, contract, **columns, before_xdr=before, after_xdr=after)

    def _versions(self, op_index, transitions):
        for entry, before, after in transitions:
            holds_code = entry.key.type.name in ("SCV_LEDGER_KEY_CONTRACT_INSTANCE", "SCV_EXECUTABLE_TAG")
            if not holds_code or entry.durability != xdr.ContractDataDurability.PERSISTENT:
                continue
            contract, tag = entry.contract.contract_id, entry.key.executable_tag and entry.key.executable_tag.sc_string
            old, new = _executable(entry.key, before), _executable(entry.key, after)
            if old != new or tag is not None or (_strkey(contract), tag) not in self._sighted:
                self._add("contract_versions", op_index, contract, tag=tag, previous_executable=old, executable=new)
            if old == new:
                self._sighted.add((_strkey(contract), tag))
