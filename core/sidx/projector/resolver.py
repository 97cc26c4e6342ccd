"""Works out a plugin's context from the lake and from its own tables."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from sidx.chains.stellar.code import IS_UPGRADE, CodeHistory, code_history, contracts_running
from sidx.compiler.context import UNKNOWN, Context, Member, lookup_name
from sidx.compiler.lookups import answers_sql, seed_queries
from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.schema import select_list
from sidx.database import Database
from sidx.lake.tables import EVENTS, VERSIONS, select_owned, with_kept
from sidx.language.rows import Lookup, table_of
from sidx.projector.members import Discovery, Ground, reachable, with_history
from sidx.ranges import Ownership, Spans
from sidx_decoders.sql.expr import identifier
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.scval.columns import Column

Key = TypeVar("Key")
Found = TypeVar("Found")


def growth(before: Ownership, now: Ownership) -> Ownership | None:
    """What was added after the last ledger of `before`; None if anything else changed."""
    if not before:
        return None
    known = Spans.between(last=before.spans.last)
    if [(span, commit.attempt) for span, commit in now.within(known)] != [(s, c.attempt) for s, c in before]:
        return None
    return now.within(now.spans - known)


class _Tailed(Generic[Key, Found]):
    """What a query found in a table. While the table only grows, a live writer reads just the new rows."""

    def __init__(self) -> None:
        self._owners = Ownership()
        self._found: dict[Key, Found] | None = None

    def read(self, owners: Ownership, query: Callable[[Ownership, bool], dict[Key, Found]]) -> dict[Key, Found]:
        added = growth(self._owners, owners)
        if self._found is None or added is None:
            self._found = query(owners, True)
        elif _rows(owners) != _rows(self._owners):
            self._found = self._found | query(added, False)
        self._owners = owners
        return self._found


def _rows(owners: Ownership) -> int:
    return sum(commit.rows for _, commit in owners)


class Resolver:
    def __init__(self, db: Database, plan: Plan) -> None:
        self._db, self._plan = db, plan
        self._declared = Context.declared(plan.protocol, plan.passphrase).members
        self._discovered: dict[tuple[str, Column], _Tailed[Discovery, None]] = {}
        self._answered: dict[str, _Tailed[str, str]] = {}
        self._lake = Ownership()
        self._running: dict[str, Member] = {}
        self._histories: dict[str, CodeHistory] = {}
        self.latest = Context()

    def resolve(self, lake: Ownership, owners: Mapping[Output, Ownership]) -> Context:
        protocol, lake = self._plan.protocol, with_kept(self._db, lake)
        self._follow_code(lake)
        discoveries = [
            found
            for role in protocol.roles.values()
            for column in role.discovered_by
            for found in self._discoveries(role.name, column, owners)
        ]
        members = reachable(protocol, self._running | self._declared, discoveries)
        lookups = {lookup_name(lookup): lookup for table in protocol.tables for lookup in table.lookups}
        context = Context(
            dict(sorted(self._versioned(members, discoveries, lake).items())),
            {name: self._answers(lookup, owners) for name, lookup in lookups.items()},
        )
        # The same object keeps its digest, which is costly to compute.
        self.latest = self.latest if context == self.latest else context
        return self.latest

    def _follow_code(self, lake: Ownership) -> None:
        """Forget what is known of contracts' code, unless the lake has only grown by ledgers with no news of it."""
        roles = [role for role in self._plan.protocol.roles.values() if role.wasm]
        if roles and not self._is_quiet(lake, growth(self._lake, lake)):
            self._histories = {}
            self._running = {
                contract: Member.always(role.name, UNKNOWN)
                for role in reversed(roles)
                if role.members_by_wasm
                for contract in contracts_running(self._db, lake, role.wasm)
            }
        self._lake = lake

    def _is_quiet(self, lake: Ownership, added: Ownership | None) -> bool:
        if not added:
            return added is not None
        if Spans.between(self._lake.spans.last, added.spans.last) - lake.complete:
            return False
        joining = {
            digest for role in self._plan.protocol.roles.values() if role.members_by_wasm for digest in role.wasm
        }
        sighted = "contract_id, wasm_hash, isNotNull(tag), previous_executable != executable"
        # An upgrade that its own operation undoes shows only in the events.
        sightings = self._db.rows(
            f"SELECT DISTINCT * FROM ({select_owned(VERSIONS, sighted, added)} "
            f"UNION ALL {select_owned(EVENTS, 'contract_id, NULL, 0, 1', added, IS_UPGRADE)})"
        )
        for contract, digest, is_tag, is_change in sightings:
            history = self._histories.get(contract)
            is_news = history is not None and (is_change or (history[-1][1] if history else set()) != {digest} - {None})
            if is_tag or is_news or (digest in joining and contract not in self._running):
                return False
            if joining and is_change and digest is None and contract not in self._running:
                return False  # It may now follow a tag that names the code.
        return True

    def _versioned(
        self, members: dict[str, Member], discoveries: list[Discovery], lake: Ownership
    ) -> dict[str, Member]:
        roles = self._plan.protocol.roles
        unread = [key for key, member in members.items() if roles[member.role].wasm and key not in self._histories]
        if unread:
            self._histories |= {contract: [] for contract in unread} | code_history(self._db, lake, unread)
        named = {(found.child, found.role) for found in discoveries if found.parent in members}

        def versioned(contract: str, member: Member) -> Member:
            is_by_code = contract in self._running and (contract, member.role) not in named
            ground = Ground.LISTED if contract in self._declared else Ground.CODE if is_by_code else Ground.DISCOVERED
            return with_history(member, roles[member.role], self._histories[contract], ground)

        return {key: versioned(key, member) if roles[member.role].wasm else member for key, member in members.items()}

    def _discoveries(self, role: str, column: Column, owners: Mapping[Output, Ownership]) -> list[Discovery]:
        target = self._plan.target(table_of(column))
        child = identifier(column.name)
        child = f"arrayJoin(arrayFlatten({child}))" if column.depth else child

        def query(read: Ownership, _: bool) -> dict[Discovery, None]:
            if not read:
                return {}
            rows = self._db.rows(f"SELECT DISTINCT {child}, contract_id, version FROM ({_visible(target, read)})")
            return {Discovery(role, *row): None for row in rows if (row[0] or "").startswith(strkey.CONTRACT.letter)}

        return list(self._discovered.setdefault((role, column), _Tailed()).read(owners[target], query))

    def _answers(self, lookup: Lookup, owners: Mapping[Output, Ownership]) -> dict[str, str]:
        target = self._plan.target(table_of(lookup.source))

        def query(read: Ownership, is_whole: bool) -> dict[str, str]:
            sources = [_visible(target, read)] if read else []
            if is_whole:
                sources += [sql for _, sql in seed_queries(self._plan, target)]
            rows = self._db.rows(answers_sql(lookup, " UNION ALL ".join(sources)), binary=True) if sources else []
            return {key.decode("latin-1"): value.decode("latin-1") for key, value in rows}

        return self._answered.setdefault(lookup_name(lookup), _Tailed()).read(owners[target], query)


def _visible(target: Target, owners: Ownership) -> str:
    return f"SELECT {select_list(target)} FROM {target.storage} WHERE {owners.sql_filter()} AND _outcome = 0"
