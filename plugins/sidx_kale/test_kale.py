import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_kale.fixtures import ALICE, BATCHER, BOB, CAROL, FARM, INDEX, ledgers


@pytest.fixture(scope="module")
def decoded():
    chain = ledgers()
    chain.add(b.invocation(b.contract("fork"), "harvest", CAROL, b.u32(INDEX), returns=1))
    chain.add(b.eviction(FARM, ["Pail", CAROL, b.u32(INDEX)], temporary=True))
    chain.add()
    return decode("kale", chain)


def test_a_block(decoded, assert_snapshot):
    assert_snapshot(decoded)


def test_plants_are_read_at_any_depth(decoded):
    assert decoded.pick("kale_plants", "farmer", "stake") == [(ALICE, 100), (BOB, 20), (CAROL, 3)]


def test_only_calls_that_took_effect_count(decoded):
    assert decoded.pick("kale_works", "farmer", "zeros") == [(ALICE, 7)]
    assert decoded.pick("kale_harvests", "farmer", "reward", "batcher") == [(ALICE, 55, BATCHER)]
    assert decoded.failures == []


def test_a_pail_ends_with_its_harvest_or_its_expiry(decoded):
    assert decoded.pick("kale_pails", "farmer", "stake") == [(BOB, 20)]


def test_a_late_lake_gives_no_total(decoded):
    assert decoded.pick("kale_farmers", "farmer", "pails", "staked") == [(BOB, 1, None)]
