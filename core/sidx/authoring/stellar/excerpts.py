"""Inputs from the lake, written as files that `sidx ingest` reads."""

from collections.abc import Iterator
from typing import Any

from stellar_sdk import xdr

from sidx.authoring.events import Event, rebuilt
from sidx.authoring.matching import Matcher
from sidx.chains.stellar.code import wasm_history
from sidx.language.steps import Input
from sidx.testing import builders
from sidx.testing.kits import kit_of
from sidx_decoders.stellar.scval.containers import INSTANCE_KEY

PREFIX = "captured"
FIXTURE_GLOBS = (f"{PREFIX}.jsonl", f"{PREFIX}-*.xdr")


class _Verbatim(xdr.SCVal):
    """A value that is written without being read, as the lake may hold one nested too deep for the SDK."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def pack(self, packer: Any) -> None:
        packer.pack_fopaque(len(self._data), self._data)


def line_of(event: Event) -> str:
    """The event as a line of an event file."""
    return builders.event_line(_as_xdr(event), *event.position, tx_hash=event.tx_hash, close_time=event.close_time)


def _as_xdr(event: Event) -> xdr.ContractEvent:
    *topics, data = map(_Verbatim, (*event.topics, event.body))
    return builders.event(event.contract_id, *topics, data=data)


def fixture_files(matcher: Matcher, inputs: list[Event]) -> Iterator[tuple[str, bytes]]:
    """An event file cannot hold calls, storage or code, so the ledgers that need these are rebuilt."""
    fits = matcher.fits(inputs)
    kept = [event for event in inputs if event.input is Input.EVENT or fits[event]]
    code = _deciding_code(matcher, kept)
    whole = {event.ledger for event in kept if event.input is not Input.EVENT or event in code}
    if lines := "".join(line_of(event) for event in kept if event.ledger not in whole):
        yield f"{PREFIX}.jsonl", lines.encode()

    def transaction(operation: list[Event]) -> builders.Transaction:
        return builders.transaction(*_effects(operation, code))

    in_ledgers = [event for event in kept if event.ledger in whole]
    for ledger in rebuilt(in_ledgers, kit_of("stellar"), matcher.db.passphrase, transaction):
        yield f"{PREFIX}-{ledger.sequence}.xdr", builders.batch_bytes([ledger])


def _deciding_code(matcher: Matcher, inputs: list[Event]) -> dict[Event, str]:
    """The hash that each input's contract ran, where its membership or its version rests on that."""
    deciding = {
        key
        for key, role in matcher.protocol.roles.items()
        if role.members_by_wasm or (role.wasm and len(role.versions) > 1 and not role.immutable)
    }
    contracts = {key for key, member in matcher.members.items() if member.role in deciding}
    histories = wasm_history(matcher.db, matcher.lake, contracts & {event.contract_id for event in inputs})
    code = {}
    for event in inputs:
        earlier = [digest for since, digest in histories.get(event.contract_id, []) if since <= event.operation]
        if earlier and earlier[-1]:
            code[event] = earlier[-1]
    return code


def _effects(inputs: list[Event], code: dict[Event, str]) -> Iterator[builders.Effect]:
    shown = {event.contract_id for event in inputs if event.topics == (INSTANCE_KEY.data,)}
    unshown = {event.contract_id: code[event] for event in inputs if event in code and event.contract_id not in shown}
    yield from map(_effect, inputs)
    yield from (builders.sighting(contract, digest) for contract, digest in unshown.items())


def _effect(event: Event) -> builders.Effect:
    if event.input is Input.EVENT:
        return _as_xdr(event)
    key = xdr.SCVal.from_xdr_bytes(event.topics[0])
    before, value = (xdr.SCVal.from_xdr_bytes(each) if each else None for each in (event.before, event.body))
    if event.input is Input.CALL and key.sym and value and value.vec:
        return builders.call(event.contract_id, key.sym.sc_symbol.decode(), *value.vec.sc_vec)
    return builders.storage(event.contract_id, key, before, value)
