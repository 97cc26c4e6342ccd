"""All that the author's tools ask of a chain. Each package named after one fills in this record."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from sidx.authoring.events import Event, Layout, Shape
from sidx.authoring.matching import Matcher
from sidx.chains.evm.user_input import is_meant_as_address
from sidx.lake.state import Lake
from sidx.language import Language, Protocol
from sidx.language.steps import Step
from sidx.store import Store
from sidx_decoders.sql.expr import FALSE, Expr


class Difference(NamedTuple):
    """One reason why an event does not fit a step."""

    path: str
    expected: str
    found: str
    weight: float = 1

    def __str__(self) -> str:
        return f"{self.path}: expected {self.expected}, found {self.found}"


def weight_of(differences: Iterable[Difference]) -> float:
    return sum(difference.weight for difference in differences)


class StorageShape(NamedTuple):
    picture: str
    """The latest key and value, as a parser would spell them."""
    changes: int
    removals: int


@dataclass(frozen=True)
class Activity:
    """What the lake holds of a contract besides its events."""

    calls: dict[str, int]
    """Successful top-level calls, by function."""
    failed_calls: dict[str, int]
    inner_calls: dict[str, int] = field(default_factory=dict)
    """Calls by other contracts that were not undone, where the lake has traces."""
    system_events: dict[str, int] = field(default_factory=dict)
    """The host's notices, such as of an upgrade, by name."""
    storage: list[StorageShape] = field(default_factory=list)
    storage_changes: int = 0
    """Those under the rarest keys may be in no shape."""
    wasm: list[tuple[int, str | None]] | None = None
    """The ledger from which each hash holds. A hash of None is code that the lake does not know, or that is no WASM."""


@dataclass(frozen=True)
class Toolkit:
    title: str
    unit: str
    operation: str
    """What the chain calls the whole that a sequence stays within."""
    language: Language
    events_of: Callable[[Store, str], str]
    """A contract's events, as a subquery with the columns of `Scope.source`."""
    activity: Callable[[Store, str, Sequence[Protocol]], Activity]
    """The protocols may know the names of the functions."""
    layouts: Callable[[Store, str], list[Layout]]
    """The most frequent layouts among the rows of such a subquery."""
    shapes_of: Callable[[Iterable[Layout]], Sequence[Shape]]
    """The most frequent first."""
    differences: Callable[[Step, Event], list[Difference]]
    spell_event: Callable[[Event], str]
    spell_name: Callable[[Step], str]
    """What a page calls the step's event."""
    fixture_files: Callable[[Matcher, list[Event]], Iterator[tuple[str, bytes]]]
    """The names and contents of files that hold these inputs."""
    fixture_globs: tuple[str, ...]
    """They match those names, and nothing that an author wrote."""
    blueprint: Callable[[Sequence[Path], list[str], str, Callable[[], Store]], Any]
    """Takes files that declare events, contracts, the network and what opens the lake, and returns a `Blueprint`."""
    recognises: Callable[[Path], bool] = lambda _: False
    """Whether a file that was given for another chain declares events of this one."""
    code_history: Callable[[Store, Lake, Iterable[str]], dict[str, list[tuple[int, str | None]]]] = lambda *_: {}
    """For each contract, the hash of its code from each TOID on."""
    storage_meant_for: Callable[[Matcher, Step], Expr] = lambda *_: FALSE
    """A condition for the storage changes that a step seems to be meant for."""


def toolkit_of(chain: str) -> Toolkit:
    toolkit: Toolkit = import_module(f"{__package__}.{chain}.toolkit").TOOLKIT
    return toolkit


def chain_of_contract(contract: str) -> str:
    return "evm" if is_meant_as_address(contract) else "stellar"


def counts(db: Store, label: str, rows: str) -> dict[str, int]:
    """How many of `rows`, which is what follows FROM, have each label. The most frequent come first."""
    return dict(db.rows(f"SELECT {label} AS label, count() AS n FROM {rows} GROUP BY label ORDER BY n DESC, label"))
