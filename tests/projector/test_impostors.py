"""Every way to be taken for a member, or for a version, that one is not."""

import pytest

from sidx import I128, Address, Contracts, Protocol, Row
from sidx.testing import builders as b

V1, V2, OWN = map(b.wasm_hash, (1, 2, 3))
FACTORY, OWNER, WRAPPER = map(b.contract, ["factory", "owner", "wrapper"])


def copies(**options):
    class Pool(Row, table="copies_pools"):
        pool = Address()

    class Swap(Row, table="copies_swaps"):
        amount = I128()

    class Price(Row, table="copies_prices"):
        amount = I128()

    pool = Contracts("pool", discovered_by=Pool.pool, wasm={"v1": [V1], "v2": [V2]}, members_by_wasm=True, **options)
    parsers = [
        Contracts("factory", pubnet=[FACTORY]).event("pool", data=Pool.pool),
        pool.event("swap", data=Swap.amount),
        pool.storage("Price", Price.amount),
    ]
    return Protocol("copies", parsers=parsers)


def swap(pool, amount):
    return b.event(pool, "swap", data=amount)


def born_upgraded(pool):
    yield [b.deployment(pool, OWN), swap(pool, -1), b.upgrade(pool, OWN, V1), swap(pool, -2)]
    yield [swap(pool, 1)]


def there_and_back(pool):
    yield [b.deployment(pool, V1), swap(pool, 1)]
    yield [swap(pool, 2), b.upgrade(pool, V1, OWN), swap(pool, -1), b.upgrade(pool, OWN, V1), swap(pool, -2)]
    yield [swap(pool, 3)]


def there_and_back_leaving_no_change(pool):
    events = [*b.upgrade(pool, V1, OWN).events, swap(pool, -1), *b.upgrade(pool, OWN, V1).events]
    yield [b.deployment(pool, V1)]
    yield [b.call(pool, "upgrade"), *events]
    yield [swap(pool, 1)]


def visiting(pool):
    yield [b.deployment(pool, OWN)]
    yield [b.upgrade(pool, OWN, V1), b.upgrade(pool, V1, OWN), swap(pool, -1)]
    yield [b.upgrade(pool, OWN, V1)]


def called_again_after_its_upgrade(pool):
    yield [b.deployment(pool, V1)]
    yield [
        b.call(WRAPPER, "run"),
        swap(pool, 1),
        b.upgrade(pool, V1, OWN),
        swap(pool, -1),
        b.storage(pool, "Price", 1, -1),
    ]
    yield [swap(pool, -2)]


def finishing_its_own_upgrade(pool):
    yield [b.deployment(pool, V1)]
    yield [b.call(pool, "upgrade"), b.upgrade(pool, V1, OWN), swap(pool, 1)]
    yield [swap(pool, -1)]


def behind_a_tag_that_is_switched_and_restored(pool):
    tag = b.executable_tag(OWNER, pool, V1, V1)
    yield [b.executable_tag(OWNER, pool, None, V1)]
    yield [b.deployment(pool, b.external_ref(OWNER, pool)), swap(pool, 1)]
    yield [tag], [b.call(OWNER, "switch"), tag, swap(pool, -1)]
    yield [swap(pool, 2)]


def behind_a_tag_made_in_the_same_operation(pool):
    yield [b.executable_tag(OWNER, pool, None, V1), b.deployment(pool, b.external_ref(OWNER, pool)), swap(pool, -1)]


def behind_a_tag_that_the_lake_never_saw(pool):
    yield [b.deployment(pool, V1), swap(pool, 1)]
    yield [b.upgrade(pool, V1, b.external_ref(OWNER, "unseen"))]
    yield [swap(pool, -1)]


TRICKS = [
    born_upgraded,
    there_and_back,
    there_and_back_leaving_no_change,
    visiting,
    called_again_after_its_upgrade,
    finishing_its_own_upgrade,
    behind_a_tag_that_is_switched_and_restored,
    behind_a_tag_made_in_the_same_operation,
    behind_a_tag_that_the_lake_never_saw,
]


@pytest.mark.parametrize("is_live", [False, True])
def test_only_what_listed_code_must_have_emitted_gives_a_row(lake, is_live):
    """A positive amount is the listed code's, and a negative one may be the impostor's."""
    scripts = {
        b.contract(f"{trick.__name__} {is_discovered}"): (trick, is_discovered)
        for trick in TRICKS
        for is_discovered in (False, True)
    }
    lake.chain.add(*(b.event(FACTORY, "pool", data=pool) for pool, (_, is_named) in scripts.items() if is_named))
    steps, projector = [list(trick(pool)) for pool, (trick, _) in scripts.items()], lake.projector(copies())
    for turn in range(max(map(len, steps))):
        now = [each[turn] for each in steps if turn < len(each)]
        lake.chain.add(*(b.transaction(*one) for each in now for one in (each if isinstance(each, tuple) else [each])))
        if is_live:
            lake.load()
            projector.catch_up()
    lake.load()
    projector.catch_up()
    emitted = lake.db.rows(
        "SELECT contract_id, reinterpretAsInt8(right(body_xdr, 1)) FROM soroban_events WHERE topic_0_sym = 'swap'"
    )
    rows = lake.rows("copies_swaps", "contract_id, amount")
    assert {
        (scripts[pool][0].__name__, amount) for pool, amount in set(rows) ^ {e for e in emitted if e[1] > 0}
    } == set()
    assert lake.rows("copies_prices", "amount") == []
    assert lake.reasons() == ["unknown_wasm"] * (len(emitted) - len(rows) + 2)


def test_after_an_upgrade_between_versions_the_rest_of_the_operation_is_of_either(lake):
    pool = b.contract("pool")
    lake.chain.add(
        b.transaction(b.call(WRAPPER, "run"), swap(pool, 1), b.upgrade(pool, V1, V2), swap(pool, 2)), swap(pool, 3)
    )
    lake.load()
    lake.backfill(copies())
    assert lake.rows("copies_swaps", "amount, version") == [(1, "v1"), (2, None), (3, "v2")]


@pytest.mark.parametrize(("options", "amounts"), [({}, [2]), ({"by_shape": True}, [2]), ({"immutable": True}, [2, 3])])
def test_a_member_by_its_code_is_one_only_where_the_code_is_proven(lake, options, amounts):
    pool = b.contract("pool")
    for effects in (
        [swap(pool, 1)],
        [b.upgrade(pool, OWN, V1)],
        [b.sighting(pool, V1), swap(pool, 2)],
        [],
        [swap(pool, 3)],
    ):
        lake.chain.add(*effects)
    lake.load(lake.chain[::2])
    lake.backfill(copies(**options))
    assert lake.rows("copies_swaps", "amount") == amounts


def test_a_gap_does_not_clear_a_discovered_contract_of_its_unlisted_code(lake):
    pool = b.contract("pool")
    lake.chain.add(b.event(FACTORY, "pool", data=pool), b.upgrade(pool, V1, OWN))
    lake.chain.add()
    lake.chain.add(swap(pool, 1))
    lake.load(lake.chain[::2])
    lake.backfill(copies())
    assert (lake.rows("copies_swaps", "amount"), lake.reasons()) == ([], ["unknown_wasm"])


def test_an_upgrade_in_an_event_file_counts(lake):
    pool = b.contract("pool")
    lake.chain.add(b.event(FACTORY, "pool", data=pool), swap(pool, 1), b.upgrade(pool, V1, OWN))
    lake.chain.add(swap(pool, -1))
    lake.load_excerpt(*b.event_lines(lake.chain))
    lake.backfill(copies())
    assert (lake.rows("copies_swaps", "amount"), lake.reasons()) == ([1], ["unknown_wasm"])


def test_a_lake_without_contract_events_still_sees_each_upgrade(lake):
    class Price(Row, table="prices_all"):
        amount = I128()

    pool, role = b.contract("pool"), Contracts("pool", wasm=[V1], members_by_wasm=True)
    change = b.storage(pool, "Price", after=-1)
    lake.chain.add(b.transaction(b.deployment(pool, V1), *b.upgrade(pool, OWN, V1).events, change))
    lake.chain.add(b.storage(pool, "Price", -1, 1))
    lake.load(datasets=["storage"])
    lake.backfill(Protocol("prices", parsers=[role.storage("Price", Price.amount)]))
    assert lake.rows("prices_all", "amount") == [1]
