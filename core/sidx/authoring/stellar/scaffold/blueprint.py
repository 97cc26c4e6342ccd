"""The blueprint of a Soroban plugin: from specs, from the lake, or from a starter."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

from stellar_sdk import xdr

from sidx.authoring.events import Shape
from sidx.authoring.pages import stand_in
from sidx.authoring.sampling import NOUNS, Sample, known_in, missing_inputs, nothing_of
from sidx.authoring.scaffold.blueprint import ROLE, Blueprint, read_file
from sidx.authoring.scaffold.kinds import Field, Keyed, Scalar, grouped, members
from sidx.authoring.stellar.interfaces import interfaces_of
from sidx.authoring.stellar.sampling import sample
from sidx.authoring.stellar.scaffold.declarations import IMPORTED, protocol_from_events
from sidx.authoring.stellar.scaffold.events import EventKind, Form, Name
from sidx.authoring.stellar.scaffold.examples import example_events
from sidx.authoring.stellar.scaffold.fixtures import LakeFixtures
from sidx.authoring.stellar.scaffold.from_shapes import observed_kinds
from sidx.authoring.stellar.scaffold.from_spec import declared_events, declared_functions, unused_events
from sidx.authoring.stellar.scaffold.merging import hides_its_order, without_guesses
from sidx.authoring.stellar.shapes.calls import CallShape
from sidx.authoring.stellar.shapes.inference import EventShape, shapes_of
from sidx.authoring.toolkits import Inputs
from sidx.chains.choosing import network_name
from sidx.chains.stellar.language import SOROBAN, Contracts
from sidx.chains.stellar.networks import PASSPHRASES, PUBNET, TESTNET
from sidx.errors import DatabaseMissingError, PluginError
from sidx.lake.state import Lake
from sidx.language import Protocol
from sidx.language.contracts import UNNAMED
from sidx.language.steps import Input
from sidx.naming import CHAIN_ORDER
from sidx.ranges import Spans
from sidx.store import Store
from sidx.testing import Decoded
from sidx.testing import builders as b
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.wasm_spec import Interface, read_interface

STAND_IN = stand_in("stellar", ROLE)

_MOST_SHAPES = 100
_OTHER_CODE = "other"
_OTHER_WAYS = "Or name an RPC node with --source, or the contract's code with --wasm"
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
    shapes: list[Shape] = field(default_factory=list)
    interfaces: list[Interface] = field(default_factory=list)
    has_diagnostics: bool = True
    """False if the lake holds calls that only `call` can read."""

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
        return protocol_from_events(name, Contracts(ROLE, **self.role_options), events, self.has_diagnostics)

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
        files = LakeFixtures(self.shapes).files(PASSPHRASES[self.fixtures_network])
        if len(self.versions) > 1:
            files["synthetic.xdr"] = self._ledger_with_code(examples)
        else:
            own = examples.get(UNNAMED, ())
            numbered = enumerate((each for each in own if isinstance(each, xdr.ContractEvent)), 1)
            lines = (b.event_line(each, _SYNTHETIC_LEDGER, place) for place, each in numbered)
            files["synthetic.jsonl"] = "".join(lines).encode()
            if calls := [each for each in own if not isinstance(each, xdr.ContractEvent)]:
                files["synthetic.xdr"] = self._ledger_of(calls)
        return {name: content for name, content in files.items() if content}

    @property
    def advice(self) -> str:
        if self.hashes and not self.contracts:
            return (
                "Anyone can deploy this code. To decode only your own contracts, list them and drop `members_by_wasm`."
            )
        return super().advice

    def _ledger_with_code(self, examples: Mapping[str, list[b.Effect]]) -> bytes:
        """An event file cannot say which version emitted an event. Here one contract is upgraded through them all."""
        hashes = [self.versions[version].hashes[0] for version in examples]
        changes = [b.deployment(STAND_IN, hashes[0]), *(b.upgrade(STAND_IN, *pair) for pair in pairwise(hashes))]
        effects: list[b.Effect] = []
        for change, events in zip(changes, examples.values(), strict=True):
            effects += [change, *events]
        return self._ledger_of(effects)

    def _ledger_of(self, effects: Sequence[b.Effect]) -> bytes:
        return b.batch_bytes([b.Chain(_SYNTHETIC_LEDGER + 1, PASSPHRASES[self.fixtures_network]).add(*effects)])

    def add_starter(self) -> None:
        self._declare({UNNAMED: Version(list(_STARTER))})

    def read_specs(self, paths: Sequence[Path], is_required: bool) -> None:
        interfaces = list(map(_interface, paths))
        for path, interface in zip(paths, interfaces, strict=True):
            events = _declared(interface, interface.sorts_vec_fields)
            if cause := _refusal(interface, events, is_required, is_alone=len(paths) == 1):
                raise PluginError(f"{path} {cause}")
        self._add_specs(interfaces)

    def _add_specs(self, interfaces: list[Interface]) -> None:
        """Several WASM files are the versions v1, v2 and so on."""
        self.interfaces += interfaces
        versions = {
            each.wasm_hash: Version(_declared(each, each.sorts_vec_fields), [each.wasm_hash] if each.wasm_hash else [])
            for each in self.interfaces
        }
        names = [f"v{number}" for number in range(1, len(versions) + 1)] if len(versions) > 1 else [UNNAMED]
        self._declare(dict(zip(names, versions.values(), strict=True)))
        used = {event.name for version in versions.values() for event in version.events if event.form is Form.EVENT}
        self.unused = sorted({name for each in self.interfaces for name in unused_events(each)} - used)

    def _declare(self, versions: dict[str, Version]) -> None:
        self.versions = versions
        self.examples = {name: list(dict.fromkeys(version.events)) for name, version in versions.items()}

    def read_lake(self, db: Store, fetched: Mapping[str, Sample]) -> None:
        samples = {each: sample(db, each, Spans()) + fetched.get(each, Sample()) for each in self.contracts}
        found, lake = sum(samples.values(), Sample()), Lake.read(db)
        specs = [spec for digest, spec in interfaces_of(found.code).items() if digest not in self.hashes]
        if specs and all(each.wasm_hash for each in self.interfaces):
            self._add_specs(specs)
        for contract, own in samples.items():
            self._require_seen(db, contract, own)
        self._add_code([digest for digest in found.code if digest not in self.hashes])
        self.network = _listable_network(db.passphrase)
        self.shapes = _most_frequent(shapes_of(found.layouts))
        is_untraced = any(each.first.input is Input.CALL for each in found.layouts)
        self.has_diagnostics = not is_untraced and bool(known_in(lake, "invocations") or not known_in(lake, "calls"))
        self._add_to_all(observed_kinds(filter(self._is_undeclared, self.shapes), self.interfaces))
        if not any(each.form is Form.CALL for version in self.versions.values() for each in version.events):
            self._add_failed_calls(_most_frequent(shapes_of(found.failed)))
        if not any(version.events for version in self.versions.values()):
            raise PluginError(f"the lake holds nothing of {self.contracts[0]} that would fill a table. {_OTHER_WAYS}")

    def _require_seen(self, db: Store, contract: str, found: Sample) -> None:
        if found.layouts or found.failed:
            return
        if not self.is_declared:
            raise PluginError(f"{nothing_of(db, contract, missing_inputs(db, SOROBAN, found))}. {_OTHER_WAYS}")
        log.warning("the lake has no event or call of %s, so nothing shows that it does what is declared", contract)

    def _is_undeclared(self, shape: Shape) -> bool:
        """Where it is declared, only decoding shows whether it fits."""
        declared = [kind for kinds in self.examples.values() for kind in kinds]
        if isinstance(shape, CallShape):
            return all(kind.form is not Form.CALL or kind.name != shape.function for kind in declared)
        return not isinstance(shape, EventShape) or all(kind.form is not Form.EVENT for kind in declared)

    def _add_failed_calls(self, shapes: list[Shape]) -> None:
        """They fill no table, so their fixtures are synthetic."""
        if calls := observed_kinds(shapes):
            log.warning("every call in the lake failed, so the tables of calls rest on the arguments of failed ones")
            self._add_to_all(calls)
            self.examples = {name: [*self.examples.get(name, ()), *calls] for name in self.versions}

    def _add_code(self, hashes: list[str]) -> None:
        """Code whose spec was not given may send what any version does, and may have been built by any SDK."""
        if not hashes:
            return
        events = [without_guesses(event) for each in self.interfaces for event in _declared(each, None)]
        if (only := self.versions.get(UNNAMED)) and only.events == events:
            only.hashes += hashes
        else:
            named = {name or "v1": version for name, version in self.versions.items()}
            self._declare(named | {_OTHER_CODE: Version(events, hashes)})

    def learn_from(self, decoded: Decoded) -> bool:
        """Adds the shapes of the fixtures that the spec does not describe, such as those of earlier code."""
        position = itemgetter(*CHAIN_ORDER)
        missed = [position(row) for row in decoded.failures if row["reason"] != "ambiguous_version"]
        unfit = [shape for shape in LakeFixtures(self.shapes).shapes_at(missed) if not self._is_undeclared(shape)]
        self._add_to_all(observed_kinds(unfit))
        return bool(unfit)

    def _add_to_all(self, events: list[EventKind]) -> None:
        for version in self.versions.values():
            version.events += events


def blueprint_of(inputs: Inputs) -> Blueprint:
    blueprint = SorobanBlueprint(_listable_network(inputs.network), inputs.contracts)
    if inputs.files:
        blueprint.read_specs(inputs.files, is_required=not inputs.contracts)
    elif not inputs.contracts:
        blueprint.add_starter()
    if inputs.contracts:
        try:
            blueprint.read_lake(inputs.open_lake(), inputs.fetched)
        except DatabaseMissingError:
            if not blueprint.is_declared:
                raise
    return blueprint


def _declared(interface: Interface, sorts_vec_fields: bool | None) -> list[EventKind]:
    return declared_events(interface, sorts_vec_fields) + declared_functions(interface)


def _most_frequent(shapes: list[Shape]) -> list[Shape]:
    """So many of events, of calls and of storage each."""
    by_kind = grouped(shapes, type).values()
    for alike in (alike for alike in by_kind if len(alike) > _MOST_SHAPES):
        noun = NOUNS[alike[0].examples[0].input]
        log.warning("taking the %d most frequent of %d shapes of %ss", _MOST_SHAPES, len(alike), noun)
    return [shape for alike in by_kind for shape in alike[:_MOST_SHAPES]]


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
    what = f"only events that its code cannot emit ({unused})" if unused else "no event and no function"
    return f"declares {what}. Ingest some of the contract's ledgers, and give its ID with --contract"
