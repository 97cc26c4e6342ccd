import pytest

from sidx.testing import builders as b
from sidx.testing import decode_cases
from sidx_sorocredit import fixtures
from sidx_sorocredit.fixtures import EURC, MAIN, OWNER, POSITION, STATEMENT, USDC, opened, settled, withdrawn


def test_every_parser(assert_snapshot):
    decoded = assert_snapshot("sorocredit", fixtures.ledgers())
    assert decoded.failures == []
    # The two events give these topics in opposite orders.
    for table in ("sorocredit_statements", "sorocredit_settlements"):
        assert set(decoded.pick(table, "statement_uuid", "position_uuid")) == {(STATEMENT, POSITION)}


@pytest.fixture(scope="module")
def pick():
    cases = {
        "opened": [opened(), opened(b.contract("other"), name="Something else")],
        "two legs": [settled([USDC, EURC], [1, 2])],
        "unequal": [settled([USDC, EURC], [1])],
        "no legs": [settled([], [])],
        "owners": [withdrawn(), withdrawn(b.contract("older than the lake"))],
        "options set": [b.event(MAIN, "SupportedAssetAdded", USDC, data=[1, None, None, None, None, 5, 6])],
        "strangers": [withdrawn(emitter=b.contract("fork")), withdrawn(emitter=fixtures.COLLATERAL)],
        "unreadable": [b.event(MAIN, "FeeUpdated", data=[1]), b.event(MAIN, "Withdrawal", USDC, data=[USDC])],
        "upgrade": [
            b.upgrade(MAIN, "84a88013828d4c4f4e4f5d0fa2f686050d69889384a044eab3ec4b1169f810ea", b.wasm_hash(1))
        ],
        "upgraded": [withdrawn()],
    }
    return decode_cases("sorocredit", cases)


def test_a_uuid_is_taken_only_from_a_name_that_holds_one(pick):
    assert pick("opened", "sorocredit_positions", "position_uuid") == [POSITION, None]


@pytest.mark.parametrize(
    ("case", "legs"),
    [
        ("two legs", [(0, USDC, 1, 30), (1, EURC, 2, 31)]),
        ("unequal", [(0, USDC, None, 30), (1, EURC, None, 31)]),
        ("no legs", [(None, None, None, None)]),
    ],
)
def test_legs_are_zipped(pick, case, legs):
    assert pick(case, "sorocredit_settlements", "leg_index", "asset", "amount", "field3") == legs


def test_an_owner_is_joined_where_the_position_is_known(pick):
    assert pick("owners", "sorocredit_activity", "owner") == [OWNER, None]


def test_settings_of_an_unseen_shape_are_kept_raw(pick):
    [(body, field5)] = pick("options set", "sorocredit_config", "body_xdr", "field5")
    assert (body, field5) == (b.val([1, None, None, None, None, 5, 6]).to_xdr_bytes(), None)


def test_only_the_main_contract_counts(pick):
    assert pick("strangers", "sorocredit_withdrawals", "amount") == []
    assert pick("strangers", "decode_failures", "reason") == []


def test_what_cannot_be_read_is_a_failure(pick):
    assert pick("unreadable", "decode_failures", "reason") == ["unknown_event", "wrong_shape"]
    assert pick("upgraded", "decode_failures", "reason") == ["unknown_wasm"]
