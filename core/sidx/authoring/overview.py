"""`sidx inspect` with no contract: the busiest ones, or what an account did."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sidx.authoring.matching import Matcher
from sidx.authoring.sampling import Missing, missing_of, rows_of, selected, selected_in_base
from sidx.authoring.toolkits import Account, toolkit_of
from sidx.compiler.inputs import has_head
from sidx.database import quote
from sidx.lake.state import Lake
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored
from sidx.language.steps import Input
from sidx.store import Store
from sidx.store.schema import table_names
from sidx_decoders.sql.expr import all_of, name

MOST_CONTRACTS = 20

_ACTIVITY = "account_activity"


@dataclass(frozen=True)
class BusyContract:
    contract: str
    calls: int
    """At any depth, failed ones too."""
    events: int
    storage_changes: int
    claims: dict[str, str] = field(default_factory=dict)
    """Its role, by plugin."""


@dataclass(frozen=True)
class Overview:
    contracts: list[BusyContract]
    """Those with the most calls, and then the most events."""
    total: int
    """The number of all contracts."""
    missing: list[Missing]


def overview(db: Store, protocols: Iterable[Protocol]) -> Overview:
    toolkit, lake = toolkit_of(db.chain.name), Lake.read(db)
    inputs = toolkit.language.vocabulary(db.passphrase).inputs
    selects = []
    for kind, table in inputs.items():
        columns = f"toString(contract_id) AS id, {kind:d} AS kind"
        wanted = lake, table.table, columns, toolkit.is_inner_call if kind == Input.INVOCATION else "1"
        selects += selected(*wanted) + selected_in_base(*wanted)
    tallies = f"countIf(kind IN ({Input.CALL.value}, {Input.INVOCATION.value})) AS calls, "
    tallies += f"countIf(kind = {Input.EVENT.value}) AS events, countIf(kind = {Input.STORAGE.value}) AS changes"
    ranked = f"GROUP BY id ORDER BY calls DESC, events DESC, changes DESC, id LIMIT {MOST_CONTRACTS}"
    rows = rows_of(db, f"SELECT id, {tallies}, count() OVER () FROM {{}} WHERE id != '' {ranked}", selects)
    busiest = {row[0]: BusyContract(*row[:-1]) for row in rows}
    for protocol in protocols if busiest else ():
        if protocol.language.chain == db.chain.name and protocol.parsers:
            _add_claims(busiest, Matcher(db, protocol))
    missing = missing_of(db, toolkit.language.datasets.values())
    return Overview(list(busiest.values()), rows[0][-1] if rows else 0, missing)


def _add_claims(busiest: dict[str, BusyContract], matcher: Matcher) -> None:
    """A role that takes any contract claims those that emit an event of one of its names."""
    roles = {contract: matcher.members[contract].role for contract in busiest if contract in matcher.members}
    for role in (role for role in matcher.protocol.roles.values() if role.any_contract):
        own = [step for step in matcher.steps if step.input is Input.EVENT and role.name in step.emitters.role_names]
        if steps := [step for step in own if step.into is not Ignored]:
            events = matcher.scope.source({Input.EVENT: all_of(name("contract_id").is_in(busiest), has_head(steps, 0))})
            rows = matcher.db.rows(f"SELECT DISTINCT contract_id FROM ({events})")
            roles = {contract: role.name for (contract,) in rows} | roles
    for contract, role_name in roles.items():
        busiest[contract].claims[matcher.protocol.name] = role_name


def account_of(db: Store, address: str) -> Account:
    toolkit = toolkit_of(db.chain.name)
    found = toolkit.account(db, address)
    rows = []
    if _ACTIVITY in table_names(db):
        rows = db.rows(
            f"SELECT concat(`table`, ', as ', role) AS label, count() AS n FROM {_ACTIVITY} "
            f"WHERE account = {quote(address)} AND protocol != 'lake' GROUP BY label ORDER BY n DESC, label"
        )
    return replace(found, protocols=dict(rows), missing=missing_of(db, toolkit.account_datasets))
