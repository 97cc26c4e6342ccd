"""Which pairs of parsers count as overlapping."""

import pytest

from sidx import I128, U32, Address, Contracts, Each, Maybe, OrVoid, Protocol, Row, Sequence
from sidx.authoring.checking.overlaps import find_overlaps
from sidx.testing import builders as b


class One(Row, table="pairs_one"):
    n = I128(optional=True)


class Other(Row, table="pairs_other"):
    n = I128()


role = Contracts("role", wasm={"v1": [b.wasm_hash(1)], "v2": [b.wasm_hash(2)]})
v1, v2 = role.version("v1"), role.version("v2")
pair = Sequence(role.event("a", data=One.n), role.event("b"))


def shaped(data):
    return role.event("a", data=data)


CASES = {
    "the same twice": (shaped(One.n), shaped(One.n), [True]),
    "in two tables": (shaped(One.n), shaped(Other.n), [True]),
    "a version within the role": (v1.event("a", data=One.n), shaped(One.n), [True]),
    "an option": (shaped([U32, One.n]), shaped([U32, OrVoid(One.n)]), [True]),
    "an optional field": (shaped({"n": One.n}), shaped({"n": One.n, "m": Maybe(U32)}), [True]),
    "an open map": (shaped({"n": One.n, ...: ...}), shaped({"n": One.n, "m": U32}), [True]),
    "a step that hides its sequence": (shaped(One.n), pair, [True]),
    "a sequence before its fallback": (pair, shaped(One.n), []),
    "two versions": (v1.event("a", data=One.n), v2.event("a", data=One.n), []),
    "a later item differs": (shaped([One.n, U32]), shaped([One.n, Address]), []),
    "a later field differs": (shaped({"a": One.n, "b": U32}), shaped({"a": One.n, "c": U32}), []),
    "a list and a tuple": (shaped(Each(One.n)), shaped([One.n, Address]), []),
    "a table of items beside its event's": (shaped([One.n, ...]), shaped(Each(Other.n)), [False]),
    "ignored too": (shaped(One.n), role.ignore("a"), [False]),
}


@pytest.mark.parametrize(("first", "second", "faults"), CASES.values(), ids=CASES)
def test_overlap(first, second, faults):
    found = find_overlaps(Protocol("pairs", parsers=[first, second]))
    assert [overlap.is_fault for overlap in found] == faults
