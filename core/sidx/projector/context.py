"""Works out a plugin's context: who is watched, with which version at each position, and what lookups find."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from itertools import filterfalse
from typing import Any, Generic, NamedTuple, TypeVar

from sidx.chain import CodeHistory
from sidx.compiler.context import EITHER, START, UNKNOWN, UNLISTED, Context, Member, lookup_name
from sidx.compiler.lookups import answers_sql, seed_queries
from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.reading import Outcome
from sidx.compiler.schema import select_list
from sidx.database import quote, quote_all
from sidx.lake.coverage import Coverage, silences
from sidx.lake.state import Lake
from sidx.language import Column, Contracts, Lookup, Protocol
from sidx.language.rows import table_of
from sidx.ranges import Ownership, Spans, changes_in, remove_rows
from sidx.store import Store
from sidx.store.schema import table_names
from sidx_decoders.sql.expr import identifier
from sidx_templates import render

Key = TypeVar("Key")
Found = TypeVar("Found")
Rows = Callable[[str], list[tuple[Any, ...]]]

Ground = Enum("Ground", "LISTED DISCOVERED CODE")
"""Why a contract is a member. Anyone may be behind the last two, and may have changed the code since."""


class Discovery(NamedTuple):
    """Contracts that the decoded rows of one contract name."""

    role: str
    children: tuple[str, ...]
    parent: str
    parent_version: str | None


class Contexts:
    """The contexts that commits name. Each is stored once, before the first commit that names it."""

    def __init__(self, db: Store) -> None:
        self._db = db
        self._known: dict[str, Context] = {}
        self._saved = ""
        self._lists: set[tuple[str, str]] = set()
        self._storing = threading.Lock()

    def save(self, context: Context) -> None:
        if context.digest != self._saved:
            self._store(context)
            # A live run would otherwise hold every context that it ever had.
            self._saved, self._known = context.digest, {context.digest: context} | dict(list(self._known.items())[:1])

    def restore(self, in_use: Iterable[str]) -> None:
        """Another writer may have deleted one while a commit that names it was under way.

        This one would not notice, since it remembers the context, but an audit would find that commit stale.
        """
        for digest in self._known.keys() & in_use:
            self._store(self._known[digest])

    def _store(self, context: Context) -> None:
        if not self._db.rows(f"SELECT 1 FROM _contexts WHERE digest = {quote(context.digest)} LIMIT 1"):
            self._db.command(f"INSERT INTO _contexts FORMAT TabSeparatedRaw\n{context.digest}\t{context.as_json}")

    def load(self, digest: str) -> Context | None:
        """None if it was lost with a damaged part, or collected while a commit that names it was under way."""
        if digest not in self._known:
            for (body,) in self._db.rows(f"SELECT body FROM _contexts WHERE digest = {quote(digest)} LIMIT 1"):
                self._known[digest] = Context.from_json(body)
        return self._known.get(digest)

    def store_list(self, context: Context, text: bytes) -> str:
        """Store a long list of a context's statements, and return its digest."""
        import pyarrow

        digest = hashlib.sha256(text).hexdigest()[:32]
        with self._storing:
            if (digest, context.digest) not in self._lists:
                if not self._lists:
                    self._db.command(render("ddl/lists.sql.j2", engine_prefix=self._db.engine_prefix))
                own = f"digest = {quote(digest)} AND context = {quote(context.digest)}"
                if not self._db.rows(f"SELECT 1 FROM _lists WHERE {own}"):
                    self._db.insert(
                        "_lists", pyarrow.table({"digest": [digest], "context": [context.digest], "items": [text]})
                    )
                self._lists = {each for each in self._lists if each[1] == context.digest} | {(digest, context.digest)}
        return digest

    def doubt_lists(self) -> None:
        """After a failed statement, since another writer may have deleted its lists."""
        self._lists = set()

    def forget(self, digests: Iterable[str]) -> None:
        if digests := sorted(digests):
            self._known = {digest: context for digest, context in self._known.items() if digest not in digests}
            remove_rows(self._db, "_contexts", f"digest IN {quote_all(digests)}")
            if "_lists" in table_names(self._db):
                remove_rows(self._db, "_lists", f"context IN {quote_all(digests)}")


class _Tailed(Generic[Key, Found]):
    """What a query found in a table. While the table only grows, a live writer reads just the new rows."""

    def __init__(self) -> None:
        self._owners = Ownership()
        self._found: dict[Key, Found] | None = None

    def read(self, owners: Ownership, query: Callable[[Ownership, bool], dict[Key, Found]]) -> dict[Key, Found]:
        """The same object as before, if nothing has changed."""
        added = owners.beyond(self._owners)
        if self._found is None or added is None:
            self._found = query(owners, True)
        elif owners.rows != self._owners.rows:
            self._found = self._found | query(added, False)
        self._owners = owners
        return self._found


class Resolver:
    """Keep one for a live run: it reads only what the new ledgers may have changed."""

    def __init__(self, db: Store, plan: Plan) -> None:
        self._db, self._plan, self._roles = db, plan, plan.protocol.roles
        self._declared = Context.declared(plan.protocol, plan.passphrase).members
        self._discovered: dict[tuple[str, Column], _Tailed[Discovery, None]] = {}
        self._answered: dict[str, _Tailed[str, str]] = {}
        self._code_owners = Ownership()
        self._code_bases: list[Ownership] = []
        self._running: dict[str, Member] = {}
        self._histories: dict[str, CodeHistory] = {}
        self._sources: list[object] = []
        self._latest = Context()

    def resolve(self, lake: Lake, owners: Mapping[Output, Ownership], shared_rows: Rows) -> Context:
        """`shared_rows` runs a query that other plugins ask too."""
        self._follow_code(lake, shared_rows)
        found = [
            self._discoveries(role.name, column, owners)
            for role in self._roles.values()
            for column in role.discovered_by
        ]
        lookups = {lookup_name(lookup): lookup for table in self._plan.protocol.tables for lookup in table.lookups}
        answers = {name: self._answers(lookup, owners) for name, lookup in lookups.items()}
        sources = [self._running, *found, *answers.values()]
        if list(map(id, sources)) != list(map(id, self._sources)):
            discoveries = [discovery for each in found for discovery in each]
            members = reachable(self._plan.protocol, self._running | self._declared, discoveries)
            members |= self._versioned(members, discoveries, lake)
            context = Context({contract: members[contract] for contract in sorted(members)}, answers)
            # The same object keeps its digest, which is costly to compute.
            self._latest, self._sources = self._latest if context == self._latest else context, sources
        return self._latest

    def _follow_code(self, lake: Lake, shared_rows: Rows) -> None:
        """Forget what is known of contracts' code, as far as the lake may have news of it."""
        if not (roles := [role for role in self._roles.values() if role.wasm]):
            return
        code = self._db.chain.code
        owners, bases = lake.inputs(code.tables), [lake.base_owners(table) for table in code.tables]
        bases += silences(lake).values()
        news = self._news(lake, owners.beyond(self._code_owners), shared_rows) if bases == self._code_bases else None
        if news is None:
            self._histories = {}
            self._running = {
                contract: Member.always(role.name, UNKNOWN)
                for role in reversed(roles)
                if role.members_by_wasm
                for contract in code.running(self._db, lake, role.wasm)
            }
        for contract in news or ():
            del self._histories[contract]
        if news != set():
            self._sources = []
        self._code_owners, self._code_bases = owners, bases

    def _news(self, lake: Lake, added: Ownership | None, shared_rows: Rows) -> set[str] | None:
        """The members of whose code the added ledgers tell something new. None if that may be any contract."""
        if not added:
            return None if added is None else set()
        joined = Spans.between(self._code_owners.spans.last, added.spans.last) - lake.readable.complete
        if joined and joined - Coverage(self._db, lake.within(joined)).of_all(self._histories):
            return None
        joining = {digest for role in self._roles.values() if role.members_by_wasm for digest in role.wasm}
        news, query = set(), self._db.chain.code.news_sql(lake.within(added.spans))
        for contract, digest, is_shared, is_change in shared_rows(query):
            # A change to no hash may be one to a reference, which names the code.
            may_join = digest in joining or (joining and is_change and digest is None)
            if is_shared or (may_join and contract not in self._running):
                return None
            history = self._histories.get(contract)
            if history is not None and (is_change or (history[-1][1] if history else set()) != {digest} - {None}):
                news.add(contract)
        return news

    def _versioned(self, everyone: dict[str, Member], discoveries: list[Discovery], lake: Lake) -> dict[str, Member]:
        """Those whose role lists code."""
        roles = {name: role for name, role in self._roles.items() if role.wasm}
        members = {key: member for key, member in everyone.items() if member.role in roles} if roles else {}
        if unread := [key for key in members if key not in self._histories]:
            self._histories |= {contract: [] for contract in unread}
            self._histories |= self._db.chain.code.histories(self._db, lake, unread)
        named = {
            (child, found.role)
            for found in discoveries
            if self._running and found.parent in everyone
            for child in self._running.keys() & found.children
        }

        def versioned(contract: str, member: Member) -> Member:
            is_by_code = contract in self._running and (contract, member.role) not in named
            if not (is_by_code or self._histories.get(contract)):
                return member
            ground = Ground.LISTED if contract in self._declared else Ground.CODE if is_by_code else Ground.DISCOVERED
            return with_history(member, roles[member.role], self._histories[contract], ground)

        return {key: versioned(key, member) for key, member in members.items()}

    def _discoveries(self, role: str, column: Column, owners: Mapping[Output, Ownership]) -> dict[Discovery, None]:
        target = self._plan.target(table_of(column))
        child = identifier(column.name)
        child = f"arrayJoin(arrayFlatten({child}))" if column.depth else child

        def query(read: Ownership, _: bool) -> dict[Discovery, None]:
            if not read.rows:
                return {}
            parent = target.naming.name("contract_id")
            rows = self._db.rows(
                f"SELECT arraySort(groupUniqArray({child})), {parent}, version FROM ({_visible(target, read)}) "
                f"GROUP BY {parent}, version"
            )
            is_contract = self._db.chain.is_contract
            return {Discovery(role, tuple(filter(is_contract, children)), *rest): None for children, *rest in rows}

        return self._discovered.setdefault((role, column), _Tailed()).read(owners[target], query)

    def _answers(self, lookup: Lookup, owners: Mapping[Output, Ownership]) -> dict[str, str]:
        target = self._plan.target(table_of(lookup.source))

        def query(read: Ownership, is_whole: bool) -> dict[str, str]:
            sources = [_visible(target, read)] if read.rows else []
            if is_whole:
                sources += [sql for _, sql in seed_queries(self._plan, target)]
            answers = answers_sql(lookup, " UNION ALL ".join(sources), target.naming)
            rows = self._db.rows(answers, binary=True) if sources else []
            return {key.decode("latin-1"): value.decode("latin-1") for key, value in rows}

        return self._answered.setdefault(lookup_name(lookup), _Tailed()).read(owners[target], query)


def _visible(target: Target, owners: Ownership) -> str:
    return (
        f"SELECT {select_list(target)} FROM {target.storage} WHERE {owners.sql_filter()} AND _outcome = {Outcome.ROW}"
    )


def reachable(protocol: Protocol, roots: Mapping[str, Member], discoveries: Iterable[Discovery]) -> dict[str, Member]:
    """Members are found from the declared ones outwards, so that rows left by a former member keep nobody in.

    A contract has one role: the one that lists it, else the first declared of those that discover it soonest.
    """
    members, order = dict(roots), list(protocol.roles)
    pending = sorted(discoveries, key=lambda found: order.index(found.role))
    is_open = any(role.any_contract for role in protocol.roles.values())
    while ready := [found for found in pending if found.parent in members or is_open]:
        pending = [found for found in pending if found.parent not in members and not is_open]
        new: dict[str, Member] = {}
        for found in ready:
            own = _inheriting(protocol.roles[found.role], found.parent_version)
            for child in filterfalse(members.__contains__, found.children):
                # Factories of different versions leave it open which one their common child has.
                if (earlier := new.setdefault(child, own)) != own and earlier.role == own.role:
                    new[child] = Member.always(own.role, UNKNOWN)
        members |= new
    return members


def _inheriting(role: Contracts, version: str | None) -> Member:
    return Member.always(role.name, version if role.immutable and version and version in role.versions else UNKNOWN)


def with_history(member: Member, role: Contracts, history: CodeHistory, ground: Ground) -> Member:
    """A hash that the lake knows decides the version. Elsewhere the member keeps the one it came with, if it may.

    A member by its code alone is one only where that code is proven, and none that anyone can deploy is trusted again
    after it was last seen to run unlisted code.
    """
    assumed = UNLISTED if ground is Ground.CODE else member.timeline[0][1]
    unlisted = UNKNOWN if role.by_shape and ground is not Ground.CODE else UNLISTED
    steps = [(START, assumed)]
    for position, hashes in history:
        before = steps[-1][1]
        if hashes:
            version = (
                EITHER.join(sorted({role.wasm[each] for each in hashes})) if hashes <= role.wasm.keys() else unlisted
            )
        elif ground is Ground.CODE:
            version = before if role.immutable else UNLISTED
        else:
            version = before if before == UNLISTED and ground is Ground.DISCOVERED else assumed
        steps.append((position, version))
    return Member(member.role, tuple(changes_in(steps)))
