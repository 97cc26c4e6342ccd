"""Turns what SDKs and other RPC methods save into events as getEvents gives them, or says why it cannot be."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from sidx.chains.stellar.sources.saved_files import WHAT_TO_SAVE, is_bare_case, js_bytes, parsed, plain_key
from sidx.ranges.positions import LAST_OPERATION, LAST_TRANSACTION, event_id
from sidx_decoders.stellar import strkey

Fields = dict[str, Any]

_log = logging.getLogger(__name__)

_RPC_NAMES = (
    "ledgerClosedAt contractId transactionIndex operationIndex txHash inSuccessfulContractCall pagingToken "
    "applicationOrder createdAt"
)
_NAMES = {plain_key(name): name for name in _RPC_NAMES.split()} | {
    "eventtype": "type",
    "ledgercloseat": "ledgerClosedAt",
    "transactionhash": "txHash",
    "createat": "createdAt",
    "topicjson": "topic",
    "valuejson": "value",
    "resultmetaxdr": "resultMeta",
    "resultmetajson": "resultMeta",
    "envelopexdr": "envelope",
    "envelopejson": "envelope",
}

_FROM_ETL = "Give sidx the lake that stellar-etl read, such as `pubnet`"
_NO_EVENTS = f"which holds no events. {WHAT_TO_SAVE}"
# By the keys that give each away. The first that fits is told.
_UNLOADABLE = {
    "prefixtopics params": f"an event that `stellar events` has decoded, without its XDR types. {WHAT_TO_SAVE}",
    "contracteventxdr": f"a row of stellar-etl or Hubble, which lacks the event's place in its operation. {_FROM_ETL}",
    "closedat ledgersequence": f"a row of stellar-etl or Hubble, not an event or a whole ledger. {_FROM_ETL}",
    "ledgerheader closedat": f"a row of stellar-etl or Hubble, not an event or a whole ledger. {_FROM_ETL}",
    "ledgerclosemeta": "a ledger in stellar-core's own JSON. Save what it writes to its METADATA_OUTPUT_STREAM",
    "links": f"a reply of Horizon, {_NO_EVENTS}",
    "metadataxdr": "a ledger among events. Save ledgers in a file of their own, since a pipe cannot carry them",
    "ledgers": "a getLedgers reply that is empty, or among events. Save ledgers in a file of their own",
    "ledgerretentionwindow": f"a getHealth reply, {_NO_EVENTS}",
    "passphrase": f"a getNetwork reply, {_NO_EVENTS}",
    "sorobaninclusionfee": f"a getFeeStats reply, {_NO_EVENTS}",
    "commithash": f"a getVersionInfo reply, {_NO_EVENTS}",
    "entries": f"a getLedgerEntries reply, {_NO_EVENTS}",
    "minresourcefee": f"a simulateTransaction reply, whose events never happened. {WHAT_TO_SAVE}",
    "protocolversion sequence": f"a getLatestLedger reply without the ledger's `metadataXdr`, {_NO_EVENTS}",
    "status hash": f"a sendTransaction reply, {_NO_EVENTS}",
    "jsonrpc method": "a request to an RPC. Save its reply",
    "insuccessfulcontractcall event": f"a diagnostic or simulated event, which names no ledger. {WHAT_TO_SAVE}",
    "contractid body": f"an event as `stellar xdr decode` prints it, which names no ledger. {WHAT_TO_SAVE}",
}
_UNLOADABLE_KEYS = {frozenset(keys.split()): form for keys, form in _UNLOADABLE.items()}


class _Transaction(BaseModel):
    status: str
    ledger: int = Field(gt=0, lt=2**32)
    order: int = Field(alias="applicationOrder", gt=0, lt=LAST_TRANSACTION)
    closed_at: int = Field(alias="createdAt", ge=0, lt=2**32)
    hash: str = Field(alias="txHash")


class EventForms:
    """Reads the objects of one file, in their order. A ValueError says what is wrong with one."""

    def __init__(self, name: str, passphrase: str) -> None:
        self._name, self._passphrase = name, passphrase
        self._ledger, self._next_order, self._fees_so_far = 0, 1, Counter[int]()
        self._fees_left_out = 0

    def events_in(self, saved: Fields) -> list[Fields]:
        fields = {_NAMES.get(plain_key(key), key): value for key, value in saved.items() if value is not None}
        if "value" in fields:
            if saved.keys().isdisjoint(("txHash", "transactionIndex")) and "txHash" not in fields and "id" in fields:
                raise ValueError(f"`txHash` is missing, as from older versions of `stellar events`. {WHAT_TO_SAVE}")
            return [_in_base64(fields)]
        if "resultMeta" in fields:
            return list(self._in_transaction(fields))
        if fields.get("status") == "NOT_FOUND":
            raise ValueError("this is a getTransaction reply for a transaction that the RPC did not find")
        keys = set(map(plain_key, saved))
        for telling, form in _UNLOADABLE_KEYS.items():
            if telling <= keys:
                raise ValueError(f"this is {form}")
        return [fields]

    def report(self) -> None:
        if self._fees_left_out:
            _log.warning(
                "%s: left out fee events (%d), whose ids depend on earlier transactions of their ledger. "
                "A reply to getEvents or getLedgers has them",
                self._name,
                self._fees_left_out,
            )

    def _in_transaction(self, fields: Fields) -> Iterator[Fields]:
        try:
            tx = _Transaction.model_validate(fields)
        except ValidationError as error:
            key = error.errors()[0]["loc"][0]
            raise ValueError(f"the transaction has no valid `{key}`. Save the whole getTransaction reply") from None
        meta = _parsed_field("resultMetaXdr", "TransactionMeta", fields["resultMeta"])
        common = {
            "ledgerClosedAt": datetime.fromtimestamp(tx.closed_at, UTC).isoformat(),
            "txHash": self._listed_hash(tx.hash, fields.get("envelope")),
        }
        operations = _events_by_operation(meta) if tx.status == "SUCCESS" else []
        for operation, events in enumerate(operations):
            for index, event in enumerate(events):
                yield common | _event_fields(event, event_id(tx.ledger, tx.order, operation, index))
        for position, event in self._numbered_fees(tx, meta.v4.events if meta.v4 else []):
            yield common | _event_fields(event, event_id(tx.ledger, *position))

    def _numbered_fees(self, tx: _Transaction, fees: list[Any]) -> Iterator[tuple[tuple[int, int, int], Any]]:
        """The fee events whose position is known. Some are counted through the ledger, and need all before them."""
        if tx.ledger != self._ledger or tx.order == 1:
            self._ledger, self._next_order, self._fees_so_far = tx.ledger, 1, Counter()
        is_next = tx.order == self._next_order
        self._next_order += is_next
        places = ((0, 0), (tx.order, LAST_OPERATION), (LAST_TRANSACTION, 0))
        self._fees_so_far[1] = 0
        for fee in fees:
            if (stage := int(fee.stage)) == 1 or is_next:
                yield (*places[stage], self._fees_so_far[stage]), fee.event
                self._fees_so_far[stage] += 1
            elif tx.order >= self._next_order:
                self._fees_left_out += 1

    def _listed_hash(self, given: str, envelope: Any) -> str:
        """The hash in the ledger: of a fee bump, the outer one. getTransaction repeats the one it was asked for."""
        with suppress(ValueError):
            if bump := parsed("TransactionEnvelope", envelope).fee_bump:
                network = strkey.network_id(self._passphrase)
                inner = network + (2).to_bytes(4) + bump.tx.inner_tx.v1.tx.to_xdr_bytes()
                if hashlib.sha256(inner).hexdigest() == given.lower():
                    return hashlib.sha256(network + (5).to_bytes(4) + bump.tx.to_xdr_bytes()).hexdigest()
        return given


def _events_by_operation(meta: Any) -> list[list[Any]]:
    if meta.v4:
        return [operation.events for operation in meta.v4.operations]
    return [meta.v3.soroban_meta.events] if meta.v3 and meta.v3.soroban_meta else []


def _event_fields(event: Any, id_: str) -> Fields:
    return {
        "id": id_,
        "type": event.type.name.lower(),
        "contractId": strkey.encode_contract(event.contract_id.contract_id.hash) if event.contract_id else "",
        "topic": [topic.to_xdr() for topic in event.body.v0.topics],
        "value": event.body.v0.data.to_xdr(),
    }


def _in_base64(fields: Fields) -> Fields:
    """What is neither base64 nor another known form is left for the checks of the columns."""
    fields["value"] = _value_in_base64("value", fields["value"])
    if isinstance(fields.get("topic"), list):
        fields["topic"] = [_value_in_base64("topic", topic) for topic in fields["topic"]]
    with suppress(LookupError, TypeError, ValueError):
        fields["contractId"] = strkey.encode_contract(js_bytes(fields["contractId"]["_id"]))
    return fields


def _value_in_base64(name: str, saved: Any) -> Any:
    return _parsed_field(name, "SCVal", saved).to_xdr() if isinstance(saved, dict) or is_bare_case(saved) else saved


def _parsed_field(name: str, type_name: str, saved: Any) -> Any:
    try:
        return parsed(type_name, saved)
    except ValueError as error:
        raise ValueError(f"`{name}` {error}") from None
