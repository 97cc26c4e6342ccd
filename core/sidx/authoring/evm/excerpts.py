"""Inputs from the lake, written as recordings that `sidx ingest` reads."""

import json
from collections.abc import Iterable, Iterator

from sidx.authoring.events import Event, rebuilt
from sidx.authoring.matching import Matcher
from sidx.language.steps import Input
from sidx.testing import evm
from sidx.testing.evm.effects import Frame
from sidx.testing.kits import kit_of

FOLDER = "captured"
_METHODS = ("eth_getBlockByNumber", "eth_getBlockReceipts", "trace_block")
"""All that a plugin can read."""


def recordings(blocks: Iterable[evm.Block]) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each file."""
    for block in blocks:
        for method in _METHODS:
            yield f"{block.number}.{method}.json", json.dumps(block.replies[method], indent=1).encode() + b"\n"


def fixture_files(matcher: Matcher, inputs: list[Event]) -> Iterator[tuple[str, bytes]]:
    """A part of a real block would fail its proofs, so blocks are built around the inputs."""
    fits = matcher.fits(inputs)
    kept = [event for event in inputs if event.input is Input.EVENT or fits[event]]
    for name, content in recordings(rebuilt(kept, kit_of("evm"), matcher.db.passphrase, _transaction)):
        yield f"{FOLDER}/{name}", content


def _transaction(inputs: list[Event]) -> evm.Transaction:
    """The transaction's own call is also its first invocation, and only that has what it returned."""
    logs = [evm.raw_log(each.contract_id, *each.topics, data=each.body) for each in inputs if each.input is Input.EVENT]
    calls = [event for event in inputs if event.input is not Input.EVENT]
    inner = [evm.call(_caller(event), inside=[_call(event)]) for event in calls if event.event_index]
    if own := [event for event in calls if not event.event_index]:
        first = max(own, key=lambda event: event.input)
        return evm.transaction(_call(first), *logs, *inner, sender=_caller(first))
    return evm.transaction(evm.call(evm.contract("router")), *logs, *inner)


def _caller(call: Event) -> str:
    return f"0x{call.topics[1][-20:].hex()}"


def _call(event: Event) -> Frame:
    selector, _, value = event.topics
    return evm.call(event.contract_id, selector + event.body, returns=event.before, value=int.from_bytes(value))
