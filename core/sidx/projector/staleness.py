"""Which decoded ledgers no longer follow from the lake and the context as they are now."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

from sidx.compiler.context import Context, Member, lookup_name
from sidx.compiler.lookups import key_text
from sidx.compiler.plan import Output, Plan, Target
from sidx.database import Database, quote, quote_all
from sidx.projector.basis import inputs_sql
from sidx.ranges import LAST_LEDGER, Commit, Ownership, Span, Spans
from sidx.ranges.positions import ledger_of, toid_of
from sidx_decoders.sql.render import expression

_BUCKET = 1000
"""Within so many ledgers, all between a contract's first and last event count as touched."""


class Contexts:
    """The contexts that commits name. Each is stored once, before the first commit that names it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: dict[str, Context] = {}

    def save(self, context: Context) -> None:
        if context.digest not in self._known:
            self._db.command(f"INSERT INTO _contexts VALUES ({quote(context.digest)}, {quote(context.as_json)})")
            # A live run would otherwise hold every context that it ever had.
            self._known = {context.digest: context}

    def load(self, digest: str) -> Context | None:
        """None if it was lost with a damaged part."""
        if digest not in self._known:
            for (body,) in self._db.rows(f"SELECT body FROM _contexts WHERE digest = {quote(digest)} LIMIT 1"):
                self._known[digest] = Context.from_json(body)
        return self._known.get(digest)


class Staleness:
    def __init__(self, db: Database, plan: Plan, contexts: Contexts) -> None:
        self._db, self._plan, self._contexts = db, plan, contexts
        self._cleared: set[tuple[str, int, Span]] = set()
        self._cleared_for = ""

    def find(self, lake: Ownership, context: Context, owners: Mapping[Output, Ownership]) -> dict[Output, Spans]:
        if self._cleared_for != context.digest:
            self._cleared, self._cleared_for = set(), context.digest
        stale = {output: _replaced(owned, lake) for output, owned in owners.items()}
        doubted: dict[str, dict[Output, Ownership]] = {}
        for output, owned in owners.items():
            for digest, segments in self._doubted(output, owned.within(lake.spans - stale[output]), context).items():
                doubted.setdefault(digest, {})[output] = segments
        for digest, tables in doubted.items():
            old = self._contexts.load(digest)
            everything = {output: owned.spans for output, owned in tables.items()}
            for output, spans in (self._affected(old, context, lake, tables) if old else everything).items():
                stale[output] |= spans
                if not spans:
                    self._cleared |= {(output.dataset, commit.attempt, span) for span, commit in tables[output]}
        return stale

    def unaffected(self, lake: Ownership, context: Context, owners: Mapping[Output, Ownership]) -> set[Commit]:
        """The commits that name another context, though all that they own follows from this one too."""
        older = {
            output: owned.where(lambda commit: commit.context != context.digest) for output, owned in owners.items()
        }
        commits: set[Commit] = set()
        for output, stale in self.find(lake, context, older).items():
            in_doubt = older[output].within(older[output].spans - (lake.spans - stale) - lake.dropped)
            commits |= {commit for _, commit in older[output]} - {commit for _, commit in in_doubt}
        return commits

    def _doubted(self, output: Output, owned: Ownership, context: Context) -> dict[str, Ownership]:
        """The spans decoded under another context, by its digest, less those found unaffected before."""
        segments = [
            (span, commit)
            for span, commit in owned
            if commit.context != context.digest and (output.dataset, commit.attempt, span) not in self._cleared
        ]
        digests = {commit.context for _, commit in segments}
        return {digest: Ownership(each for each in segments if each[1].context == digest) for digest in digests}

    def _affected(
        self, old: Context, new: Context, lake: Ownership, tables: Mapping[Output, Ownership]
    ) -> dict[Output, Spans]:
        changes = {
            contract: _changed_ledgers(old.members.get(contract), new.members.get(contract))
            for contract in old.members.keys() | new.members.keys()
            if old.members.get(contract) != new.members.get(contract)
        }
        decoded = Spans.union(owned.spans for owned in tables.values())
        changes = {contract: spans for contract, spans in changes.items() if spans & decoded}
        pieces = [*changes.values(), *(owned.spans for owned in tables.values())]
        active = self._activity(list(changes), lake.within(decoded), pieces)
        strangers = {role.name for role in self._plan.protocol.roles.values() if role.any_contract}
        affected = {}
        for output, owned in tables.items():
            touched = [
                span
                for contract, spans in active.items()
                if output.roles
                & (strangers | {each.members[contract].role for each in (old, new) if contract in each.members})
                for span in spans & changes[contract]
            ]
            affected[output] = (Spans(touched) | self._looked_up(output, old, new, tables)) & owned.spans
        return affected

    def _activity(self, contracts: list[str], lake: Ownership, pieces: list[Spans]) -> dict[str, Spans]:
        """Where each contract has inputs.

        No bucket reaches over the edge of a piece. Otherwise an audit of all tables could find stale what a backfill,
        which looks at a few at a time, does not.
        """
        if not contracts or not lake:
            return {}
        edges = sorted({0, *(edge for spans in pieces for span in spans for edge in (span.first, span.last + 1))})
        rows = inputs_sql(self._plan, lake, f"contract_id IN {quote_all(contracts)}")
        found: dict[str, list[Span]] = {}
        for contract, first, last in self._db.rows(
            f"SELECT contract_id, min(ledger), max(ledger) FROM ({rows}) "
            f"GROUP BY contract_id, intDiv(ledger, {_BUCKET}), roundDown(toUInt64(ledger), {edges})"
        ):
            found.setdefault(contract, []).append(Span(first, last))
        return {contract: Spans(spans) for contract, spans in found.items()}

    def _looked_up(self, output: Output, old: Context, new: Context, tables: Mapping[Output, Ownership]) -> Spans:
        """Where rows asked for a key whose answer has changed. What a table refuses may change with it."""
        readers: Iterable[Output] = [output] if isinstance(output, Target) else self._plan.targets
        spans: list[Span] = []
        for reader in (reader for reader in readers if isinstance(reader, Target)):
            for lookup in reader.table.lookups:
                before, after = (context.lookups.get(lookup_name(lookup), {}) for context in (old, new))
                if keys := {key.encode("latin-1") for key, _ in before.items() ^ after.items()}:
                    asked = expression(key_text(lookup.keys.values()).is_in(sorted(keys)))
                    rows = self._db.rows(
                        f"SELECT min(ledger), max(ledger) FROM {reader.storage} "
                        f"WHERE {tables[output].spans.sql_filter()} AND {asked} GROUP BY intDiv(ledger, {_BUCKET})"
                    )
                    spans += [Span(*row) for row in rows]
        return Spans(spans)


def _replaced(owned: Ownership, lake: Ownership) -> Spans:
    """The ledgers whose owner in the lake is not the one that they were decoded from."""
    by_owner: dict[int, list[Span]] = {}
    for span, commit in lake:
        by_owner.setdefault(commit.attempt, []).append(span)
    sources = {attempt: Spans(spans) for attempt, spans in by_owner.items()}
    current = Spans(part for span, commit in owned for part in sources.get(commit.source_attempt, Spans()).clip(span))
    return (owned.spans & lake.spans) - current


def _changed_ledgers(old: Member | None, new: Member | None) -> Spans:
    if old is None or new is None or old.role != new.role:
        return Spans.between()

    def version_at(member: Member, position: tuple[int, int]) -> str:
        return next(version for since, version in reversed(member.timeline) if since <= position)

    edges = sorted({since for member in (old, new) for since, _ in member.timeline} | {(toid_of(LAST_LEDGER + 1), 0)})
    return Spans(
        Span(ledger_of(start[0]), ledger_of(end if place else end - 1))
        for start, (end, place) in pairwise(edges)
        if version_at(old, start) != version_at(new, start)
    )
