"""All that the author's tools ask of a chain. Each package named after one fills in this record."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from sidx.authoring.events import Event, Layout, Shape
from sidx.authoring.matching import Matcher
from sidx.authoring.sampling import Missing, Sample
from sidx.chains.evm.user_input import is_meant_as_address
from sidx.lake.state import Lake
from sidx.language import Language, Protocol
from sidx.language.steps import Step
from sidx.ranges import Spans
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


@dataclass(frozen=True)
class Activity:
    """What the lake holds of a contract besides the shapes of its inputs."""

    calls: dict[str, int]
    """Successful top-level calls, by function."""
    failed_calls: dict[str, int]
    inner_calls: dict[str, int] = field(default_factory=dict)
    """Calls by other contracts that were not undone, where the lake has them."""
    undone_calls: dict[str, int] = field(default_factory=dict)
    """Those that were."""
    errors: dict[tuple[str, str], int] = field(default_factory=dict)
    """Calls at any depth that failed themselves, by function and error."""
    system_events: dict[str, int] = field(default_factory=dict)
    """The host's notices, such as of an upgrade, by name."""
    wasm: list[tuple[int, str | None]] | None = None
    """The ledger from which each hash holds. A hash of None is code that the lake does not know, or that is no WASM."""


class Balance(NamedTuple):
    asset: str
    amount: Decimal | None
    """In whole units. None once the account or the trustline is gone."""
    ledger: int
    """That of the last change that the lake knows."""


@dataclass(frozen=True)
class Account:
    """What the lake holds of an address that is no contract's."""

    address: str
    transactions: dict[str, int]
    """Those that it sent, by result."""
    calls: dict[str, int]
    """Their top-level calls, by contract and function."""
    fees: str | None = None
    operations: dict[str, int] = field(default_factory=dict)
    trades: dict[str, int] = field(default_factory=dict)
    """By what it sold and bought."""
    balances: list[Balance] = field(default_factory=list)
    protocols: dict[str, int] = field(default_factory=dict)
    """Its rows in `account_activity`, by a plugin's table and the column that names it."""
    missing: list[Missing] = field(default_factory=list)

    @property
    def is_seen(self) -> bool:
        return any([self.transactions, self.fees, self.trades, self.balances, self.protocols])


class Inputs(NamedTuple):
    """What a new plugin is made from."""

    files: Sequence[Path]
    """Those that declare events and functions."""
    contracts: list[str]
    network: str
    open_lake: Callable[[], Store]
    fetched: Mapping[str, Sample]
    """What a node gave of each contract."""


@dataclass(frozen=True)
class Toolkit:
    title: str
    unit: str
    operation: str
    """What the chain calls the whole that a sequence stays within."""
    language: Language
    sample: Callable[[Store, str, Spans], Sample]
    """Takes a contract, and ledgers to leave out."""
    activity: Callable[[Store, str, Sample, Sequence[Protocol]], Activity]
    """The protocols may know the names of the functions."""
    is_inner_call: str
    """Which rows of the invocations' table are calls by contracts."""
    account: Callable[[Store, str], Account]
    account_datasets: tuple[str, ...]
    layouts: Callable[[Store, str], list[Layout]]
    """The most frequent layouts among the rows of a subquery that has the columns of `Scope.source`."""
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
    blueprint: Callable[[Inputs], Any]
    """Returns a `Blueprint`."""
    declarations: Callable[[Sample, Iterable[Shape]], tuple[dict[Shape, list[str]], list[str]]] = lambda *_: ({}, [])
    """What the contract's code declares of each shape, and its other functions."""
    fetch: Callable[[Store, Any, str, Spans], Sample] | None = None
    """Like `sample`, after it has loaded the contract from a source into the database."""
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
