"""What the parsers of a group make of one input, and how their answers become one."""

from dataclasses import dataclass
from enum import IntEnum
from functools import reduce

from sidx.compiler.inputs import POSITION, POSSIBLE
from sidx.compiler.plan import Group, Plan
from sidx.language.steps import Parser, Step
from sidx_decoders.patterns import Value, Values, choose_values
from sidx_decoders.sql.expr import NULL, TRUE, Expr, all_of, any_of, call, cast, choose, for_small_inputs, name, when
from sidx_decoders.sql.query import Select, passed_on


class Outcome(IntEnum):
    """Every input that a parser recognises is stored with one. Views show the first; the last three are failures."""

    ROW = 0
    NO_ROW = 1
    AMBIGUOUS_VERSION = 2
    UNEQUAL_LISTS = 3
    NULL_IN_REQUIRED_COLUMN = 4


class Misfit(IntEnum):
    """The further outcomes under a `Latest` view of storage, where an entry that no parser fits leaves a row too."""

    WRONG_SHAPE = 5
    UNKNOWN_WASM = 6


OUTCOME = name("_outcome")


@dataclass(frozen=True)
class Answer:
    """One parser's answer."""

    fits: Expr
    mask: int
    values: Values
    claims: Expr
    """The `_index` of every input that went into the row."""


@dataclass(frozen=True)
class Reading:
    """A group's parsers, applied to an input or to the inputs around an anchor."""

    position: dict[str, Expr]
    possible: Expr
    answers: list[Answer]
    rivals: list[tuple[Expr, int]]


@dataclass(frozen=True)
class Verdict:
    fits: Expr
    versions: Expr
    is_ambiguous: Expr
    values: Values
    claims: Expr


def step_fits(plan: Plan, step: Step) -> Expr:
    return all_of(POSSIBLE.shares_bits(plan.mask(step.emitters)), step.fits)


def sized(rows: Select, group: Group) -> Select:
    """The query, with less to plan if the group's inputs are all small."""
    return rows.rewritten(for_small_inputs) if group.is_small else rows


def with_vacancies(parser: Parser, found: Values) -> Values:
    """The values in the order of the steps. Those of a vacant slot are NULL, or an empty list."""
    values: Values = {}
    for slot in parser.slots:
        for step in slot.steps:
            for column, value in step.values().items():
                lists = (step, *value.lists) if slot.is_repeated else value.lists
                nothing = cast([] if lists else None, "Array(" * len(lists) + column.item.sql_type + ")" * len(lists))
                values[column] = found.get(column) or Value(nothing, lists)
    return values


def read_alone(plan: Plan, group: Group) -> Reading:
    def answer(parser: Parser) -> Answer:
        step = parser.anchor
        values = with_vacancies(parser, step.values(plan.passphrase))
        return Answer(step_fits(plan, step), plan.mask(step.emitters), values, call("array", name("_index")))

    answers = [answer(parser) for parser in group.parsers]
    rivals = [(step_fits(plan, rival), plan.mask(rival.emitters)) for rival in group.rivals]
    return Reading(passed_on(*POSITION), POSSIBLE, answers, rivals)


def decide(reading: Reading) -> Verdict:
    """The first parser that fits wins, unless one of another possible version fits too and disagrees."""

    def covered(fits: Expr, mask: int) -> Expr:
        return when(fits, call("bitAnd", reading.possible, mask), 0)

    answers = reading.answers
    conditions = [answer.fits for answer in answers]
    # Only inputs that fit become rows, so a parser that stands alone fits them all.
    versions, contenders = covered(answers[0].fits if answers[1:] else TRUE, answers[0].mask), []
    for number, answer in enumerate(answers[1:], 1):
        widened = call("bitOr", versions, covered(answer.fits, answer.mask))
        if any(answer.mask & ~earlier.mask for earlier in answers[:number]):
            contenders.append((widened.ne(versions), answer.values))
        versions = widened
    values, is_ambiguous = _reconcile(choose_values(conditions, [answer.values for answer in answers]), contenders)
    if reading.rivals:
        with_rivals = reduce(lambda bits, rival: call("bitOr", bits, covered(*rival)), reading.rivals, versions)
        is_ambiguous = any_of(is_ambiguous, with_rivals.ne(versions))
    claims = choose([(answer.fits, answer.claims) for answer in answers[:-1]], answers[-1].claims)
    return Verdict(any_of(*conditions), versions, is_ambiguous, values, claims)


def _reconcile(values: Values, contenders: list[tuple[Expr, Values]]) -> tuple[Values, Expr]:
    """NULL where versions differ on a column that allows it, and whether they differ on one that does not."""
    reconciled, disputes = {}, []
    for column, value in values.items():
        others = [
            (contends, theirs[column].expr if column in theirs else column.absent) for contends, theirs in contenders
        ]
        differs = any_of(
            *(all_of(contends, differ(value.expr, other)) for contends, other in others if other is not value.expr)
        )
        if column.optional and not value.lists:
            reconciled[column] = Value(when(differs, NULL, value.expr))
        else:
            reconciled[column] = value
            disputes.append(differs)
    return reconciled, any_of(*disputes)


def differ(first: Expr, second: Expr) -> Expr:
    """As text, so that NULL differs from a value, also inside an array."""
    return call("toString", call("tuple", first)).ne(call("toString", call("tuple", second)))
