"""Plugins described for a terminal."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from sidx.chains.choosing import network_name
from sidx.cli.words import aligned, counted, indented

if TYPE_CHECKING:
    from sidx.language import Contracts, Protocol
    from sidx.language.rows import Table

MOST_LISTED = 10


def overview(protocols: Iterable["Protocol"]) -> list[str]:
    rows = [("name", "chain", "tables", "networks", "description")]
    for each in protocols:
        networks = ", ".join(map(network_name, each.networks)) or "-"
        rows.append((each.name, each.language.chain, str(len(each.tables)), networks, _summary(each.doc)))
    return aligned(rows)


def outline(protocol: "Protocol", passphrase: str) -> Iterator[str]:
    from sidx.language import View

    language = protocol.language
    network = passphrase if language.has_network(passphrase) else language.networks[0]
    yield f"{protocol.name}: {_summary(protocol.doc)}"
    if protocol.depends_on:
        yield from ("", f"Depends on {', '.join(protocol.depends_on)}")
    if protocol.roles:
        yield from ("", f"Contracts on {network_name(network)}")
    for role in protocol.roles.values():
        yield from _role(role, protocol.listed(role, network))
    for table in protocol.tables:
        yield from ("", *_table(table))
    for view in protocol.views:
        yield ""
        if isinstance(view, View):
            yield f"{view.name} (view): {_summary(view.doc)}"
        else:
            yield f"{view.row.__table__.name} (view, shared with other plugins): {_summary(view.row.__table__.doc)}"
    if protocol.tables:
        yield from ("", f"Every table also has {', '.join(language.naming.position)}, version.")


def _role(role: "Contracts", listed: dict[str, str]) -> Iterator[str]:
    members = [counted(len(listed), "listed contract"), *role.unlisted_members]
    yield f"  {role.name}: {', and '.join(members)}"
    rows = [(version, contract) for contract, version in listed.items()][:MOST_LISTED]
    if len(listed) > MOST_LISTED:
        rows.append(("", f"and {len(listed) - MOST_LISTED:,} more"))
    rows += [(version, f"wasm {digest}") for digest, version in role.wasm.items()]
    yield from indented(indented(aligned(rows)))


def _table(table: "Table") -> Iterator[str]:
    yield f"{table.name}: {_summary(table.doc)}"
    yield from indented(aligned((column.name, column.sql_type, _summary(column.doc)) for column in table.stored))


def _summary(doc: str) -> str:
    return " ".join(doc.strip().split("\n\n")[0].split())
