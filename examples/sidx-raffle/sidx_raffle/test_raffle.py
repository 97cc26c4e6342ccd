from collections.abc import Callable

import pytest
from sidx.testing import Decoded, decode
from sidx.testing import builders as b

from sidx_raffle import protocol
from sidx_raffle.fixtures import ALICE, BOB, ledgers


@pytest.fixture(scope="module")
def decoded() -> Decoded:
    chain = ledgers()
    chain.add(b.event(b.contract("look-alike"), "drawn", data=[[BOB, 1_000_000]]))
    return decode(protocol, chain)


def test_events(decoded: Decoded, assert_snapshot: Callable[..., Decoded]) -> None:
    assert_snapshot(decoded)


def test_only_the_factorys_raffles_count(decoded: Decoded) -> None:
    assert dict(decoded.pick("raffle_results", "player", "gain")) == {ALICE: 50, BOB: -50}
