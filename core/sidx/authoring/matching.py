"""A plugin held against the lake without writing anything: who its members are, and what its compiled SQL fits."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

from sidx.authoring.events import LEADING_TOPICS, Event, read_events
from sidx.compiler.inputs import INDEX_BITS, INDEX_MARKS, POSITION, Scope
from sidx.language.protocol import Protocol
from sidx.language.steps import Input, Parser, Step
from sidx.projector.releases import plan_for
from sidx.projector.state import read_state
from sidx.ranges.positions import TOID, ledger_of
from sidx.store import Store
from sidx_decoders.sql.expr import Expr, any_of, call, name, quote
from sidx_decoders.sql.query import passed_on
from sidx_decoders.sql.render import UNMERGED, expression, select

Fits = dict[Event, list[Step]]


class Matcher:
    def __init__(self, db: Store, protocol: Protocol) -> None:
        self.db, self.protocol, self.plan = db, protocol, plan_for(db, protocol)
        [state] = read_state(db, [self.plan])
        self.lake, self.owners, self._state = state.lake, state.owners, state
        self.scope = Scope(self.plan, state.context, self.lake.with_kept())
        self.members = self.scope.context.members
        self._shaped: Fits = {}

    @cached_property
    def steps(self) -> list[Step]:
        return list(dict.fromkeys(step for parser in self.protocol.parsers for step in _steps_of(parser)))

    @cached_property
    def columns(self) -> dict[str, Expr]:
        """Those of `source`, for a SELECT that passes them on."""
        own = self.plan.vocabulary.inputs[Input.EVENT].columns
        return passed_on(*POSITION, *own, "topics_xdr", "_index", "_input", "_possible")

    @property
    def may_lack_members(self) -> bool:
        """Whether contracts are discovered by tables that have not caught up with the lake."""
        discovers = any(role.discovered_by for role in self.protocol.roles.values())
        return discovers and any(
            self.lake.headers.spans - self.owners[table].spans for table in self.plan.context_targets
        )

    @cached_property
    def source(self) -> str:
        """Every event of a member, and whatever else a step may fit."""
        conditions = self.scope.may_fit(self.steps, leading=1)
        others = [conditions[Input.EVENT]] if Input.EVENT in conditions else []
        conditions |= {Input.EVENT: any_of(self.scope.watched(self.protocol.roles), *others)}
        return self.inputs(conditions, with_base=True)

    def inputs(self, conditions: dict[Input, Expr], with_base: bool = False) -> str:
        source = self.scope.source(conditions, keeps_topics=True)
        entries = with_base and Input.STORAGE in conditions and self.base_entries(conditions[Input.STORAGE])
        return f"SELECT * FROM ({source}) UNION ALL {entries}" if entries else source

    def base_entries(self, condition: Expr) -> str | None:
        """The entries of the base of state whose last change the lake lacks, as creations. None without a base."""
        if not self.lake.base_owners(table := self.plan.vocabulary.inputs[Input.STORAGE].table):
            return None
        context = replace(self._state, reads_base=True).seen(self.scope.context)
        scope = Scope(self.plan, context, self.lake.with_base())
        entries = scope.source({Input.STORAGE: condition}, keeps_topics=True)
        # The base's entries of one ledger all have one position.
        index = f"cityHash64(contract_id, topic_0_xdr) % {1 << INDEX_BITS}"
        apart = f"toUInt32({index}) AS event_index, "
        apart += f"toUInt32({index} + {INDEX_MARKS[Input.STORAGE] << INDEX_BITS}) AS _index"
        held = self.lake.beyond_base | self.lake.owners(table).complete
        return f"SELECT * REPLACE ({apart}) FROM ({entries}) WHERE NOT ({held.sql_filter()})"

    def in_operations(self, operations: Collection[int]) -> list[Event]:
        if not operations:
            return []
        ledgers = sorted({ledger_of(operation) for operation in operations})
        condition = f"ledger IN {ledgers} AND {expression(TOID)} IN {sorted(operations)}"
        return list(read_events(self.db, self.source, condition).values())

    def fits(self, events: Iterable[Event]) -> Fits:
        return self.admitted(self.shaped(events))

    def shaped(self, events: Iterable[Event]) -> Fits:
        """The steps whose shape each event has, whoever emitted it."""
        listed = list(dict.fromkeys(events))
        self._shaped |= self._judged([event for event in listed if event not in self._shaped])
        return {event: self._shaped[event] for event in listed}

    def _judged(self, events: list[Event]) -> Fits:
        """Planning this statement can take half a second, so only steps of the right names are in it."""
        steps = [step for step in self.steps if any(_has_heads(step, event) for event in events)]
        if not steps:
            return {event: [] for event in events}
        columns = {"_number": name("_number"), "_fits": call("array", *(step.fits for step in steps))}
        return {
            events[number]: [step for step in compress(steps, answers) if step.input is events[number].input]
            for number, answers in self.db.rows(select(columns, _literal_source(events)), settings=UNMERGED)
        }

    def admitted(self, shaped: Fits) -> Fits:
        """Leaves the steps that are meant for the role and the version of each event's contract."""
        return {event: [step for step in steps if self.admits(step, event)] for event, steps in shaped.items()}

    def admits(self, step: Step, event: Event) -> bool:
        return bool(self.plan.mask(step.emitters) & event.possible)

    def parsers_of(self, steps: Collection[Step]) -> list[Parser]:
        return [parser for parser in self.protocol.parsers if any(step in steps for step in _steps_of(parser))]

    def describe(self, possible: int) -> str:
        """A role, with its version where that is known: `pool v2`."""
        found = [key for key, bit in self.plan.bits.items() if bit & possible]
        return " ".join(found[0] if len(found) == 1 else found[0][:1]).strip() if found else "unlisted code"


def _steps_of(parser: Parser) -> list[Step]:
    return [step for variant in parser.variants for step in variant.steps]


def required_steps(parser: Parser) -> list[Step]:
    return [slot.steps[0] for slot in parser.slots if not slot.is_optional]


def complete_operations(parser: Parser, fits: Fits) -> dict[int, int]:
    """The operations that hold every step which the parser requires, each with how many of its steps it holds."""
    held: dict[int, set[Step]] = defaultdict(set)
    for event, steps in fits.items():
        held[event.operation].update(steps)
    required = [set(required_steps(variant)) for variant in parser.variants]
    complete = {operation: steps for operation, steps in held.items() if any(each <= steps for each in required)}
    return {operation: len(steps.intersection(_steps_of(parser))) for operation, steps in complete.items()}


def _has_heads(step: Step, event: Event) -> bool:
    heads = zip(map(step.heads, range(2)), (*event.topics, None, None), strict=False)
    return step.input is event.input and all(listed is None or topic in listed for listed, topic in heads)


def _literal_source(events: Sequence[Event]) -> str:
    def row(number: int, event: Event) -> str:
        topics = [*(*event.topics, b"", b"", b"", b"")[:4], b"".join(event.topics[4:])]
        return (
            f"({number}, toUInt32({len(event.topics)}), {', '.join(map(quote, [*topics, event.body, event.before]))})"
        )

    names = ["_number", "topic_count", *LEADING_TOPICS, "later_topics_xdr", "body_xdr", "before_xdr"]
    columns = ", ".join(f"_row.{place} AS {column}" for place, column in enumerate(names, 1))
    rows = ", ".join(row(number, event) for number, event in enumerate(events))
    return f"SELECT {columns} FROM (SELECT arrayJoin([{rows}]) AS _row)"
