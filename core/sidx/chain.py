"""All that the core asks of a chain. Each package under `chains/` fills in one of these records."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, NamedTuple

from sidx.naming import CORE_NAMING, Naming

LAKE = "lake"
"""The line of the ledgers' headers in the commit log. The names of the lake's other lines start with it."""

LEDGERS = "_ledgers"
"""The table of headers. On any chain it has `ledger`, `ledger_close_time`, `hash_bytes` and `previous_hash_bytes`."""

CodeHistory = list[tuple[tuple[int, int], frozenset[str]]]
"""The hashes that a contract may have run from each position on, ascending. No hash means that nothing is known.

A position is a TOID and a place in that operation: 0 is its start, and an event stands at its index plus one.
"""


class Column(NamedTuple):
    name: str
    type: str | None
    """None for a column that only the view has, as another name for `alias`."""
    doc: str = ""
    """The view shows the columns that have one, in their order."""
    codec: str = "ZSTD(1)"
    alias: str = ""
    """The expression of a column that is computed when it is read."""
    source: str = ""
    """The expression that gives its value from a source's reply, on a chain that is read in SQL."""
    holds_bytes: bool = False
    """Whether a String is no text, although its name ends in neither `_xdr` nor `_bytes`."""


LEDGER = Column("ledger", "UInt32", codec="Delta, ZSTD(1)")
CLOSE_TIME = Column("ledger_close_time", "DateTime('UTC')", codec="Delta, ZSTD(1)")
BY_CONTRACT = ("contract_id", "ledger", "tx_index", "op_index")
BY_TIME = "by_time ledger_close_time TYPE minmax GRANULARITY 1"


def lookup_index(name: str, expression: str, granules: int = 1) -> str:
    """An index for equality with a value that few granules hold. It lets one in a hundred of the others through."""
    return f"{name} {expression} TYPE bloom_filter(0.01) GRANULARITY {granules}"


class Kept(NamedTuple):
    """What of a table outlives `--keep`: by default, its rows of the operations that a plugin's context rests on."""

    operations_with: str = ""
    """A condition. An operation that has such a row is kept, whatever the plugins."""
    all_but: str = ""
    """A condition. Every other row is kept, and of these, which only repeat what is known, one for each contract."""


class Expiry(NamedTuple):
    """How entries end by themselves."""

    applies: str
    """A condition: the entry is gone once its lifetime is over."""
    subject: str
    """The 32 bytes by which `table` names it."""
    table: "LakeTable"
    live_until: str
    """Its column with the last ledger of a lifetime, or 0 for one that has been ended."""


class Entries(NamedTuple):
    """Says that a table holds changes of state, and so has a base. They are ordered by the ledger and its `key`."""

    key: tuple[str, ...]
    """The columns that name an entry."""
    is_removal: str = "false"
    """A condition: the change leaves no entry."""
    is_folded: bool = True
    """False if only a snapshot fills its base, since `kept` has all that `--keep` drops."""
    is_shown: bool = False
    """Whether the table's view shows its base too. That suits entries that never change."""
    expiry: Expiry | None = None
    before: str = ""
    """The column with the value before a change, which the base leaves blank."""


@dataclass(frozen=True)
class LakeTable:
    """Gives a table's DDL, its view, its audit, what `--keep` keeps of it, and its section of the docs."""

    name: str
    """That of the view."""
    doc: str
    columns: tuple[Column, ...]
    order_by: tuple[str, ...]
    key: tuple[str, ...]
    """What tells apart the rows of one ledger. No expression may be NULL."""
    indexes: tuple[str, ...] = ()
    """Each as ClickHouse has it after the word INDEX."""
    granule_rows: int = 8192
    long_blocks: tuple[str, ...] = ()
    """The columns whose values repeat far apart, and which are therefore compressed several granules at a time."""
    count_column: str | None = None
    """The column of the headers that counts its rows. Without one, an audit can blame only a whole commit."""
    is_always_written: bool = False
    """Whether it gets rows whichever datasets are chosen."""
    kept: Kept | None = None
    entries: Entries | None = None
    staging: str | None = None
    """The table in which imported rows wait, if files can be imported into this one."""
    cut_short: str | None = None
    """The condition of a row that stands for calls which the chain itself left unrecorded."""

    @property
    def storage(self) -> str:
        return f"_{self.name}"

    @property
    def stored_columns(self) -> list[Column]:
        return [column for column in self.columns if not column.alias]

    @property
    def line(self) -> str:
        return line_of(self.storage)

    @property
    def change_order(self) -> list[str]:
        """What orders the changes of one entry within an operation."""
        assert self.entries
        return [part for part in self.key if part not in ("tx_index", "op_index", *self.entries.key)]


class Dataset(NamedTuple):
    """What `--datasets` can name. Several that fill one table are parts of its line in the commit log."""

    name: str
    doc: str
    tables: tuple[LakeTable, ...]
    is_default: bool = True
    """Whether a new database gets it unasked."""


class Parties(NamedTuple):
    """What `account_activity` shows of a lake table."""

    table: LakeTable
    roles: Mapping[str, str]
    """The columns that hold an address, each with the condition under which it gets a row."""
    details: tuple[str, ...]


USD = "USD"


class Ticker(NamedTuple):
    """The token that an oracle means by a name. One whose name is `USD` counts as a dollar."""

    name: str
    contract: str
    decimals: int | None = None


class InputParsers(NamedTuple):
    """A chain's readers of what people type. Each gives the stored form, or raises SettingsError."""

    contract: Callable[[str], str]
    code_hash: Callable[[str], str]
    network: Callable[[str], str]


class Code(NamedTuple):
    """How to learn which code a contract ran. Each function takes the database and the lake to read."""

    tables: tuple[str, ...]
    """The lake tables that it is learnt from. A snapshot fills the base of the first."""
    histories: Callable[[Any, Any, Iterable[str]], dict[str, CodeHistory]]
    running: Callable[[Any, Any, Iterable[str]], set[str]]
    """The contracts that ran one of some hashes at any time."""
    news_sql: Callable[[Any], str]
    """A query of the lake alone for (contract, hash, whether others may run it too, whether it is a change)."""
    births: Callable[[Any, Any, Iterable[str]], dict[str, int]] = lambda *_: {}
    """The ledger that made each of some contracts, where the lake shows that."""


_NO_CODE = Code((), lambda *_: {}, lambda *_: set(), lambda _: "")
"""For a chain whose roles name no code."""


@dataclass(frozen=True)
class Chain:
    name: str
    default_network: str
    first_ledger: int
    unit: str
    """What the chain calls a ledger."""
    tables: tuple[LakeTable, ...]
    """The headers come first."""
    datasets: tuple[Dataset, ...]
    events: LakeTable
    open_sources: Callable[[Any, str, Any], list[Any]]
    """Takes SOURCE arguments, the network and the `SourceOptions`."""
    reader: Callable[[Any, frozenset[str]], Any]
    """Takes the database and some datasets, and returns a `lake.batches.Reader` of them."""
    timeline: Callable[[Any, Any], Any]
    """Takes the database and a source, and returns its `lake.bounds.Timeline`."""
    is_contract: Callable[[str], bool]
    """Whether an address is one that can emit events."""
    token_topics: frozenset[bytes]
    """The first topics that every token emits, and that therefore say nothing of a protocol."""
    sql_helpers: Callable[[Any], dict[str, Callable[[], Any]]]
    """Takes the network, as text or as an expression. Gives what builds each function that any query may name."""
    contract_pattern: str
    """A regular expression for SQL that a contract's address matches."""
    address_pattern: str
    """One for Python that any address matches in full."""
    parse_address: Callable[[str], str]
    """Gives the stored form of any address that someone has pasted, or raises SettingsError."""
    networks: Mapping[str, str]
    """The ID of each that has a name."""
    parties: tuple[Parties, ...]
    """The transactions come first, and of their roles the sender."""
    tickers: Mapping[str, tuple[Ticker, ...]]
    """By network."""
    can_search: bool = False
    """Whether its nodes find contracts' events in ledgers that the lake lacks."""
    naming: Naming = CORE_NAMING
    """What its views of decoded rows call the core's columns."""
    code: Code = _NO_CODE
    import_files: Callable[[Any, Any, Any], Any] | None = None
    """Takes the database, event sources and the ledgers to import, and returns an `ExcerptReport`."""
    selector: Callable[[Any, Any], Any] | None = None
    """Takes the database and a source, and returns its `lake.selections.Selector`, which `--only` loads through."""

    def datasets_of(self, table: LakeTable) -> frozenset[str]:
        return frozenset(dataset.name for dataset in self.datasets if table in dataset.tables)

    def tables_of(self, datasets: frozenset[str]) -> list[LakeTable]:
        """The tables of a ledger that is loaded with these datasets."""
        return [table for table in self.tables if table.is_always_written or self.datasets_of(table) & datasets]


def line_of(storage: str) -> str:
    """A lake table's line in the commit log."""
    return LAKE if storage == LEDGERS else f"{LAKE}.{storage.removeprefix('_')}"


def declared_in(package: str) -> tuple[tuple[LakeTable, ...], tuple[Dataset, ...]]:
    """The `TABLE` of each public module of a package, with the headers first, and the modules' `DATASETS`."""
    names = [name for _, name, _ in iter_modules(import_module(package).__path__) if name[0] != "_"]
    modules = [import_module(f"{package}.{name}") for name in names]
    tables = sorted((module.TABLE for module in modules), key=lambda table: table.storage != LEDGERS)
    return tuple(tables), tuple(dataset for module in modules for dataset in module.DATASETS)
