"""What a page says about a protocol's roles, events, tables and views."""

import inspect
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sidx.authoring.toolkits import toolkit_of
from sidx.chains.choosing import chain_of, network_name
from sidx.compiler.plan import Plan
from sidx.language import Contracts, Contribution, Protocol, View
from sidx.language.latest import ADDED_COLUMNS, Latest
from sidx.language.protocol import ANY_NETWORK
from sidx.language.rows import Table
from sidx.language.steps import Input, Parser, Select, Step
from sidx.naming import Naming
from sidx.testing.snapshots import is_seed, snapshot_text
from sidx_decoders.patterns.forms import Call, Reference, to_source

Rows = Mapping[str, list[dict[str, Any]]]


class RoleEntry(NamedTuple):
    name: str
    doc: str
    rules: list[str]
    """Sentences of Markdown."""
    listed: dict[str, list[str]]
    wasm: Mapping[str, str]


class EventEntry(NamedTuple):
    name: str
    roles: str
    versions: str
    table: str


class TableEntry(NamedTuple):
    name: str
    doc: str
    columns: list[tuple[str, str, str]]
    example: str
    source: str


def contents(protocol: Protocol, examples: Rows) -> dict[str, Any]:
    language = protocol.language
    plan = Plan(protocol, language.networks[0])
    failures = f"SELECT reason, count() FROM decode_failures WHERE plugin = '{protocol.name}' GROUP BY reason"
    return {
        "protocol": protocol,
        "chain": toolkit_of(language.chain).title,
        "datasets": sorted(plan.datasets),
        "roles": [_role(role) for role in protocol.roles.values()],
        "events": dict.fromkeys(_event(protocol, parser, step) for parser in protocol.parsers for step in parser.steps),
        "core_columns": [f"`{name}`" for name in language.naming.core if name != "item_index"],
        "tables": [_table(plan, table, examples) for table in protocol.tables],
        "views": list(_views(protocol, examples)),
        "queries": {title: inspect.cleandoc(sql) for title, sql in protocol.queries.items()}
        | ({"Events that were not decoded": failures} if protocol.parsers else {}),
    }


def _role(role: Contracts) -> RoleEntry:
    listed = {
        network_name(passphrase): [f"{contract}  {version}".strip() for contract, version in contracts.items()]
        for passphrase, contracts in role.listed.items()
        if contracts and passphrase != ANY_NETWORK
    }
    members = (["those listed here"] if listed else []) + role.unlisted_members
    rules = [f"Its members are {', and '.join(members or ['those that `sidx.toml` adds'])}."]
    return RoleEntry(role.name, role.doc, [*rules, *_version_rules(role)], listed, role.wasm)


def _version_rules(role: Contracts) -> Iterator[str]:
    for network, first in role.first_ledgers.items():
        yield f"It starts at {chain_of(network).unit} {first:,} of {network_name(network)}."
    if role.immutable and role.language.has_wasm:
        yield "They cannot be upgraded."
    if role.wasm:
        fate = "decoded by their shape" if role.by_shape else "failures, with the reason `unknown_wasm`"
        yield f"Events of code that is not listed are {fate}."


def _event(protocol: Protocol, parser: Parser, step: Step) -> EventEntry:
    name = toolkit_of(protocol.language.chain).spell_name(step)
    versions = dict.fromkeys(version for _, only in step.emitters.choices for version in only or ["all"])
    return EventEntry(
        name if step.input is Input.EVENT else f"{name} ({step.input.name.lower()})",
        ", ".join(dict.fromkeys(role.name for role, _ in step.emitters.choices)),
        ", ".join(versions),
        parser.table.name if parser.table in protocol.tables else "",
    )


def _table(plan: Plan, table: Table, examples: Rows) -> TableEntry:
    target, naming = plan.target(table), plan.protocol.language.naming
    columns = _columns(table)
    if target.has_items:
        columns.insert(0, ("item_index", *naming.core["item_index"]))
    pictures = "\n".join(_picture(parser) for parser in plan.protocol.parsers if parser.table is table)
    return TableEntry(table.name, table.doc, columns, _example(table.name, examples, naming), pictures)


def _columns(table: Table) -> list[tuple[str, str, str]]:
    return [(column.name, column.sql_type, column.doc) for column in table.stored]


def _views(protocol: Protocol, examples: Rows) -> Iterator[TableEntry]:
    naming = protocol.language.naming
    shared: dict[Table, list[str]] = {}
    for view in protocol.views:
        if isinstance(view, Latest):
            key = ", ".join(f"`{column}`" for column in [naming.name("contract_id"), *view.key])
            doc = f"{view.doc}\n\nIt has the current row for each {key}."
            columns = [*_columns(view.table), *((name, *rest) for name, rest in ADDED_COLUMNS.items())]
            yield TableEntry(view.name, doc, columns, _example(view.name, examples, naming), "")
        elif isinstance(view, View):
            yield TableEntry(view.name, view.doc, [], _example(view.name, examples, naming), inspect.cleandoc(view.sql))
        elif isinstance(view, Contribution):
            shared.setdefault(view.row.__table__, []).append(inspect.cleandoc(view.sql))
    for table, parts in shared.items():
        doc, example = (
            f"{table.doc}\n\nOther plugins add rows to this view too.",
            _example(table.name, examples, naming),
        )
        yield TableEntry(table.name, doc, _columns(table), example, "\nUNION ALL\n".join(parts))


def _example(name: str, examples: Rows, naming: Naming) -> str:
    """The row with the most to show. A seed is no decoded row."""
    rows = [row for row in examples.get(name, ()) if not is_seed(row, naming)]
    fullest = max(rows, key=lambda row: sum(value not in (None, []) for value in row.values()), default=None)
    return textwrap.dedent(snapshot_text({name: [fullest]}, naming).split("\n", 2)[2]).strip() if fullest else ""


def _picture(parser: Parser) -> str:
    if isinstance(parser, Select):
        topics = parser.anchor.written.arguments
        sql = Reference(f'"""\n{inspect.cleandoc(parser.sql)}\n"""')
        return to_source(Call("select", *topics, subject=parser.anchor.emitters, sql=sql))
    return parser.to_source(width=100)
