"""Inputs from the lake, written as files that `sidx ingest` reads."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from stellar_sdk import Address, xdr

from sidx.authoring.events import Event, rebuilt
from sidx.authoring.matching import Matcher
from sidx.authoring.sampling import known_in, selected
from sidx.authoring.stellar.shapes.calls import function_of
from sidx.authoring.stellar.shapes.tree import parse
from sidx.chains.stellar.code import wasm_history
from sidx.chains.stellar.datasets import invocations
from sidx.language.steps import Input
from sidx.ranges import Spans
from sidx.ranges.positions import TOID, toid_of
from sidx.testing import builders
from sidx.testing.kits import kit_of
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar.scval.containers import INSTANCE_KEY

PREFIX = "captured"
FIXTURE_GLOBS = (f"{PREFIX}.jsonl", f"{PREFIX}-*.xdr")


class _Verbatim(xdr.SCVal):
    """A value that is written without being read, as the lake may hold one nested too deep for the SDK."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, xdr.SCVal) and other.to_xdr_bytes() == self._data

    def __hash__(self) -> int:
        return hash(self._data)

    def pack(self, packer: Any) -> None:
        packer.pack_fopaque(len(self._data), self._data)


def line_of(event: Event) -> str:
    """The event as a line of an event file."""
    return builders.event_line(_as_xdr(event), *event.position, tx_hash=event.tx_hash, close_time=event.close_time)


def _as_xdr(event: Event) -> xdr.ContractEvent:
    *topics, data = map(_Verbatim, (*event.topics, event.body))
    return builders.event(event.contract_id, *topics, data=data)


def effect_of(event: Event) -> builders.Effect:
    """One input by itself. A call by a contract stands in a made-up call of that contract."""
    if event.input is Input.EVENT:
        return _as_xdr(event)
    before, value = (_Verbatim(each) if each else None for each in (event.before, event.body))
    if event.input is Input.STORAGE:
        return builders.storage(event.contract_id, _Verbatim(event.topics[0]), before, value)
    call = builders.invocation(event.contract_id, function_of(event), *_arguments(event.body), returns=before)
    if (caller := parse(event.topics[1]) if event.topics[1:] else None) and caller.address:
        return builders.invocation(Address.from_xdr_sc_address(caller.address).address, "_calls", does=[call])
    return call


def _arguments(listed: bytes) -> list[xdr.SCVal]:
    value = parse(listed)
    return value.vec.sc_vec if value and value.vec else []


def fixture_files(matcher: Matcher, inputs: list[Event]) -> Iterator[tuple[str, bytes]]:
    """An event file cannot hold calls, storage or code, so the ledgers that need these are rebuilt."""
    fits = matcher.fits(inputs)
    kept = [event for event in inputs if event.input is Input.EVENT or fits[event]]
    code = _deciding_code(matcher, kept)
    whole = {event.ledger for event in kept if event.input is not Input.EVENT or event in code}
    if lines := "".join(line_of(event) for event in kept if event.ledger not in whole):
        yield f"{PREFIX}.jsonl", lines.encode()
    in_ledgers = [event for event in kept if event.ledger in whole]
    traces, traced = _traces(matcher, in_ledgers), known_in(matcher.lake, "invocations")

    def transaction(inputs: list[Event]) -> builders.Transaction:
        sightings = _sightings(inputs, code)
        if not (trace := traces.get(inputs[0].operation)):
            return builders.transaction(*map(effect_of, inputs), *sightings)
        changes = [effect_of(each) for each in inputs if each.input is Input.STORAGE]
        first, *others = _operations(trace, inputs)
        return builders.transaction(
            builders.operation(*first, *changes, *sightings), *(builders.operation(*each) for each in others)
        )

    def prepare(chain: builders.Chain, ledger: int) -> None:
        chain.diagnostics = bool(traced & Spans.between(ledger, ledger))

    for ledger in rebuilt(in_ledgers, kit_of("stellar"), matcher.db.passphrase, transaction, prepare):
        yield f"{PREFIX}-{ledger.sequence}.xdr", builders.batch_bytes([ledger])


@dataclass
class _Call:
    """A row of `contract_invocations`, with those that it made."""

    index: int
    depth: int
    contract: bytes
    function: bytes
    arguments: bytes
    result: bytes
    emitted: list[int]
    callees: list["_Call"] = field(default_factory=list)


def _traces(matcher: Matcher, inputs: list[Event]) -> dict[int, list[_Call]]:
    """For each operation that has diagnostics, its successful calls at the top."""
    operations = sorted({event.operation for event in inputs})
    columns = f"{expression(TOID)} AS toid, invocation_index, depth, contract_id, function, "
    columns += "args_xdr, result_xdr, event_indexes"
    wanted = f"successful AND ledger IN {sorted({event.ledger for event in inputs})} AND toid IN {operations}"
    tops: dict[int, list[_Call]] = defaultdict(list)
    for source in selected(matcher.lake.with_kept(), invocations.TABLE.storage, columns, wanted) if inputs else []:
        for operation, *row in matcher.db.rows(f"SELECT * FROM ({source}) ORDER BY 1, 2", binary=True):
            call, siblings = _Call(*row), tops[operation]
            while siblings and siblings[-1].depth < call.depth:
                siblings = siblings[-1].callees
            siblings.append(call)
    return tops


def _operations(tops: list[_Call], inputs: list[Event]) -> list[list[builders.Effect]]:
    """The calls that lead to the inputs, with each event inside the one that emitted it. An operation has one top."""
    events = {each.event_index: each for each in inputs if each.input is Input.EVENT}
    wanted = {each.event_index for each in inputs if each.input is Input.INVOCATION}
    called = {(each.contract_id.encode(), function_of(each).encode()) for each in inputs if each.input is Input.CALL}

    def pruned(call: _Call) -> tuple[float, builders.Effect] | None:
        """With the index of its first event, by which the events keep their order."""
        own = [(index, _as_xdr(events.pop(index))) for index in call.emitted if index in events]
        does: list[tuple[float, builders.Effect]] = []
        for first, callee in filter(None, map(pruned, call.callees)):
            while own and own[0][0] < first < math.inf:
                does.append(own.pop(0))
            does.append((first, callee))
        does += own
        if not (does or call.index in wanted or (not call.depth and (call.contract, call.function) in called)):
            return None
        named = call.contract.decode(), call.function.decode(errors="replace")
        made = builders.invocation(
            *named, *_arguments(call.arguments), does=[each for _, each in does], returns=_Verbatim(call.result)
        )
        return min((first for first, _ in does), default=math.inf), made

    operations = [[made] for _, made in filter(None, map(pruned, tops))] or [[]]
    operations[0] += map(_as_xdr, events.values())
    return operations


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
        at = toid_of(matcher.lake.beyond_base.first, 0, 0) if event.is_of_base else event.operation
        earlier = [digest for since, digest in histories.get(event.contract_id, []) if since <= at]
        if earlier and earlier[-1]:
            code[event] = earlier[-1]
    return code


def _sightings(inputs: list[Event], code: dict[Event, str]) -> list[builders.Effect]:
    shown = {event.contract_id for event in inputs if event.topics == (INSTANCE_KEY.data,)}
    unshown = {event.contract_id: code[event] for event in inputs if event in code and event.contract_id not in shown}
    return [builders.sighting(contract, digest) for contract, digest in unshown.items()]
