"""All that is known about a new plugin's contracts, before any code is written."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from sidx.authoring.pages import stand_in
from sidx.authoring.scaffold.declarations import ROLE
from sidx.authoring.scaffold.examples import example_events
from sidx.authoring.scaffold.from_shapes import observed_events
from sidx.authoring.scaffold.from_spec import declared_events
from sidx.authoring.scaffold.kinds import EventKind, Field, Keyed, Name, Scalar
from sidx.authoring.shapes import Event, EventShape, contract_shapes
from sidx.database import Database
from sidx.errors import PluginError
from sidx.lake import lake_owners, wasm_history
from sidx.networks import PUBNET, TESTNET, network_name
from sidx.testing.builders import event_line
from sidx_decoders.errors import WireError
from sidx_decoders.wasm_spec import spec_entries

STAND_IN = stand_in(ROLE)

_MOST_SHAPES = 100
_FIXTURES_PER_SHAPE = 6
_LARGEST_WASM = 16 << 20
_SYNTHETIC_LEDGER = 1
"""No real event is in the first ledger, so a captured one never has the position of a synthetic one."""

_AMOUNT = Field("amount", Scalar("I128"), "In the token's base units.")
_USER = Field("user", Scalar("Address"))
_STARTER = [
    EventKind("deposit", "An example, to replace with an event of yours.", (Name("deposit"),), (_USER,), _AMOUNT),
    EventKind(
        "withdraw",
        "An example whose data is a Map.",
        (Name("withdraw"),),
        (_USER,),
        Field("", Keyed((_AMOUNT, Field("to", Scalar("Address"), "Who was paid.")))),
    ),
]

log = logging.getLogger(__name__)


@dataclass
class Blueprint:
    declared: list[EventKind] = field(default_factory=list)
    shapes: list[EventShape] = field(default_factory=list)
    inferred: list[EventKind] = field(default_factory=list)
    contracts: list[str] = field(default_factory=list)
    hashes: list[str] = field(default_factory=list)
    network: str | None = "pubnet"
    """None for a network on which a plugin cannot list contracts."""

    @classmethod
    def starter(cls) -> "Blueprint":
        return cls(declared=_STARTER)

    @property
    def events(self) -> list[EventKind]:
        return self.declared + self.inferred

    @property
    def fixtures(self) -> dict[str, list[str]]:
        """The lines of each file."""
        examples = (example for event in self.declared for example in example_events(event, STAND_IN))
        return {
            "synthetic.jsonl": [event_line(each, _SYNTHETIC_LEDGER, place) for place, each in enumerate(examples, 1)],
            "lake.jsonl": [event.line() for event in sorted(each for shape in self.shapes for each in _kept(shape))],
        }

    def read_spec(self, path: Path, is_required: bool) -> None:
        wasm = _wasm_bytes(path)
        try:
            self.declared = declared_events(spec_entries(wasm))
        except WireError as error:
            raise PluginError(f"{path}: {error}") from None
        if is_required and not self.declared:
            raise PluginError(
                f"{path} declares no event, as it has no SEP-48 event spec. "
                "Ingest some of the contract's events, and give its ID with --contract"
            )
        self.hashes.append(hashlib.sha256(wasm).hexdigest())

    def read_lake(self, db: Database, contracts: list[str]) -> None:
        shapes = [shape for contract in contracts for shape in _shapes(db, contract)]
        if len(shapes) > _MOST_SHAPES:
            log.warning("taking the %d most frequent of %d shapes of events", _MOST_SHAPES, len(shapes))
        self.shapes = sorted(shapes, key=lambda shape: -shape.count)[:_MOST_SHAPES]
        histories = wasm_history(db, lake_owners(db), contracts).values()
        self.hashes = list(dict.fromkeys([*self.hashes, *(each for steps in histories for _, each in steps if each)]))
        self.contracts = contracts
        self.network = network_name(db.passphrase) if db.passphrase in (PUBNET, TESTNET) else None
        self.inferred = [] if self.declared else observed_events(self.shapes)

    def infer_missed(self, positions: Iterable[tuple[int, int, int, int]]) -> None:
        """Adds the shapes of the fixtures that the spec does not describe, such as those of earlier code."""
        missed = set(positions)
        unfit = [shape for shape in self.shapes if any(each.position in missed for each in _kept(shape))]
        self.inferred = observed_events(unfit)


def _wasm_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            wasm = file.read(_LARGEST_WASM + 1)
    except OSError as error:
        raise PluginError(f"cannot read {path}: {error.strerror}") from None
    if len(wasm) > _LARGEST_WASM:
        raise PluginError(f"{path}: not a contract's WASM file: it is larger than {_LARGEST_WASM >> 20} MiB")
    return wasm


def _shapes(db: Database, contract: str) -> list[EventShape]:
    if not (shapes := contract_shapes(db, contract)):
        raise PluginError(f"the lake in {db.name} has no event of {contract}. Ingest ledgers or an event file that do")
    return shapes


def _kept(shape: EventShape) -> list[Event]:
    """Spread from the first to the last."""
    examples = shape.examples
    places = {number * (len(examples) - 1) // (_FIXTURES_PER_SHAPE - 1) for number in range(_FIXTURES_PER_SHAPE)}
    return [examples[place] for place in sorted(places)]
