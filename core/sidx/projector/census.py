"""A count of the inputs to decode. It sizes the chunks, and spares the statements that would find nothing."""

from collections import Counter
from typing import NamedTuple

from sidx.compiler.inputs import Scope, mapped
from sidx.compiler.plan import Group, Plan, Target
from sidx.database import Database
from sidx.language.steps import Input, Step
from sidx.projector.basis import FEW_LEDGERS
from sidx.ranges import Spans
from sidx_decoders.sql.expr import FALSE, any_of, name
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar.scval.containers import SMALL

CHUNK_INPUTS = 2_000_000
"""A commit for about so many inputs. Finding the failures among them takes memory for each."""

_SIZES = (
    "length(body_xdr), length(before_xdr), "
    "length(topic_0_xdr) + length(topic_1_xdr) + length(topic_2_xdr) + length(topic_3_xdr) + length(later_topics_xdr)"
)
_BUCKETS = 2000
_LARGEST_BUCKET = 1000
"""In ledgers. A chunk holds whole buckets, so on a long range they must not grow with it."""


class Kind(NamedTuple):
    input: int
    is_watched: bool
    possible: int
    heads: tuple[bytes | None, ...]
    """The first two topics, where a parser lists them."""
    may_be_large: bool


class Chunk(NamedTuple):
    spans: Spans
    counts: Counter[Kind]

    def fed(self, plan: Plan) -> dict[Target, list[Group]]:
        """The tables that may get a row, and their groups that may find one."""

        def is_present(step: Step) -> bool:
            return any(_may_fit(plan, step, kind) for kind in self.counts)

        is_small = not any(kind.may_be_large for kind in self.counts)

        def narrowed(target: Target) -> list[Group]:
            return [each for group in target.groups if (each := group.narrowed(is_present, is_small))]

        return {target: groups for target in plan.targets if (groups := narrowed(target))}

    def watched(self, plan: Plan) -> int:
        """How many inputs are failures unless a table accounts for them, at most."""
        inputs = {Input.EVENT} | {step.input for step in plan.anchors}
        return sum(count for kind, count in self.counts.items() if kind.is_watched and kind.input in inputs)


def _may_fit(plan: Plan, step: Step, kind: Kind) -> bool:
    has_heads = all(head in (step.heads(position) or [head]) for position, head in enumerate(kind.heads))
    return has_heads and step.input == kind.input and bool(plan.mask(step.emitters) & kind.possible)


def take_census(db: Database, scope: Scope, spans: Spans, steps: list[Step], with_watched: bool) -> list[Chunk]:
    """Cuts `spans` into chunks. Counts what the steps may fit and, if asked, every event of a member."""
    if not scope.context.members and not scope.plan.strangers:
        return [Chunk(spans, Counter())]
    heads = [
        [None, *dict.fromkeys(head for step in steps for head in step.heads(position) or ())] for position in (0, 1)
    ]
    numbers = [
        expression(mapped(name(f"topic_{position}_xdr"), {head: number for number, head in enumerate(listed) if head}))
        for position, listed in enumerate(heads)
    ]
    conditions, watched = scope.may_fit(steps, leading=1), scope.watched(scope.plan.protocol.roles)
    if with_watched:
        strangers = conditions.get(Input.EVENT, FALSE) if scope.plan.strangers else FALSE
        conditions[Input.EVENT] = any_of(watched, strangers)
    is_member = expression(watched) if scope.plan.strangers else "true"
    size = min(1 + (spans.last - spans.first) // _BUCKETS, _LARGEST_BUCKET)
    # On a few ledgers, reading the sizes is cheaper than planning for large values.
    is_large = f"greatest({_SIZES}) > {SMALL}" if spans.count <= FEW_LEDGERS else "true"
    buckets: dict[int, Counter[Kind]] = {}
    for bucket, kind, is_watched, possible, first, second, may_be_large, count in db.rows(
        f"SELECT intDiv(ledger, {size}) AS _bucket, _input, {is_member} AS _is_watched, _possible, "
        f"{numbers[0]} AS _first, {numbers[1]} AS _second, {is_large} AS _is_large, count() "
        f"FROM ({scope.source(conditions)}) GROUP BY ALL ORDER BY _bucket"
    ):
        found = Kind(kind, bool(is_watched), possible, (heads[0][first], heads[1][second]), bool(may_be_large))
        buckets.setdefault(bucket * size, Counter())[found] += count
    batches = spans.batches({first: counts.total() for first, counts in buckets.items()}, CHUNK_INPUTS)
    return [Chunk(piece, sum(map(buckets.__getitem__, firsts), Counter[Kind]())) for piece, firsts in batches]
