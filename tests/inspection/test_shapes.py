"""Shapes are inferred from a few events of each layout, and must hold for all of them."""

import pytest

from sidx.authoring.stellar.sampling import sample
from sidx.authoring.stellar.shapes import layouts
from sidx.authoring.stellar.shapes.inference import shapes_of
from sidx.chains.choosing import open_store
from sidx.ranges import Spans
from sidx.testing import builders as b
from sidx.testing import decode
from tests.support.bazaar import bazaar
from tests.support.maps import map_in_order

pytestmark = pytest.mark.slow

ALICE, VAULT = b.account("alice"), b.contract("vault")

# For each contract: the topics and data of its events, and the shapes to find with their counts.
CASES = {
    "a rare type of the same size, amid others": (
        [(["paid"], {"n": b.u64(n) if n != 3 else b.i64(n)}) for n in range(7)],
        {"event('paid', data={'n': U64})": 6, "event('paid', data={'n': I64})": 1},
    ),
    "a field renamed to a name of the same length": (
        [(["paid"], {key: 1}) for key in ("amount", "shares", "amount")],
        {"event('paid', data={'amount': I128})": 2, "event('paid', data={'shares': I128})": 1},
    ),
    "addresses of either kind in either order": (
        [(["moved", ALICE], [ALICE, VAULT]), (["moved", ALICE], [VAULT, ALICE]), (["moved", VAULT], [VAULT, VAULT])],
        {"event('moved', Address, data=[Address, Address])": 3},
    ),
    "lists of any length": (
        [(["batch"], [1] * length) for length in (2, 0, 5)],
        {"event('batch', data=Each(I128))": 3},
    ),
    "options": (
        [(["set"], {"to": None}), (["set"], {"to": ALICE})],
        {"event('set', data={'to': OrVoid(Address)})": 2},
    ),
    "maps keyed by values": (
        [(["held"], {}), (["held"], {ALICE: 1, VAULT: 2})],
        {"event('held', data=Entries(Address, I128))": 2},
    ),
    "fields whose keys are no Symbols": (
        [(["set"], map_in_order((b.u32(2), ALICE), ([case], 1))) for case in ("Fee", "Tax", "Fee")],
        {
            "event('set', data={Const(U32, 2): Address, ('Fee',): I128})": 2,
            "event('set', data={Const(U32, 2): Address, ('Tax',): I128})": 1,
        },
    ),
    "two names": (
        [([b.string("Pair"), name], None) for name in ("swap", "sync", "swap")],
        {"event(Str('Pair'), 'swap', data=None)": 2, "event(Str('Pair'), 'sync', data=None)": 1},
    ),
    "second topics that are values": (
        [(["priced", f"T{n}"], None) for n in range(50)] + [(["named", b.string(text)], None) for text in "ab"],
        {"event('priced', Symbol, data=None)": 50, "event('named', String, data=None)": 2},
    ),
    "a long list": ([(["batch"], [1] * 20)], {"event('batch', data=Each(I128))": 1}),
    "free text, which has more layouts than a scan keeps": (
        [(["noted", b.string("x" * 4 * (n % 11))], b.string("y" * 4 * (n % 13))) for n in range(143)]
        + [(["noted", b.string("")], b.u32(1)), (["paused"], None)],
        {
            "event('noted', String, data=String)": 143,
            "event('noted', String, data=U32)": 1,
            "event('paused', data=None)": 1,
        },
    ),
    "second topics that never repeat": (
        [(["order", f"id{n}"], 1) for n in range(150)] + [([b.string("Pair"), name], 1) for name in ("swap", "sync")],
        {
            "event('order', Symbol, data=I128)": 150,
            "event(Str('Pair'), 'swap', data=I128)": 1,
            "event(Str('Pair'), 'sync', data=I128)": 1,
        },
    ),
    "no topic, and many": (
        [([], b"x"), (["wide", *map(b.u32, range(5))], True)],
        {"event(data=Bytes)": 1, "event('wide', U32, U32, U32, U32, U32, data=Bool)": 1},
    ),
}


@pytest.fixture(scope="module")
def found():
    events = [b.event(b.contract(case), *topics, data=data) for case in CASES for topics, data in CASES[case][0]]
    decoded = decode(bazaar, b.transaction(*events))
    with open_store(decoded.location, None, read_only=True) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(layouts, "MAX_LAYOUTS", 100)
        return {case: shapes_of(sample(db, b.contract(case), Spans()).layouts) for case in [*CASES, "absent"]}


@pytest.mark.parametrize("case", CASES)
def test_shapes_and_their_counts(found, case):
    assert {str(shape): shape.count for shape in found[case]} == CASES[case][1]


def test_examples_are_the_first_and_the_last_event(found):
    usual, rare = found["a rare type of the same size, amid others"]
    assert [event.event_index for event in usual.examples + rare.examples] == [0, 6, 3]


def test_an_absent_contract_has_no_shape(found):
    assert found["absent"] == []
