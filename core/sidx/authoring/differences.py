"""Says why an event fits no parser. The compiled SQL has decided that it does not: this only finds the words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sidx.authoring.events import Event
from sidx.authoring.matching import Matcher
from sidx.authoring.toolkits import Difference, toolkit_of, weight_of
from sidx.language.steps import Step

_UNEXPLAINED = Difference("values", "those that the parser allows", "others of the same types")


@dataclass(frozen=True)
class Closest:
    parser: str
    """Enough to find it in the declaration."""
    differences: list[str]


def closest(matcher: Matcher, event: Event, shaped: Sequence[Step]) -> Closest | None:
    """`shaped` are the steps that would fit, were the contract of their role and version."""
    steps = shaped or [step for step in matcher.steps if step.input is event.input]
    if not steps:
        return None
    return closest_of(matcher, event, steps, is_shaped=bool(shaped))


def closest_of(matcher: Matcher, event: Event, steps: Sequence[Step], is_shaped: bool = False) -> Closest:
    found = {step: list(_differences(matcher, step, event, is_shaped)) for step in steps}
    step = min(found, key=lambda step: weight_of(found[step]))
    return Closest(step.label, list(map(str, found[step])))


def _differences(matcher: Matcher, step: Step, event: Event, is_shaped: bool) -> Iterator[Difference]:
    if not matcher.admits(step, event):
        yield Difference("contract", str(step.emitters), matcher.describe(event.possible), 1.5)
    if not is_shaped:
        yield from toolkit_of(matcher.db.chain.name).differences(step, event) or [_UNEXPLAINED]
