"""The blueprint of a Soroban plugin: from specs, from the lake, or from a starter."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

from stellar_sdk import xdr

from sidx.authoring.events import Event
from sidx.authoring.pages import stand_in
from sidx.authoring.scaffold.blueprint import ROLE, Blueprint, read_file
from sidx.authoring.scaffold.kinds import Field, Keyed, Scalar, members
from sidx.authoring.stellar.excerpts import line_of
from sidx.authoring.stellar.scaffold.declarations import IMPORTED, protocol_from_events
from sidx.authoring.stellar.scaffold.events import EventKind, Name
from sidx.authoring.stellar.scaffold.examples import example_events
from sidx.authoring.stellar.scaffold.from_shapes import observed_events
from sidx.authoring.stellar.scaffold.from_spec import declared_events, unused_events
from sidx.authoring.stellar.scaffold.merging import hides_its_order, without_guesses
from sidx.authoring.stellar.shapes import EventShape, contract_shapes
from sidx.chains.choosing import network_name
from sidx.chains.stellar.code import wasm_history
from sidx.chains.stellar.language import Contracts
from sidx.chains.stellar.networks import PASSPHRASES, PUBNET, TESTNET
from sidx.errors import DatabaseMissingError, PluginError
from sidx.lake.state import Lake
from sidx.language import Protocol
from sidx.language.contracts import UNNAMED
from sidx.store import Store
from sidx.testing import Decoded
from sidx.testing import builders as b
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.wasm_spec import Interface, read_interface

STAND_IN = stand_in("stellar", ROLE)

_MOST_SHAPES = 100
_FIXTURES_PER_SHAPE = 6
_OTHER_CODE = "other"
_SYNTHETIC_LEDGER = 1
"""No real event is in the first ledger, so a captured one never has the position of a synthetic one."""

_AMOUNT = Field("amount", Scalar(columns.I128), "In the token's base units.")
_USER = Field("user", Scalar(columns.Address))
_STARTER = [
    EventKind("deposit", "An example, to replace with an event of yours.", (Name("deposit"),), (_USER,), _AMOUNT),
    EventKind(
        "withdraw",
        "An example whose data is a Map.",
        (Name("withdraw"),),
        (_USER,),
        Field("", Keyed((_AMOUNT, Field("to", Scalar(columns.Address), "Who was paid.")))),
    ),
]

log = logging.getLogger(__name__)


@dataclass
class Version:
    events: list[EventKind] = field(default_factory=list)
    hashes: list[str] = field(default_factory=list)


@dataclass
class SorobanBlueprint(Blueprint):
    module = "sidx"
    imported = IMPORTED
    why_unused = "the code cannot emit"

    versions: dict[str, Version] = field(default_factory=lambda: {UNNAMED: Version()})
    examples: dict[str, list[EventKind]] = field(default_factory=dict)
    """For each version, the events that get synthetic fixtures."""
    shapes: list[EventShape] = field(default_factory=list)
    interfaces: list[Interface] = field(default_factory=list)

    @property
    def hashes(self) -> list[str]:
        return [digest for version in self.versions.values() for digest in version.hashes]

    @property
    def is_declared(self) -> bool:
        return any(self.examples.values())

    @property
    def role_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {self.network: self.contracts} if self.network else {}
        if self.hashes:
            by_version = {name: version.hashes for name, version in self.versions.items()}
            options["wasm"] = by_version if len(by_version) > 1 else self.hashes
        return options | ({"members_by_wasm": True} if self.hashes and not self.contracts else {})

    def protocol(self, name: str) -> Protocol:
        events = {key: version.events for key, version in self.versions.items()}
        return protocol_from_events(name, Contracts(ROLE, **self.role_options), events)

    @property
    def stand_ins(self) -> dict[str, list[str]]:
        unlisted = ([STAND_IN] if self.is_declared else []) + ([] if self.network else self.contracts)
        return {ROLE: unlisted} if unlisted else {}

    @property
    def fixtures_network(self) -> str:
        return "testnet" if self.network == "testnet" and self.contracts else "pubnet"

    @property
    def fixtures(self) -> dict[str, bytes]:
        examples = {
            version: [example for event in events for example in example_events(event, STAND_IN)]
            for version, events in self.examples.items()
        }
        real = [line_of(event) for event in sorted(each for shape in self.shapes for each in _kept(shape))]
        files = {"lake.jsonl": "".join(real).encode()}
        if len(self.versions) > 1:
            files["synthetic.xdr"] = self._ledger_with_code(examples)
        else:
            numbered = enumerate(examples.get(UNNAMED, ()), 1)
            lines = (b.event_line(each, _SYNTHETIC_LEDGER, place) for place, each in numbered)
            files["synthetic.jsonl"] = "".join(lines).encode()
        return {name: content for name, content in files.items() if content}

    @property
    def advice(self) -> str:
        if self.hashes and not self.contracts:
            return (
                "Anyone can deploy this code. To decode only your own contracts, list them and drop `members_by_wasm`."
            )
        return super().advice

    def _ledger_with_code(self, examples: Mapping[str, list[xdr.ContractEvent]]) -> bytes:
        """An event file cannot say which version emitted an event. Here one contract is upgraded through them all."""
        hashes = [self.versions[version].hashes[0] for version in examples]
        changes = [b.deployment(STAND_IN, hashes[0]), *(b.upgrade(STAND_IN, *pair) for pair in pairwise(hashes))]
        effects: list[b.Effect] = []
        for change, events in zip(changes, examples.values(), strict=True):
            effects += [change, *events]
        return b.batch_bytes([b.Chain(_SYNTHETIC_LEDGER + 1, PASSPHRASES[self.fixtures_network]).add(*effects)])

    def add_starter(self) -> None:
        self._declare({UNNAMED: Version(list(_STARTER))})

    def read_specs(self, paths: Sequence[Path], is_required: bool) -> None:
        """Several WASM files are the versions v1, v2 and so on."""
        versions: dict[str | None, Version] = {}
        for path in paths:
            self.interfaces.append(interface := _interface(path))
            events = declared_events(interface, interface.sorts_vec_fields)
            if cause := _refusal(interface, events, is_required, is_alone=len(paths) == 1):
                raise PluginError(f"{path} {cause}")
            versions[interface.wasm_hash] = Version(events, [interface.wasm_hash] if interface.wasm_hash else [])
        names = [f"v{number}" for number in range(1, len(versions) + 1)] if len(versions) > 1 else [UNNAMED]
        self._declare(dict(zip(names, versions.values(), strict=True)))
        used = {event.name for version in versions.values() for event in version.events}
        self.unused = sorted({name for each in self.interfaces for name in unused_events(each)} - used)

    def _declare(self, versions: dict[str, Version]) -> None:
        self.versions = versions
        self.examples = {name: list(dict.fromkeys(version.events)) for name, version in versions.items()}

    def read_lake(self, db: Store) -> None:
        shapes = [shape for contract in self.contracts for shape in self._shapes(db, contract)]
        if len(shapes) > _MOST_SHAPES:
            log.warning("taking the %d most frequent of %d shapes of events", _MOST_SHAPES, len(shapes))
        self.shapes = sorted(shapes, key=lambda shape: -shape.count)[:_MOST_SHAPES]
        histories = wasm_history(db, Lake.read(db), self.contracts).values()
        seen = dict.fromkeys(digest for steps in histories for _, digest in steps if digest)
        self._add_code([digest for digest in seen if digest not in self.hashes])
        self.network = _listable_network(db.passphrase)
        if not self.is_declared:
            self._add_to_all(observed_events(self.shapes))

    def _shapes(self, db: Store, contract: str) -> list[EventShape]:
        if not (shapes := contract_shapes(db, contract)):
            if not self.is_declared:
                raise PluginError(
                    f"the lake in {db.name} has no event of {contract}. Ingest ledgers or an event file that do"
                )
            log.warning("the lake has no event of %s, so nothing shows that it sends what is declared", contract)
        return shapes

    def _add_code(self, hashes: list[str]) -> None:
        """Code whose spec was not given may send what any version does, and may have been built by any SDK."""
        if not hashes:
            return
        events = [without_guesses(event) for each in self.interfaces for event in declared_events(each, None)]
        if (only := self.versions.get(UNNAMED)) and only.events == events:
            only.hashes += hashes
        else:
            named = {name or "v1": version for name, version in self.versions.items()}
            self._declare(named | {_OTHER_CODE: Version(events, hashes)})

    def learn_from(self, decoded: Decoded) -> bool:
        """Adds the shapes of the fixtures that the spec does not describe, such as those of earlier code."""
        position = itemgetter("ledger", "tx_index", "op_index", "event_index")
        missed = {
            position(row) for row in decoded.failures if self.is_declared and row["reason"] != "ambiguous_version"
        }
        unfit = [shape for shape in self.shapes if any(each.position in missed for each in _kept(shape))]
        self._add_to_all(observed_events(unfit))
        return bool(unfit)

    def _add_to_all(self, events: list[EventKind]) -> None:
        for version in self.versions.values():
            version.events += events


def blueprint_of(
    specs: Sequence[Path], contracts: list[str], network: str, open_lake: Callable[[], Store]
) -> Blueprint:
    blueprint = SorobanBlueprint(_listable_network(network), contracts)
    if specs:
        blueprint.read_specs(specs, is_required=not contracts)
    elif not contracts:
        blueprint.add_starter()
    if contracts:
        try:
            blueprint.read_lake(open_lake())
        except DatabaseMissingError:
            if not blueprint.is_declared:
                raise
    return blueprint


def _listable_network(passphrase: str) -> str | None:
    return network_name(passphrase) if passphrase in (PUBNET, TESTNET) else None


def _interface(path: Path) -> Interface:
    try:
        return read_interface(read_file(path, 16, "a contract's WASM file"))
    except WireError as error:
        raise PluginError(f"{path}: {error}") from None


def _refusal(interface: Interface, events: list[EventKind], is_required: bool, is_alone: bool) -> str | None:
    """Why a file cannot serve, in words that follow its name."""
    fetch = "Give the WASM file, which `stellar contract fetch` saves"
    if not (is_alone or interface.wasm_hash):
        return f"is an interface without its code, and versions are told apart by their code's hash. {fetch}"
    for event in events:
        if hides_its_order(event.data.kind):
            return (
                f"does not say which soroban-sdk built the contract, and that decides whether {event.name} sends "
                f"{', '.join(each.name for each in members(event.data.kind))} in this order or sorted by name. {fetch}"
            )
    if events or not is_required:
        return None
    unused = ", ".join(sorted(unused_events(interface)))
    what = f"only events that its code cannot emit ({unused})" if unused else "no event, as it has no SEP-48 event spec"
    return f"declares {what}. Ingest some of the contract's events, and give its ID with --contract"


def _kept(shape: EventShape) -> list[Event]:
    """Spread from the first to the last."""
    examples = shape.examples
    places = {number * (len(examples) - 1) // (_FIXTURES_PER_SHAPE - 1) for number in range(_FIXTURES_PER_SHAPE)}
    return [examples[place] for place in sorted(places)]
